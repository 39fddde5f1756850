/* usage: tools [TRANSPORT]
 *
 * MPI_T, from before MPI_Init until after MPI_Finalize, on two ranks or more. It chooses the
 * transport itself. Every handler is fatal throughout. */
#include "api_cases.h"

#include <limits.h>
#include <unistd.h>

enum {
    ROOM = 256,
    RANKS_MAX = 16,
    MESSAGES = 1000, /* enough for the lock's bias, and every short cut */
};

#define GOOD(call) CHECK_EQUAL(call, MPI_SUCCESS)

static const char *transport;
static MPI_T_pvar_session session;
static MPI_T_pvar_handle initializations;

static MPI_T_cvar_handle open_cvar(const char *name)
{
    int index = -1;
    int count = 0;
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    GOOD(MPI_T_cvar_get_index(name, &index));
    GOOD(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK_EQUAL(count, PATH_MAX);
    return handle;
}

static const char *text_of(MPI_T_cvar_handle handle)
{
    static char text[PATH_MAX];
    GOOD(MPI_T_cvar_read(handle, text));
    return text;
}

static MPI_T_pvar_handle open_pvar(MPI_T_pvar_session in, const char *subject, const char *measure,
                                   int class)
{
    char name[ROOM];
    int index = -1;
    int count = 0;
    MPI_Comm comm = WORLD;
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    snprintf(name, sizeof name, "%s%s", subject, measure);
    GOOD(MPI_T_pvar_get_index(name, class, &index));
    GOOD(MPI_T_pvar_handle_alloc(in, index, &comm, &handle, &count));
    CHECK_EQUAL(count, strcmp(subject, "peer") == 0 ? size : 1);
    return handle;
}

static unsigned long long number_of(MPI_T_pvar_session in, MPI_T_pvar_handle handle)
{
    unsigned long long number = ULLONG_MAX;
    GOOD(MPI_T_pvar_read(in, handle, &number));
    return number;
}

static double seconds_of(MPI_T_pvar_handle handle)
{
    double seconds = -1;
    GOOD(MPI_T_pvar_read(session, handle, &seconds));
    return seconds;
}

static void pass_doubles(int times)
{
    double in;
    for (int i = 0; i < times; i++)
        MPI_Sendrecv(&(double){1}, 1, MPI_DOUBLE, right, 0, &in, 1, MPI_DOUBLE, left, 0, WORLD,
                     MPI_STATUS_IGNORE);
}

/* Before MPI_Init */

static void initialisations_nest_and_the_last_end_frees_all(void)
{
    int number;
    CHECK_EQUAL(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_event_get_index("x", &number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_init_thread(-7, &number), MPI_T_ERR_INVALID);
    GOOD(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &number));
    CHECK_EQUAL(number, MPI_THREAD_MULTIPLE);
    GOOD(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));
    MPI_T_cvar_handle handle = open_cvar("SKIFF_UNEXPECTED_MAX");
    GOOD(MPI_T_pvar_session_create(&session));
    GOOD(MPI_T_pvar_start(session, open_pvar(session, "", "seconds", MPI_T_PVAR_CLASS_TIMER)));
    GOOD(MPI_T_finalize());
    CHECK_TEXT(text_of(handle), "64M");
    GOOD(MPI_T_finalize());
    GOOD(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));
    CHECK_EQUAL(MPI_T_cvar_handle_free(&handle), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_session_free(&session), MPI_T_ERR_INVALID_SESSION);
}

