/* Two ranks put new pages under a buffer, in every way that they can, between transfers of it. A
 * registration that outlived its pages would send the old bytes, or receive into the void. Raw
 * system calls get past any hook in the C library. Rank 0 prints "ok". */
#include "verbs_trial.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SIZE = 64 << 10,
    WRITABLE = PROT_READ | PROT_WRITE,
    PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS,
};

static int memory_file;

static char *map(size_t size)
{
    char *data = mmap(NULL, size, WRITABLE, PRIVATE, -1, 0);
    REQUIRE(data != MAP_FAILED);
    return data;
}

static void map_over(char *data)
{
    REQUIRE(syscall(SYS_mmap, data, SIZE, WRITABLE, PRIVATE | MAP_FIXED, -1, 0) != -1);
}

static void unmap_and_map(char *data)
{
    REQUIRE(syscall(SYS_munmap, data, SIZE) == 0);
    map_over(data);
}

static void discard_one_page(char *data)
{
    REQUIRE(syscall(SYS_madvise, data + SIZE / 2, getpagesize(), MADV_DONTNEED) == 0);
}

static void move_away(char *data)
{
    char *elsewhere = map(SIZE);
    REQUIRE(mremap(data, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
    map_over(data);
    munmap(elsewhere, SIZE);
}

static void move_in(char *data)
{
    REQUIRE(mremap(map(SIZE), SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, data) == data);
}

/* More events than Skiff keeps one by one come before the one that matters. */
static void discard_after_many_others(char *data)
{
    for (int i = 0; i < 200; i++)
        madvise(data + SIZE, (size_t)getpagesize(), MADV_DONTNEED);
    discard_one_page(data);
}

static void *discard_in_thread(void *data)
{
    discard_one_page(data);
    return NULL;
}

static void discard_from_another_thread(char *data)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, discard_in_thread, data) == 0);
    pthread_join(thread, NULL);
}

/* These change the pages with no event that the kernel reports. */

static void truncate_file(char *data)
{
    if (memory_file == 0) {
        memory_file = memfd_create("buffer", MFD_CLOEXEC);
        REQUIRE(mmap(data, SIZE, WRITABLE, MAP_SHARED | MAP_FIXED, memory_file, 0) == data);
    }
    REQUIRE(ftruncate(memory_file, 0) == 0 && ftruncate(memory_file, SIZE) == 0);
}

static void attach_segment(char *data)
{
    int segment = shmget(IPC_PRIVATE, SIZE, 0600);
    shmdt(data);
    REQUIRE(shmat(segment, data, SHM_REMAP) == data);
    shmctl(segment, IPC_RMID, NULL);
}

static void attach_and_detach_segment(char *data)
{
    attach_segment(data);
    REQUIRE(shmdt(data) == 0);
    map_over(data);
}

static void there_and_back(char *data, size_t size)
{
    static uint64_t seed;
    pass(data, size, 0, 1, ++seed);
    pass(data, size, 1, 0, ++seed);
}

/* The ranks take turns, because equal mistakes on both sides could cancel out. */
static void try_change(int rank, void (*change)(char *data))
{
    char *data = map(2 * SIZE);
    there_and_back(data, SIZE);
    for (int round = 0; round < 4; round++) {
        if (round % 2 == rank)
            change(data);
        there_and_back(data, SIZE);
    }
    munmap(data, 2 * SIZE);
}

static void try_heap(void)
{
    mallopt(M_TRIM_THRESHOLD, 0);
    mallopt(M_TOP_PAD, 0);
    for (int round = 0; round < 6; round++) {
        size_t size = round < 3 ? SIZE : 4 * SIZE; /* from brk, and then from mmap */
        char *data = malloc(size);
        there_and_back(data, size);
        free(data);
        MPI_Alloc_mem((MPI_Aint)size, MPI_INFO_NULL, &data);
        there_and_back(data, size);
        MPI_Free_mem(data);
    }
}

static void try_growing_a_partly_sent_mapping(void)
{
    char *data = map(4 * SIZE);
    there_and_back(data + SIZE, SIZE);
    data = mremap(data, 4 * SIZE, 8 * SIZE, MREMAP_MAYMOVE);
    REQUIRE(data != MAP_FAILED);
    there_and_back(data + SIZE, SIZE);
}

int main(int argc, char **argv)
{
    void (*const changes[])(char *) = {
        map_over,
        unmap_and_map,
        discard_one_page,
        move_away,
        move_in,
        discard_after_many_others,
        discard_from_another_thread,
        truncate_file,
        attach_segment,
        attach_and_detach_segment,
    };
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++)
        try_change(rank, changes[i]);
    try_heap();
    try_growing_a_partly_sent_mapping();
    if (rank == 0)
        puts("ok");
    MPI_Finalize();
    return EXIT_SUCCESS;
}
