/* QEMU 7 does not pass cross-memory attach on to the kernel, and the fake adapter cannot do without
 * it. This stands in, for a local side that is one piece. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

static ssize_t copy(pid_t pid, char *here, const struct iovec *there, size_t count, bool writing)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    if (memory < 0) {
        errno = ESRCH;
        return -1;
    }
    ssize_t total = 0;
    for (size_t i = 0; i < count && total >= 0; i++) {
        off_t address = (off_t)there[i].iov_base;
        ssize_t part = writing ? pwrite(memory, here + total, there[i].iov_len, address)
                               : pread(memory, here + total, there[i].iov_len, address);
        total = part < 0 ? part : total + part;
    }
    close(memory);
    return total;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                         const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    return liovcnt == 1 && !flags ? copy(pid, lvec->iov_base, rvec, riovcnt, false) : -1;
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                          const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    return liovcnt == 1 && !flags ? copy(pid, lvec->iov_base, rvec, riovcnt, true) : -1;
}
