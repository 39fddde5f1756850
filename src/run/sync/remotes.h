/* Home's view of the other hosts, and its letters to and from them and the loop. All is for the
 * clerk, except remotes_urge. */
#pragma once

#include "base/list.h"
#include "run/sync/manifest.h"
#include "run/sync/request.h"

/* In all states but the second and the last two, the host waits for home. */
enum remote_state {
    REMOTE_NEW,
    REMOTE_BUSY,
    REMOTE_OFFERING,
    REMOTE_OPEN,
    REMOTE_WANTING,
    REMOTE_READY,
    REMOTE_CLOSED,
    REMOTE_FAILED,
};

struct remote {
    uint32_t node;
    char *name;
    enum remote_state state;
    char *copy;    /* the path there of the copy that it has last spoken of, or NULL */
    char *trouble; /* the first thing that went wrong, or NULL */
    bool has_run;  /* it has been ready, so ranks may have run in its copy */
    struct manifest offers;
    struct buffer digests; /* one for each offer */
    uint32_t excluded;     /* results that it does not offer */
    struct buffer wants;   /* as in SYNC_WANT */
    uint32_t tickets;      /* a bit for each that it has not returned */
    struct list link;
};

struct home {
    struct sync_request request;
    const char *name; /* as the user gave it */
    int folder;
    struct list remotes;
    uint32_t removed; /* the sums of SYNC_CLOSED */
    uint32_t busy;
    bool has_new; /* remotes have been wanted, and no more are about to be */
    void (*on_pieces)(struct remote *remote, struct reader *pieces);
};

extern struct home home;

#define remotes_each(remote, wanted_state)                                                         \
    list_each(remote, &home.remotes, struct remote, link)                                          \
        if (remote->state == (wanted_state))

enum urge {
    URGE_NONE,
    URGE_FINISH,  /* the jobs have ended: send no more, and bring the results */
    URGE_ABANDON, /* not even those */
};

/* In the loop. */
void remotes_urge(enum urge urge);

/* Whether what is under way should be given up. Once the clerk has begun to finish, only
 * URGE_ABANDON stops it. */
bool remotes_are_stopped(void);
void remotes_begin_finishing(void);

/* Waits for one letter and acts on it. Returns false if it is stopped. */
bool remotes_hear(void);

/* The same until no remote is busy. Meanwhile the user is told who is being waited for, and why. */
bool remotes_wait(const char *purpose);

uint32_t remotes_count(enum remote_state state);

/* Takes over the text, which is kept only if it is the first. */
void remote_note_trouble(struct remote *remote, char *text);
void remote_fail(struct remote *remote, char *reason);

/* These take over the body, which may be NULL. The first leaves the remote busy. The second goes to
 * all that are in a state, and leaves them so too. */
void remote_ask(struct remote *remote, uint8_t type, struct buffer *body);
void remotes_ask(enum remote_state state, uint8_t type, struct buffer *body);

/* Sends a ticket and the bytes to those of the remotes that have not failed, once few enough such
 * messages are on their way. It empties the bytes, and returns false if it is stopped. */
bool remotes_stream(struct remote *const *audience, size_t count, uint8_t type,
                    struct buffer *bytes);

/* A line for the user, and one that says how things stand, or is empty. Bytes of a name that would
 * disturb a terminal are not shown. */
void home_say(const char *format, ...) PRINTF_LIKE(1, 2);
void home_show(const char *format, ...) PRINTF_LIKE(1, 2);

/* "1.5 MB". The text is the result's own. */
struct size_text {
    char text[16];
};
struct size_text size_text(uint64_t bytes);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
