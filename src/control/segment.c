#include "control/segment.h"

#include "base/host.h"

#include <errno.h>
#include <linux/memfd.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

size_t segment_head_size(uint32_t count)
{
    return sizeof(struct segment_head) + count * sizeof(struct segment_member);
}

int segment_lengthen(int file, size_t size)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return -errno;
    if ((size_t)status.st_size >= size)
        return 0;
    if (!host_allows_file(size))
        return -EFBIG;
    return ftruncate(file, (off_t)size) < 0 ? -errno : 0;
}

static struct segment_head *map(int file, uint32_t count)
{
    void *head = mmap(NULL, segment_head_size(count), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (head == MAP_FAILED)
        return NULL;
    /* A child's mapping would keep the whole segment in memory. */
    madvise(head, segment_head_size(count), MADV_DONTFORK);
    return head;
}

int segment_create(const uint32_t *ranks, uint32_t count)
{
    int file = (int)syscall(SYS_memfd_create, "skiff", MFD_CLOEXEC);
    if (file < 0)
        return -errno;
    int error = segment_lengthen(file, segment_head_size(count));
    struct segment_head *head = error ? NULL : map(file, count);
    if (!head) {
        error = error ? error : -errno;
        close(file);
        return error;
    }
    head->count = count;
    for (uint32_t i = 0; i < count; i++)
        head->members[i].rank = ranks[i];
    segment_unmap_head(head);
    return file;
}

struct segment_head *segment_map_head(int file)
{
    uint32_t count = 0;
    errno = EINVAL;
    if (pread(file, &count, sizeof count, offsetof(struct segment_head, count)) != sizeof count)
        return NULL;
    return map(file, count);
}

void segment_unmap_head(struct segment_head *head)
{
    munmap(head, segment_head_size(head->count));
}

static int compare_ranks(const void *rank, const void *member)
{
    uint32_t wanted = *(const uint32_t *)rank;
    uint32_t found = ((const struct segment_member *)member)->rank;
    return (wanted > found) - (wanted < found);
}

int segment_find(const struct segment_head *head, uint32_t rank)
{
    const struct segment_member *member =
        bsearch(&rank, head->members, head->count, sizeof *member, compare_ranks);
    return member ? (int)(member - head->members) : -1;
}

bool segment_change(struct segment_head *head, int member, enum member_state from,
                    enum member_state to)
{
    uint32_t expected = from;
    return atomic_compare_exchange_strong(&head->members[member].state, &expected, to);
}
