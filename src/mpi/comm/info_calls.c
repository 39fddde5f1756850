/* The calls on info objects. */
#include "gen/bodies.h"
#include "mpi/call/text.h"
#include "mpi/comm/check.h"

/* The ABIs count the NUL differently; a key of this length fits a buffer of either. */
enum {
    KEY_LENGTH_MAX = MPI_MAX_INFO_KEY - 1
};

static int check_key(const char *key)
{
    size_t length = strlen(key);
    if (length == 0 || length > KEY_LENGTH_MAX)
        return failure(MPI_ERR_INFO_KEY, "key has %zu characters, not 1 to %d", length,
                       KEY_LENGTH_MAX);
    return MPI_SUCCESS;
}

/* Sets the flag, and gives the value or NULL. */
static int look_up(const struct info *info, const char *key, int *flag, const char **value)
{
    TRY(check_key(key));
    *value = info_get(info, key);
    *flag = *value != NULL;
    return MPI_SUCCESS;
}

int api_info_create(MPI_Info *info)
{
    return api_info_dup(NULL, info);
}

int api_info_dup(struct info *info, MPI_Info *newinfo)
{
    *newinfo = info_create(info)->handle;
    return MPI_SUCCESS;
}

int api_info_free(struct info *info)
{
    if (info->handle == MPI_INFO_ENV)
        return failure(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed");
    info_free(info);
    return MPI_SUCCESS;
}

int api_info_set(struct info *info, const char *key, const char *value)
{
    TRY(check_key(key));
    if (strlen(value) > MPI_MAX_INFO_VAL)
        return failure(MPI_ERR_INFO_VALUE, "value has %zu characters, and the most is %d",
                       strlen(value), MPI_MAX_INFO_VAL);
    info_set(info, key, value);
    return MPI_SUCCESS;
}

int api_info_delete(struct info *info, const char *key)
{
    TRY(check_key(key));
    if (!info_delete(info, key))
        return failure(MPI_ERR_INFO_NOKEY, "key is \"%s\", which info does not have", key);
    return MPI_SUCCESS;
}

int api_info_get(struct info *info, const char *key, int valuelen, char *value, int *flag)
{
    const char *found;
    TRY(check_pointer("value", value));
    TRY(look_up(info, key, flag, &found));
    if (found)
        text_give(found, value, (size_t)valuelen + 1);
    return MPI_SUCCESS;
}

int api_info_get_string(struct info *info, const char *key, int *buflen, char *value, int *flag)
{
    const char *found;
    TRY(check_natural("buflen", *buflen));
    TRY(check_array("value", value, *buflen));
    TRY(look_up(info, key, flag, &found));
    if (found)
        text_give_sized(found, value, buflen);
    return MPI_SUCCESS;
}

int api_info_get_valuelen(struct info *info, const char *key, int *valuelen, int *flag)
{
    const char *found;
    TRY(look_up(info, key, flag, &found));
    if (found)
        *valuelen = (int)strlen(found);
    return MPI_SUCCESS;
}

int api_info_get_nkeys(struct info *info, int *nkeys)
{
    *nkeys = info->count;
    return MPI_SUCCESS;
}

int api_info_get_nthkey(struct info *info, int n, char *key)
{
    if (n >= info->count)
        return failure(MPI_ERR_ARG, "n is %d, but info has %d keys", n, info->count);
    text_give(info->entries[n].key, key, face_max_info_key);
    return MPI_SUCCESS;
}
