/* Files as they travel, either way: many small ones to a message, or a large one over many. */
#pragma once

#include "run/sync/manifest.h"

enum piece_mark {
    PIECE_MORE,
    PIECE_LAST,
    PIECE_VOID, /* the file cannot be sent after all: forget what came of it */
};

struct piece {
    uint32_t index; /* in the list, or among the offers */
    enum piece_mark mark;
    enum relocation relocation;
    struct reader bytes;
};

struct packer {
    struct buffer pieces;
    /* Sends the pieces, and leaves none. It returns false if no more are wanted. */
    bool (*flush)(struct packer *packer);
};

/* Packs the file as far as it reaches now, and closes it. If it is a negative errno instead, or
 * cannot be read, the last piece is void. Returns 0 or a negative errno, which is -ECANCELED if no
 * more are wanted. */
int pieces_pack(struct packer *packer, uint32_t index, enum relocation relocation, int file);

/* Returns false after the last. The bytes point into the message. */
bool pieces_next(struct reader *in, struct piece *piece);
