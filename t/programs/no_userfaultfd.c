/* no_userfaultfd [--but-device] COMMAND...: runs the command with that system call refused, and
 * the same through /dev/userfaultfd, which a container would not have. */
#include "refuse.h"

#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>

static void refuse_device(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, USERFAULTFD_IOC_NEW, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        err(2, "seccomp");
}

int main(int argc, char **argv)
{
    refuse(SYS_userfaultfd);
    if (argc > 1 && strcmp(argv[1], "--but-device") == 0)
        become(argv + 2);
    refuse_device();
    become(argv + 1);
}
