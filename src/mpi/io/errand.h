/* An errand is work on a file that has to wait for other ranks, written as a chain of steps. A step
 * starts some transfers and names the next, which runs once they are done. The errand is over when
 * a step names none. A blocking call takes the steps itself; otherwise the progress engine does.
 *
 * What a step does may depend on what the last one heard, so a rank that has missed a message can
 * no longer play its part. Therefore a lost transfer or a member's death *breaks* the file, on
 * every rank: from then on, an errand that needs another process ends at once with the cause. */
#pragma once

#include "mpi/io/file.h"

struct errand;
typedef void errand_step(struct errand *errand);

/* The tags of a file's messages. */
enum {
    TAG_BREAKAGE,
    TAG_ORDER,
    TAG_PLACES,
    TAG_DATA,
    TAG_FIRST_TICKET,
};

/* The owner puts this in a struct with its own state. */
struct errand {
    struct file *file;
    errand_step *next;
    int error; /* the first */
    char *cause;
    void *heard;            /* the room of the collective that the last step began */
    struct status received; /* of the last receive that the last step began */

    /* agree.c's */
    errand_step *after_agreeing;
    void *agreed;
    size_t agreed_size;

    /* The rest is errand.c's own. */
    errand_step *end; /* NULL if the errand blocks */
    bool lost;
    bool parked;
    int awaited;
    struct list transfers;
    struct list link;
    struct task task;
};

/* Holds the file. If end is NULL the errand is for errand_wait, and otherwise for errand_start. */
void errand_init(struct errand *errand, struct file *file, errand_step *end);

/* Takes the steps that can be taken now, and leaves the rest to the engine. That calls end, which
 * may free the errand, after the last. */
void errand_start(struct errand *errand);

/* Takes every step. The errand may then be given more. */
void errand_wait(struct errand *errand);

/* Each returns the error, having described it. The second also lets go of the file. */
int errand_result(const struct errand *errand);
int errand_finish(struct errand *errand);

/* Keeps the result of a call, if it is the first error. That does not stop the steps. */
void errand_note(struct errand *errand, int error);

/* The same for an error that some rank of the file has told of. */
void errand_note_from(struct errand *errand, int rank, int error, const char *cause);

/* What a step may do */

void errand_send(struct errand *errand, int rank, int tag, struct span span);
void errand_receive(struct errand *errand, int rank, int tag, struct span span);

/* The results are in errand->heard. One errand of a file at a time may use collectives. */
void errand_allgather(struct errand *errand, const void *mine, size_t size);
void errand_alltoall(struct errand *errand, const void *each, size_t size);
void errand_maximum(struct errand *errand, const int64_t *values, int count);
void errand_bcast(struct errand *errand, const void *data, size_t size, int root);

/* The next step waits for errand_resume. */
void errand_park(struct errand *errand);
void errand_resume(struct errand *errand);

/* The next step waits for a turn of the engine, unless the errand blocks. */
void errand_yield(struct errand *errand);

/* The next step is not taken by the progress thread, and so may call the program. */
void errand_yield_to_program(struct errand *errand);

/* Bracket work on the disk. A blocking errand lets go of the library's lock meanwhile. */
void errand_leave(const struct errand *errand);
void errand_return(const struct errand *errand);

/* Has this rank listen for the file to break, from its opening on. */
void errands_watch(struct file *file);

/* Ends all that wait, on this rank alone, and returns when the engine has none left. */
void errands_stop(struct file *file);
