#include "run/tree/listing.h"

#include "base/words.h"
#include "run/kit/ancestor.h"
#include "run/plan/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS_MAX = PATH_MAX, /* more than any path has folders */
    OWN_FOLDERS = 2,     /* BASE and BUILD_ID */
    MODE_LETTERS = 10,
};

enum column {
    COLUMN_MODE,
    COLUMN_LINKS,
    COLUMN_OWNER,
    COLUMN_GROUP,
    COLUMN_SIZE,
    COLUMN_COUNT,
};

struct row {
    mode_t mode;
    uid_t owner;
    uint64_t size;
};

/* From letters such as "drwxrwxrwt". A capital stands for a special bit where there is no x. */
static mode_t mode_of(const char *letters)
{
    mode_t mode = letters[0] == 'd' ? S_IFDIR : letters[0] == '-' ? S_IFREG : 0;
    for (int i = 1; i < MODE_LETTERS; i++) {
        if (!strchr("-ST", letters[i]))
            mode |= S_IRUSR >> (i - 1);
    }
    return strchr("tT", letters[MODE_LETTERS - 1]) ? mode | S_ISVTX : mode;
}

void listing_add(struct buffer *listing, const char *line)
{
    struct words words = {0};
    words_split(&words, line, " ");
    char **column = words.items;
    struct row row = {0};
    if (words.count >= COLUMN_COUNT && strlen(column[COLUMN_MODE]) >= MODE_LETTERS &&
        text_to_number(column[COLUMN_OWNER], 0, UINT32_MAX, &row.owner) &&
        listing->size < ROWS_MAX * sizeof row) {
        row.mode = mode_of(column[COLUMN_MODE]);
        row.size = strtoull(column[COLUMN_SIZE], NULL, 10);
        buffer_append(listing, &row, sizeof row);
    }
    words_free(&words);
}

static bool are_safe(const struct row *folders, size_t count, uid_t user)
{
    enum ancestor above = ANCESTOR_SAFE;
    for (size_t i = 0; i < count - OWN_FOLDERS && above == ANCESTOR_SAFE; i++)
        above = ancestor_judge(folders[i].mode, folders[i].owner, user);
    for (const struct row *own = folders + count - OWN_FOLDERS; own < folders + count; own++) {
        if (!S_ISDIR(own->mode) || own->owner != user || own->mode & OTHERS_WRITE)
            return false;
    }
    return above != ANCESTOR_UNSAFE;
}

enum listing_verdict listing_judge(const struct buffer *listing, size_t folder_count,
                                   uint64_t binary_size)
{
    const struct row *rows = (const struct row *)listing->data;
    size_t count = listing->size / sizeof *rows;
    if (folder_count < OWN_FOLDERS || count <= folder_count || count > folder_count + 2)
        return LISTING_UNSAFE;
    uid_t user = rows[0].owner;
    if (!are_safe(rows + 1, folder_count, user))
        return LISTING_UNSAFE;

    const struct row *last = &rows[count - 1];
    bool whole =
        last->mode == (S_IFREG | S_IRWXU) && last->owner == user && last->size == binary_size;
    return whole ? LISTING_WHOLE : LISTING_VACANT;
}
