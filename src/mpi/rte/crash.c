#include "mpi/rte/crash.h"

#include "base/host.h"
#include "base/log.h"
#include "control/rank.h"
#include "mpi/rte/stack.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SPARE_STACK_SIZE = 256 << 10,
    /* In seconds. Another rank's turn may include dumping its core. */
    STEP_TIME = 2,
    SYMBOLS_TIME = 15,
    TURN_TIME = 60,
};

static const struct {
    int number;
    char name[8];
} faults[] = {
    {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"}, {SIGILL, "SIGILL"},
    {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}, {SIGSYS, "SIGSYS"},
};

static pid_t watched; /* not a child that it forks */
static struct sockaddr_un daemon_address;
static socklen_t daemon_address_size; /* 0 if there is no daemon */

static struct {
    _Atomic pid_t thread;
    int signal;
    const siginfo_t *info;
    ucontext_t *context;
    sigjmp_buf escape;
    volatile bool may_escape;
    int socket; /* to the daemon, or -1 for stderr */
    bool wanted;
} crash = {.socket = -1};

/* The bytes are static, and more than any message needs, so the buffer never allocates. */
static struct buffer *begin_message(enum rank_message type)
{
    static char bytes[2 * STACK_LINE_MAX];
    static struct buffer out;
    out = (struct buffer){.data = bytes, .capacity = sizeof bytes};
    message_begin(&out, (uint8_t)type);
    return &out;
}

static void send_message(struct buffer *out)
{
    message_end(out, 0);
    host_send(crash.socket, out->data, out->size, -1);
}

static void emit(const char *line)
{
    if (crash.socket < 0) {
        log_say("    %s", line);
        return;
    }
    struct buffer *out = begin_message(RANK_STACK);
    put_string(out, line);
    send_message(out);
}

/* The steps. Any of them may fault or block. */

static void flush_output(void)
{
    fflush(stdout);
}

/* The rank's own connection may be in the middle of a message, so this makes another. */
static void await_turn(void)
{
    int own = daemon_address_size ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (own < 0 || connect(own, (struct sockaddr *)&daemon_address, daemon_address_size) < 0 ||
        !host_socket_is_ours(own)) {
        for (size_t i = 0; i < COUNT_OF(faults); i++) {
            if (faults[i].number == crash.signal)
                log_say("killed by %s", faults[i].name);
        }
        crash.wanted = true;
        return;
    }
    crash.socket = own;
    struct buffer *out = begin_message(RANK_CRASH);
    put_u8(out, (uint8_t)crash.signal);
    send_message(out);
    char answer[MESSAGE_HEADER_SIZE];
    crash.wanted = recv(own, answer, sizeof answer, MSG_WAITALL) == sizeof answer &&
                   answer[sizeof answer - 1] == DAEMON_EXPLAIN;
}

static void walk(void)
{
    stack_walk(crash.context);
}

static void tell_cause(void)
{
    const siginfo_t *info = crash.info;
    size_t address = (size_t)info->si_addr;
    bool is_segv = crash.signal == SIGSEGV;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    char line[100] = "";
    if (info->si_code == SI_USER && info->si_pid != watched)
        snprintf(line, sizeof line, "process %d sent the signal", info->si_pid);
    else if (info->si_code <= 0 || info->si_code == SI_KERNEL)
        return;
    else if (is_segv && stack_overflowed_at(info->si_addr) && limit.rlim_cur != RLIM_INFINITY)
        snprintf(line, sizeof line, "the stack overflowed (ulimit -s is %zu)",
                 (size_t)limit.rlim_cur >> 10);
    else if (is_segv && info->si_code == SEGV_MAPERR)
        snprintf(line, sizeof line, "address 0x%zx is not mapped", address);
    else if (is_segv || crash.signal == SIGBUS)
        snprintf(line, sizeof line, "address 0x%zx cannot be used in that way", address);
    else if (crash.signal == SIGFPE && info->si_code == FPE_INTDIV)
        snprintf(line, sizeof line, "an integer was divided by zero, or the quotient overflowed");
    if (*line)
        emit(line);
}

static void describe_by_symbols(void)
{
    stack_describe(true, emit);
}

static void describe_the_rest(void)
{
    stack_describe(false, emit);
}

/* Returns when the step has finished, faulted or run out of time. */
static void attempt(void (*step)(void), unsigned seconds)
{
    if (sigsetjmp(crash.escape, true) == 0) {
        crash.may_escape = true;
        alarm(seconds);
        step();
    }
    crash.may_escape = false;
    alarm(0);
}

static void on_signal(int signal, siginfo_t *info, void *context);

static void take(int signal)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, NULL);
}

static void explain(void)
{
    static const int escapes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGALRM};
    sigset_t allowed;
    sigset_t before;
    sigfillset(&allowed);
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        take(escapes[i]);
        sigdelset(&allowed, escapes[i]);
    }
    pthread_sigmask(SIG_SETMASK, &allowed, &before);
    attempt(flush_output, STEP_TIME);
    attempt(await_turn, TURN_TIME);
    if (crash.wanted) {
        attempt(walk, STEP_TIME);
        stack_restore(crash.context);
        attempt(tell_cause, STEP_TIME);
        attempt(describe_by_symbols, SYMBOLS_TIME);
        attempt(describe_the_rest, STEP_TIME);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A signal that comes while the crash is being explained. */
static void interrupt(int signal, pid_t thread)
{
    if (thread == crash.thread && crash.may_escape)
        siglongjmp(crash.escape, 1);
    if (thread != crash.thread && signal == SIGALRM)
        syscall(SYS_tgkill, watched, crash.thread, SIGALRM);
    while (thread != crash.thread && signal != SIGALRM)
        pause();
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    pid_t thread = gettid();
    bool is_watched = getpid() == watched;
    if (is_watched && !atomic_compare_exchange_strong(&crash.thread, &(pid_t){0}, thread)) {
        interrupt(signal, thread);
        return;
    }
    if (is_watched) {
        crash.signal = signal;
        crash.info = info;
        crash.context = context;
        explain();
    }
    /* It is blocked until the handler returns, and so strikes where the first one did. */
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
}

static void provide_spare_stack(void)
{
    stack_t spare;
    if (sigaltstack(NULL, &spare) < 0 || !(spare.ss_flags & SS_DISABLE))
        return;
    spare = (stack_t){.ss_size = SPARE_STACK_SIZE,
                      .ss_sp = mmap(NULL, SPARE_STACK_SIZE, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)};
    if (spare.ss_sp != MAP_FAILED)
        sigaltstack(&spare, NULL);
}

void crash_watch(const char *daemon_socket)
{
    daemon_address_size = daemon_socket ? host_socket_address(daemon_socket, &daemon_address) : 0;
    provide_spare_stack();
    for (size_t i = 0; i < COUNT_OF(faults) && !watched; i++) {
        struct sigaction old;
        if (sigaction(faults[i].number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            take(faults[i].number);
    }
    watched = getpid();
}

/* stdio holds back what goes to a pipe: a log would lag, and a rank that is killed lose its last
 * lines. A buffer of one byte is how glibc shows that the program has asked for none. */
static void write_lines_at_once(void)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) && __fbufsize(stdout) != 1)
        setvbuf(stdout, NULL, _IOLBF, 0);
}

/* This priority is before the program's own constructors, in a static link too. */
__attribute__((constructor(101))) static void watch_from_the_start(void)
{
    const char *daemon_socket = getenv(RANK_DAEMON_VARIABLE);
    if (!daemon_socket || !*daemon_socket)
        return;
    crash_watch(daemon_socket);
    write_lines_at_once();
}
