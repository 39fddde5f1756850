/* The calls whose arguments in Fortran do not follow from C's. */
#include "gen/fortran/entries.h"

#include <string.h>

/* Fortran passes no command line. */

void fortran_init(int *ierror)
{
    give_error(ierror, MPI_Init(NULL, NULL));
}

void fortran_init_thread(const int *required, int *provided, int *ierror)
{
    give_error(ierror, MPI_Init_thread(NULL, NULL, *required, provided));
}

void fortran_info_create_env(int *info, int *ierror)
{
    MPI_Info made = HANDLE_UNSET;
    give_error(ierror, MPI_Info_create_env(0, NULL, &made));
    handle_give(KIND_INFO, info, made);
}

/* The call itself is what keeps the compiler from holding the variable in a register. */
void fortran_f_sync_reg(void *buf)
{
    (void)buf;
}

void fortran_status_f2f08(const int *f_status, void *f08_status, int *ierror)
{
    memmove(f08_status, f_status, face.status_size);
    give_error(ierror, MPI_SUCCESS);
}

void fortran_status_f082f(const void *f08_status, int *f_status, int *ierror)
{
    fortran_status_f2f08(f08_status, f_status, ierror);
}

/* Strings whose lengths are arguments. Fortran's leave out the NUL, and 0 asks only for that. */

static int at_most(int length, int most)
{
    return length < most ? length : most;
}

static int room_for(int length)
{
    return length > 0 ? at_most(length, STRING_MAX - 1) + 1 : length;
}

void fortran_info_get(const int *info, const char *key, const int *valuelen, char *value, int *flag,
                      int *ierror, size_t key_length, size_t value_length)
{
    struct scratch scratch;
    scratch_begin(&scratch);
    char found[STRING_MAX] = "";
    int error = MPI_Info_get(handle_in(KIND_INFO, *info), word_in(&scratch, key, key_length),
                             at_most(*valuelen, STRING_MAX - 1), found, flag);
    if (error == MPI_SUCCESS && *flag)
        string_out(value, value_length, found);
    scratch_end(&scratch);
    give_error(ierror, error);
}

static void give_sized(char *string, size_t length, int *asked, const char *found, int needed)
{
    if (*asked > 0)
        string_out(string, length, found);
    *asked = needed - 1;
}

void fortran_info_get_string(const int *info, const char *key, int *buflen, char *value, int *flag,
                             int *ierror, size_t key_length, size_t value_length)
{
    struct scratch scratch;
    scratch_begin(&scratch);
    char found[STRING_MAX] = "";
    int room = room_for(*buflen);
    int error = MPI_Info_get_string(handle_in(KIND_INFO, *info), word_in(&scratch, key, key_length),
                                    &room, found, flag);
    if (error == MPI_SUCCESS && *flag)
        give_sized(value, value_length, buflen, found, room);
    scratch_end(&scratch);
    give_error(ierror, error);
}

void fortran_session_get_nth_pset(const int *session, const int *info, const int *n, int *pset_len,
                                  char *pset_name, int *ierror, size_t pset_name_length)
{
    char found[STRING_MAX] = "";
    int room = room_for(*pset_len);
    int error = MPI_Session_get_nth_pset(handle_in(KIND_SESSION, *session),
                                         handle_in(KIND_INFO, *info), *n, &room, found);
    if (error == MPI_SUCCESS)
        give_sized(pset_name, pset_name_length, pset_len, found, room);
    give_error(ierror, error);
}

/* Spawning. Only the root's description of the children may be read. */

static bool is_root(int comm, int root)
{
    int rank = MPI_UNDEFINED;
    PMPI_Comm_rank(handle_in(KIND_COMM, comm), &rank);
    return rank == root;
}

static bool is_blank(const char *string, size_t length)
{
    while (length > 0 && string[length - 1] == ' ')
        length--;
    return length == 0;
}

/* A blank word ends the list. */
static char **words_in(struct scratch *scratch, const char *first, size_t length, size_t stride)
{
    size_t count = 0;
    while (!is_blank(first + count * stride, length))
        count++;
    char **words = scratch_take(scratch, (count + 1) * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = word_in(scratch, first + i * stride, length);
    words[count] = NULL;
    return words;
}

static int *errcodes_in(int *errcodes)
{
    return is_sentinel(&sentinels.errcodes_ignore, errcodes) ? NULL : errcodes;
}

void fortran_comm_spawn(const char *command, const char *argv, const int *maxprocs, const int *info,
                        const int *root, const int *comm, int *intercomm, int *array_of_errcodes,
                        int *ierror, size_t command_length, size_t argv_length)
{
    struct scratch scratch;
    scratch_begin(&scratch);
    char **arguments = NULL;
    if (!is_sentinel(&sentinels.argv_null, argv) && is_root(*comm, *root))
        arguments = words_in(&scratch, argv, argv_length, argv_length);
    MPI_Comm made = HANDLE_UNSET;
    int error = MPI_Comm_spawn(word_in(&scratch, command, command_length), arguments, *maxprocs,
                               handle_in(KIND_INFO, *info), *root, handle_in(KIND_COMM, *comm),
                               &made, errcodes_in(array_of_errcodes));
    handle_give(KIND_COMM, intercomm, made);
    scratch_end(&scratch);
    give_error(ierror, error);
}

void fortran_comm_spawn_multiple(const int *count, const char *array_of_commands,
                                 const char *array_of_argv, const int *array_of_maxprocs,
                                 const int *array_of_info, const int *root, const int *comm,
                                 int *intercomm, int *array_of_errcodes, int *ierror,
                                 size_t array_of_commands_length, size_t array_of_argv_length)
{
    struct scratch scratch;
    scratch_begin(&scratch);
    int known = is_root(*comm, *root) && *count > 0 ? *count : 0;
    char **commands = scratch_take(&scratch, known * sizeof *commands);
    char ***arguments = NULL;
    if (!is_sentinel(&sentinels.argvs_null, array_of_argv))
        arguments = scratch_take(&scratch, known * sizeof *arguments);
    for (int i = 0; i < known; i++) {
        commands[i] = word_in(&scratch, array_of_commands + i * array_of_commands_length,
                              array_of_commands_length);
        if (arguments)
            arguments[i] = words_in(&scratch, array_of_argv + i * array_of_argv_length,
                                    array_of_argv_length, known * array_of_argv_length);
    }
    MPI_Comm made = HANDLE_UNSET;
    int error =
        MPI_Comm_spawn_multiple(*count, commands, arguments, array_of_maxprocs,
                                handles_in(&scratch, KIND_INFO, array_of_info, known), *root,
                                handle_in(KIND_COMM, *comm), &made, errcodes_in(array_of_errcodes));
    handle_give(KIND_COMM, intercomm, made);
    scratch_end(&scratch);
    give_error(ierror, error);
}
