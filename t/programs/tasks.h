/* What /proc says of threads and descriptors. */
#pragma once

#include "witness.h"

enum {
    THREADS_MAX = 1024
};

/* Returns how many numbered entries the folder has, and stores as many as there is room for. */
static inline int list_numbers(const char *path, long *numbers, int room)
{
    DIR *folder = opendir(path);
    REQUIRE(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.' && count++ < room)
            numbers[count - 1] = strtol(entry->d_name, NULL, 10);
    }
    closedir(folder);
    return count;
}

static inline int list_threads(long ids[THREADS_MAX])
{
    int count = list_numbers("/proc/self/task", ids, THREADS_MAX);
    REQUIRE(count <= THREADS_MAX);
    return count;
}

/* It leaves out the one through which it looks. */
static inline int count_descriptors(void)
{
    return list_numbers("/proc/self/fd", NULL, 0) - 1;
}

struct task {
    char name[16];
    char state; /* S asleep, T stopped; 0 if it has ended */
};

/* Of a thread or a process. */
static inline struct task task_of(long id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/stat", id, id);
    struct task task = {0};
    FILE *file = fopen(path, "r");
    if (!file)
        return task;
    if (fscanf(file, "%*s (%15[^)]) %c", task.name, &task.state) != 2)
        task.state = 0;
    fclose(file);
    return task;
}