static void settings_take_values_of_their_own_form(void)
{
    MPI_T_cvar_handle handle = open_cvar("SKIFF_BTL");
    GOOD(MPI_T_cvar_write(handle, ""));
    CHECK_TEXT(text_of(handle), "");
    GOOD(MPI_T_cvar_write(handle, transport));
    CHECK_EQUAL(MPI_T_cvar_write(handle, "pigeon"), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_write(handle, NULL), MPI_T_ERR_INVALID);
    CHECK_TEXT(text_of(handle), transport);
    GOOD(MPI_T_cvar_handle_free(&handle));
    CHECK(handle == MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQUAL(MPI_T_cvar_write(handle, transport), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_cvar_write(open_cvar("SKIFF_CROWDED"), "on"), MPI_T_ERR_CVAR_SET_NEVER);
}

static void start_counting_early(void)
{
    GOOD(MPI_T_pvar_session_create(&session));
    initializations = open_pvar(session, "MPI_Init_thread", "_calls", MPI_T_PVAR_CLASS_COUNTER);
    GOOD(MPI_T_pvar_start(session, initializations));
}

/* After it */

static void what_was_started_early_has_counted_the_start(void)
{
    GOOD(MPI_T_pvar_stop(session, initializations));
    CHECK_EQUAL(number_of(session, initializations), 1);
    GOOD(MPI_T_pvar_handle_free(session, &initializations));
    CHECK(initializations == MPI_T_PVAR_HANDLE_NULL);
}

static void settings_are_fixed_once_they_have_been_read(void)
{
    MPI_T_cvar_handle handle = open_cvar("SKIFF_BTL");
    CHECK_EQUAL(MPI_T_cvar_write(handle, "verbs"), MPI_T_ERR_CVAR_SET_NEVER);
    CHECK_TEXT(text_of(handle), transport);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(MPI_T_ERR_CVAR_SET_NEVER, text, &(int){0});
    CHECK_TEXT(text,
               "MPI_T_ERR_CVAR_SET_NEVER: the variable is read-only, or MPI has already read it");
}

static void texts_are_cut_to_fit_and_any_result_may_be_declined(void)
{
    char name[ROOM] = "untouched";
    int index = -1;
    GOOD(MPI_T_cvar_get_index("SKIFF_BTL", &index));
    const int rooms[] = {0, 1, 6, ROOM};
    const char *const expected[] = {"untouched", "", "SKIFF", "SKIFF_BTL"};
    for (int i = 0; i < 4; i++) {
        int room = rooms[i];
        int unused = ROOM;
        GOOD(MPI_T_cvar_get_info(index, name, &room, NULL, NULL, NULL, NULL, &unused, NULL, NULL));
        CHECK_TEXT(name, expected[i]);
        CHECK_EQUAL(room, sizeof "SKIFF_BTL");
    }
}

static void check_cvar(int index)
{
    char name[ROOM];
    int verbosity;
    int bind;
    int scope;
    int found = -1;
    MPI_Datatype type;
    MPI_T_enum items;
    GOOD(MPI_T_cvar_get_info(index, name, &(int){ROOM}, &verbosity, &type, &items, NULL, NULL,
                             &bind, &scope));
    CHECK(verbosity == MPI_T_VERBOSITY_USER_BASIC && bind == MPI_T_BIND_NO_OBJECT);
    CHECK(type == MPI_CHAR && items == MPI_T_ENUM_NULL);
    CHECK_EQUAL(scope, strcmp(name, "SKIFF_CROWDED") ? MPI_T_SCOPE_LOCAL : MPI_T_SCOPE_READONLY);
    GOOD(MPI_T_cvar_get_index(name, &found));
    CHECK_EQUAL(found, index);
}

static void check_pvar(int index)
{
    char name[ROOM];
    int class;
    int bind;
    int found = -1;
    MPI_Datatype type;
    GOOD(MPI_T_pvar_get_info(index, name, &(int){ROOM}, NULL, &class, &type, NULL, NULL, NULL,
                             &bind, NULL, NULL, NULL));
    CHECK_EQUAL(class == MPI_T_PVAR_CLASS_TIMER, strstr(name, "seconds") != NULL);
    CHECK(type == (class == MPI_T_PVAR_CLASS_TIMER ? MPI_DOUBLE : MPI_UNSIGNED_LONG_LONG));
    CHECK_EQUAL(bind, strncmp(name, "peer_", 5) ? MPI_T_BIND_NO_OBJECT : MPI_T_BIND_MPI_COMM);
    GOOD(MPI_T_pvar_get_index(name, class, &found));
    CHECK_EQUAL(found, index);
}

static void every_variable_is_in_one_category_and_found_by_name(void)
{
    int categories = 0;
    int cvars_left = 0;
    int pvars_left = 0;
    GOOD(MPI_T_category_get_num(&categories));
    GOOD(MPI_T_cvar_get_num(&cvars_left));
    GOOD(MPI_T_pvar_get_num(&pvars_left));
    int *indices = calloc((size_t)cvars_left + (size_t)pvars_left, sizeof *indices);
    for (int category = 0; category < categories; category++) {
        char name[ROOM];
        int cvars = 0;
        int pvars = 0;
        int found = -1;
        GOOD(MPI_T_category_get_info(category, name, &(int){ROOM}, NULL, NULL, &cvars, &pvars,
                                     NULL));
        GOOD(MPI_T_category_get_index(name, &found));
        CHECK(found == category && cvars > 0);
        GOOD(MPI_T_category_get_cvars(category, cvars, indices));
        for (int i = 0; i < cvars; i++, cvars_left--)
            check_cvar(indices[i]);
        GOOD(MPI_T_category_get_pvars(category, pvars, indices));
        for (int i = 0; i < pvars; i++, pvars_left--)
            check_pvar(indices[i]);
        indices[1] = -1;
        GOOD(MPI_T_category_get_cvars(category, 1, indices));
        GOOD(MPI_T_category_get_pvars(category, 1, indices));
        CHECK_EQUAL(indices[1], -1);
    }
    CHECK(cvars_left == 0 && pvars_left == 0);
    free(indices);
}

static void counters_gain_only_while_they_are_started(void)
{
    MPI_T_pvar_handle calls =
        open_pvar(session, "MPI_Sendrecv", "_calls", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle sent = open_pvar(session, transport, "_messages", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle bytes = open_pvar(session, transport, "_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle peers = open_pvar(session, "peer", "_transfers", MPI_T_PVAR_CLASS_COUNTER);
    for (int round = 1; round <= 2; round++) {
        pass_doubles(MESSAGES);
        GOOD(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
        pass_doubles(MESSAGES);
        MPI_Pcontrol(0);
        pass_doubles(3);
        MPI_Pcontrol(1);
        CHECK_EQUAL(number_of(session, calls), round * MESSAGES);
        GOOD(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    }
    pass_doubles(5);
    CHECK_EQUAL(number_of(session, sent), 2 * MESSAGES);
    CHECK_EQUAL(number_of(session, bytes), sizeof(double) * 2 * MESSAGES);
    unsigned long long by_rank[RANKS_MAX];
    GOOD(MPI_T_pvar_read(session, peers, by_rank));
    for (int peer = 0; peer < size; peer++)
        CHECK_EQUAL(by_rank[peer], 2 * MESSAGES * ((peer == left) + (peer == right)));
    GOOD(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_EQUAL(number_of(session, bytes), 0);
}

static void sessions_do_not_disturb_each_other(void)
{
    MPI_T_pvar_session other;
    GOOD(MPI_T_pvar_session_create(&other));
    MPI_T_pvar_handle ours = open_pvar(session, "MPI_Sendrecv", "_calls", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle theirs = open_pvar(other, "MPI_Sendrecv", "_calls", MPI_T_PVAR_CLASS_COUNTER);
    GOOD(MPI_T_pvar_start(session, ours));
    pass_doubles(2);
    GOOD(MPI_T_pvar_start(other, theirs));
    GOOD(MPI_T_pvar_write(other, theirs, &(unsigned long long){100}));
    pass_doubles(3);
    unsigned long long number = 0;
    GOOD(MPI_T_pvar_readreset(session, ours, &number));
    CHECK_EQUAL(number, 5);
    CHECK_EQUAL(number_of(other, theirs), 103);
    CHECK_EQUAL(MPI_T_pvar_reset(session, theirs), MPI_T_ERR_INVALID_HANDLE);
    GOOD(MPI_T_pvar_session_free(&other));
    CHECK(other == MPI_T_PVAR_SESSION_NULL);
    pass_doubles(1);
    CHECK_EQUAL(number_of(session, ours), 1);
    GOOD(MPI_T_pvar_handle_free(session, &ours));
}

static void timers_tell_time_in_mpi_from_time_outside(void)
{
    MPI_T_pvar_handle all = open_pvar(session, "", "seconds", MPI_T_PVAR_CLASS_TIMER);
    MPI_T_pvar_handle inside = open_pvar(session, "mpi", "_seconds", MPI_T_PVAR_CLASS_TIMER);
    MPI_T_pvar_handle call = open_pvar(session, "MPI_Sendrecv", "_seconds", MPI_T_PVAR_CLASS_TIMER);
    GOOD(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    usleep(20000);
    pass_doubles(10);
    GOOD(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK(seconds_of(call) > 0 && seconds_of(call) == seconds_of(inside));
    CHECK(seconds_of(all) >= seconds_of(inside) + 0.02);
    GOOD(MPI_T_pvar_write(session, all, &(double){1.5}));
    CHECK_EQUAL(MPI_T_pvar_write(session, all, &(double){-1}), MPI_T_ERR_INVALID);
    CHECK(seconds_of(all) == 1.5);
}

static void what_does_not_exist_is_an_error_for_the_caller(void)
{
    int number = -1;
    MPI_T_cvar_handle cvar;
    MPI_T_pvar_handle pvar;
    CHECK_EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_get_index("SKIFF_", &number), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(-1, NULL, &cvar, &number), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_category_get_index("", &number), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_category_get_events(-1, 0, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_pvar_get_index("seconds", MPI_T_PVAR_CLASS_COUNTER, &number),
                MPI_T_ERR_INVALID_NAME);
    GOOD(MPI_T_pvar_get_num(&number));
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, number, NULL, &pvar, &number),
                MPI_T_ERR_INVALID_INDEX);
    GOOD(MPI_T_pvar_get_index("peer_seconds", MPI_T_PVAR_CLASS_TIMER, &number));
    CHECK_EQUAL(
        MPI_T_pvar_handle_alloc(session, number, &(MPI_Comm){MPI_COMM_NULL}, &pvar, &number),
        MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, &number),
                MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_start(MPI_T_PVAR_SESSION_NULL, MPI_T_PVAR_ALL_HANDLES),
                MPI_T_ERR_INVALID_SESSION);
    CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &number, NULL, NULL),
                MPI_T_ERR_INVALID_HANDLE);
}

static void there_are_no_events_and_no_sources(void)
{
    int counts[] = {-1, -1, -1};
    MPI_Count time;
    MPI_T_event_registration registration = NULL;
    GOOD(MPI_T_event_get_num(&counts[0]));
    GOOD(MPI_T_source_get_num(&counts[1]));
    GOOD(MPI_T_category_get_num_events(0, &counts[2]));
    CHECK(!counts[0] && !counts[1] && !counts[2]);
    CHECK_EQUAL(MPI_T_event_get_index("send", counts), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration),
                MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_event_handle_free(registration, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_source_get_timestamp(0, &time), MPI_T_ERR_INVALID_INDEX);
}

/* Returns main's status. */
static int finalize_and_read_on(void)
{
    MPI_T_pvar_handle ends = open_pvar(session, "MPI_Finalize", "_calls", MPI_T_PVAR_CLASS_COUNTER);
    GOOD(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    int status = cases_end();
    CHECK_EQUAL(number_of(session, ends), 1);
    CHECK_TEXT(text_of(open_cvar("SKIFF_BTL")), transport);
    GOOD(MPI_T_finalize());
    return status || tap.failed_checks;
}

int main(int argc, char **argv)
{
    transport = argc > 1 ? argv[1] : "shm";
    setenv("SKIFF_UNEXPECTED_MAX", "64M", true);
    initialisations_nest_and_the_last_end_frees_all();
    settings_take_values_of_their_own_form();
    start_counting_early();
    tap.failed_tests = tap.failed_checks;
    cases_begin(MPI_THREAD_SINGLE);
    CASE(what_was_started_early_has_counted_the_start);
    CASE(settings_are_fixed_once_they_have_been_read);
    CASE(texts_are_cut_to_fit_and_any_result_may_be_declined);
    CASE(every_variable_is_in_one_category_and_found_by_name);
    CASE(counters_gain_only_while_they_are_started);
    CASE(sessions_do_not_disturb_each_other);
    CASE(timers_tell_time_in_mpi_from_time_outside);
    CASE(what_does_not_exist_is_an_error_for_the_caller);
    CASE(there_are_no_events_and_no_sources);
    return finalize_and_read_on();
}
