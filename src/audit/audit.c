/* The library that a rank's processes have in LD_AUDIT; see rtld-audit(7). When one asks its loader
 * for an MPI library, this asks the daemon which file it is to have (RANK_LOAD in control/rank.h).
 *
 * It links no C library, since a second one would have to be loaded into every process. The loader
 * calls it under its own lock. */
#include "audit/storage.h"
#include "control/rank.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    VERSION_WITH_TUNABLE = 2, /* that of glibc 2.35 */
    ATTEMPTS = 8,             /* a busy daemon hangs up on its oldest silent caller */
    STATUS_NOT_LOADED = 127,
};

static unsigned loader_version;
static bool has_started;            /* the program's own libraries are loaded */
static const struct link_map *root; /* the first file of those that are now being loaded */
static uint8_t face;                /* as the daemon last said */

static char question[LOAD_QUESTION_MAX];
static size_t question_size;

static struct {
    uint8_t header[MESSAGE_HEADER_SIZE];
    uint8_t face;
    uint8_t is_refused;
    uint8_t path_size[4];
    char path[PATH_MAX];
} answer;

static void write_size(char *to, size_t size)
{
    for (int i = 0; i < 4; i++)
        to[i] = (char)(size >> 8 * i);
}

/* Each text has an equal share of the room, and is cut at that. */
static void add_text(const char *text)
{
    char *start = question + question_size + 4;
    size_t size = (size_t)(text_copy(start, start + LOAD_QUESTION_MAX / 10, text) - start) + 1;
    write_size(start - 4, size);
    question_size += 4 + size;
}

static void compose_question(const char *name)
{
    static char folder[PATH_MAX];
    system_call(SYS_getcwd, (long)folder, sizeof folder, 0, 0);
    question_size = MESSAGE_HEADER_SIZE;
    question[question_size++] = (char)face;
    question[question_size++] = (char)has_started;
    add_text(variable(RANK_NAME_VARIABLE "="));
    add_text(name);
    add_text(program_path());
    add_text(!has_started ? program_path() : root ? root->l_name : "");
    add_text(folder);
    add_text(variable("LD_LIBRARY_PATH="));
    add_text(variable("PMI_FD="));
    add_text(variable("PMIX_RANK="));
    write_size(question, question_size - MESSAGE_HEADER_SIZE);
    question[MESSAGE_HEADER_SIZE - 1] = RANK_LOAD;
}

/* Returns the bytes moved, which are fewer at the end of the stream. */
static size_t move_all(long call, long daemon, char *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long moved =
            system_call(call, daemon, (long)(bytes + done), (long)(size - done), MSG_NOSIGNAL);
        if (moved <= 0 && moved != -EINTR)
            break;
        done += moved > 0 ? (size_t)moved : 0;
    }
    return done;
}

/* A daemon that has gone leaves its name to any user, who must not choose our code. */
static bool is_our_user(long daemon)
{
    struct ucred other = {.uid = (uid_t)-1};
    socklen_t size = sizeof other;
    return system_call_5(SYS_getsockopt, daemon, SOL_SOCKET, SO_PEERCRED, (long)&other,
                         (long)&size) == 0 &&
           other.uid == (uid_t)system_call(SYS_geteuid, 0, 0, 0, 0);
}

static bool call_daemon(void)
{
    static struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *end = text_copy(address.sun_path + 1, address.sun_path + sizeof address.sun_path,
                          variable(RANK_DAEMON_VARIABLE "="));
    long daemon = system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, 0);
    if (daemon < 0)
        return false;
    bool is_answered =
        system_call(SYS_connect, daemon, (long)&address, end - (char *)&address, 0) == 0 &&
        is_our_user(daemon) &&
        move_all(SYS_sendto, daemon, question, question_size) == question_size &&
        move_all(SYS_read, daemon, (char *)&answer, sizeof answer - 1) >
            sizeof answer - sizeof answer.path;
    system_call(SYS_close, daemon, 0, 0, 0);
    return is_answered;
}

/* A name with no version, such as libmpi.so, is known only by the file that it leads to. */
static bool is_worth_asking(const char *name, unsigned flag)
{
    const char *last = text_after_last(name, "/");
    if (!text_after(last ? last : name, "libmpi") || !*variable(RANK_DAEMON_VARIABLE "="))
        return false;
    const char *version = text_after_last(last ? last : name, ".so");
    if (version && *version)
        return flag == LA_SER_ORIG;
    return last && system_call(SYS_faccessat, AT_FDCWD, (long)name, F_OK, 0) == 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* Nothing here differs between the versions, so the loader's own is accepted. */
EXPORTED unsigned la_version(unsigned version)
{
    loader_version = version;
    return version;
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie)
{
    (void)space;
    (void)cookie;
    if (!root)
        root = map;
    else if (!has_started)
        storage_make_room(map, loader_version >= VERSION_WITH_TUNABLE);
    return 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    if (flag == LA_ACT_ADD)
        return;
    has_started = true;
    root = NULL;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    if (!is_worth_asking(name, flag))
        return (char *)name;
    compose_question(name);
    for (int attempt = 1; !call_daemon(); attempt++) {
        if (attempt == ATTEMPTS)
            return (char *)name;
    }
    face = answer.face;
    if (answer.is_refused && !has_started)
        system_call(SYS_exit_group, STATUS_NOT_LOADED, 0, 0, 0);
    return answer.is_refused ? NULL : *answer.path ? answer.path : (char *)name;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
