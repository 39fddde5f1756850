/* What the two ends of --sync say to each other, in NODE_SYNC and HEAD_SYNC after a u8 type. *Home*
 * is the folder on the head, and a *copy* is its mirror on another host.
 *
 *     open     OPEN, then a return for each copy that holds results, then OPENED
 *     fill     LIST ... LISTED, WANT, PIECES ... SENT, READY
 *     close    COLLECT, then a return, then CLOSED
 *     return   OFFER ... OFFERED, any number of (FETCH, PIECES ... SENT), SETTLED
 *
 * A host may answer OPEN with CLOSED, and anything with FAILED. It then says no more. */
#pragma once

enum sync_message {
    /* From home. */
    SYNC_OPEN = 1, /* a struct sync_request */
    SYNC_LIST,     /* u8 ticket, entries */
    SYNC_LISTED,   /* nothing */
    SYNC_COLLECT,  /* nothing */
    SYNC_FETCH,    /* the u32 indices of offers */
    SYNC_SETTLED,  /* for each offer: u8 whether it is safe at home, u64 its origin from now on */

    /* From a host. */
    SYNC_OPENED,  /* nothing */
    SYNC_WANT,    /* a bit for each entry of the list */
    SYNC_READY,   /* string path of the copy */
    SYNC_OFFER,   /* pairs of an entry and its digest */
    SYNC_OFFERED, /* string path of the copy, u32 results that are excluded */
    SYNC_CLOSED,  /* string path at which it sees home, or empty; u32 copies removed, u32 in use */
    SYNC_FAILED,  /* string reason */

    /* From either. */
    SYNC_PIECES, /* u8 ticket, pieces */
    SYNC_TAKEN,  /* u8 ticket: that message has been dealt with */
    SYNC_SENT,   /* nothing */

    /* At home, from the loop to the clerk. */
    NOTE_WANTED, /* string name: this node needs the folder. More may follow, until NOTE_BEGIN */
    NOTE_BEGIN,
    NOTE_LOST, /* string reason */
    NOTE_WAKE,

    /* And back. */
    NOTE_READY,  /* string path of the folder on that node, or empty */
    NOTE_FAILED, /* string reason */
    NOTE_SAY,    /* string */
    NOTE_STATUS, /* string, which is empty when nothing is under way */
    NOTE_DONE,   /* u8 whether all is safe at home */
};

enum {
    SYNC_MESSAGE_SIZE = 256 << 10, /* a message is sent once it is this large */
};
