#include "run/sync/pieces.h"

#include "base/alloc.h"
#include "run/sync/protocol.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static void put_piece(struct buffer *out, const struct piece *piece)
{
    put_u32(out, piece->index);
    put_u8(out, (uint8_t)piece->mark);
    put_u8(out, (uint8_t)piece->relocation);
    put_blob(out, piece->bytes.data, piece->bytes.size);
}

bool pieces_next(struct reader *in, struct piece *piece)
{
    piece->index = get_u32(in);
    piece->mark = get_u8(in);
    piece->relocation = get_u8(in);
    piece->bytes = get_blob(in);
    return !in->failed;
}

int pieces_pack(struct packer *packer, uint32_t index, enum relocation relocation, int file)
{
    static char bytes[SYNC_MESSAGE_SIZE]; /* only the clerk packs */
    struct stat status = {0};
    int error = file < 0 ? file : fstat(file, &status) < 0 ? -errno : 0;
    struct piece piece = {.index = index, .relocation = relocation, .mark = PIECE_MORE};
    for (off_t done = 0; piece.mark == PIECE_MORE && error != -ECANCELED;) {
        size_t size = min_size((size_t)(status.st_size - done), sizeof bytes);
        ssize_t got = error ? 0 : pread(file, bytes, size, done);
        error = got < 0 ? -errno : error;
        piece.bytes = reader_of(bytes, error ? 0 : (size_t)got);
        done += (off_t)piece.bytes.size;
        piece.mark = error ? PIECE_VOID : got && done < status.st_size ? PIECE_MORE : PIECE_LAST;
        put_piece(&packer->pieces, &piece);
        if (packer->pieces.size >= SYNC_MESSAGE_SIZE && !packer->flush(packer))
            error = -ECANCELED;
    }
    if (file >= 0)
        close(file);
    return error;
}
