/* Each of two ranks unmaps a buffer that it has used, long after its last call, and waits until the
 * fake adapter says that it is no longer pinned. */
#include "lab/fake-verbs/fake.h"
#undef REQUIRE
#include "verbs_trial.h"

#include <dlfcn.h>
#include <sys/mman.h>

enum {
    SIZE = 20 << 20,
};

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    char *data = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pass(data, SIZE, 0, 1, 1);
    const volatile struct counts *counts =
        dlsym(dlopen(getenv("SKIFF_VERBS_LIBRARY"), RTLD_NOW), "fake_verbs_counts");
    usleep(200000);
    REQUIRE(counts->locked > SIZE);
    munmap(data, SIZE);
    while (counts->locked > SIZE)
        usleep(1000);
    post_text(rank_in(MPI_COMM_WORLD) ? "freed1" : "freed0", "");
    await_file(rank_in(MPI_COMM_WORLD) ? "freed0" : "freed1");
    MPI_Finalize();
    return EXIT_SUCCESS;
}
