/* Every form of reading and writing a file behind one call, and what else the tests of files share.
 */
#pragma once

#include "api_cases.h"

#include <unistd.h>

#define OK(call) CHECK_TEXT(complaint_of(call), "")

static inline const char *complaint_of(int code)
{
    static _Thread_local char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    return code ? text : "";
}

enum where {
    AT_OFFSET,
    AT_OWN_POINTER,
    AT_SHARED_POINTER,
};

enum how {
    ALONE,
    ALONE_IMMEDIATE,
    TOGETHER,
    TOGETHER_IMMEDIATE, /* at the shared pointer, where there is no such form, it is split */
    TOGETHER_SPLIT,
    HOWS,
};

struct form {
    enum where where;
    enum how how;
    bool writing;
};

/* The calls that differ only in their verb. Each gives its result, and goes on only if that is 0.
 */
#define FORMS(verb, iverb)                                                                         \
    static inline int start_##verb(MPI_File file, struct form form, MPI_Offset at, void *data,     \
                                   int count, MPI_Datatype type, MPI_Request *request)             \
    {                                                                                              \
        bool alone = form.how == ALONE_IMMEDIATE;                                                  \
        if (form.where == AT_OFFSET)                                                               \
            return (alone ? MPI_File_##iverb##_at                                                  \
                          : MPI_File_##iverb##_at_all)(file, at, data, count, type, request);      \
        if (form.where == AT_OWN_POINTER)                                                          \
            return (alone ? MPI_File_##iverb : MPI_File_##iverb##_all)(file, data, count, type,    \
                                                                       request);                   \
        return MPI_File_##iverb##_shared(file, data, count, type, request);                        \
    }                                                                                              \
    static inline int split_##verb(MPI_File file, enum where where, MPI_Offset at, void *data,     \
                                   int count, MPI_Datatype type, MPI_Status *status)               \
    {                                                                                              \
        if (where == AT_OFFSET)                                                                    \
            return MPI_File_##verb##_at_all_begin(file, at, data, count, type)                     \
                       ?: MPI_File_##verb##_at_all_end(file, data, status);                        \
        if (where == AT_OWN_POINTER)                                                               \
            return MPI_File_##verb##_all_begin(file, data, count, type)                            \
                       ?: MPI_File_##verb##_all_end(file, data, status);                           \
        return MPI_File_##verb##_ordered_begin(file, data, count, type)                            \
                   ?: MPI_File_##verb##_ordered_end(file, data, status);                           \
    }                                                                                              \
    static inline int block_##verb(MPI_File file, struct form form, MPI_Offset at, void *data,     \
                                   int count, MPI_Datatype type, MPI_Status *status)               \
    {                                                                                              \
        bool alone = form.how == ALONE;                                                            \
        if (form.where == AT_OFFSET)                                                               \
            return (alone ? MPI_File_##verb##_at : MPI_File_##verb##_at_all)(file, at, data,       \
                                                                             count, type, status); \
        if (form.where == AT_OWN_POINTER)                                                          \
            return (alone ? MPI_File_##verb : MPI_File_##verb##_all)(file, data, count, type,      \
                                                                     status);                      \
        return (alone ? MPI_File_##verb##_shared : MPI_File_##verb##_ordered)(file, data, count,   \
                                                                              type, status);       \
    }

FORMS(read, iread)
FORMS(write, iwrite)

/* Returns once the data has moved. The offset counts only with AT_OFFSET. */
static inline int transfer(MPI_File file, struct form form, MPI_Offset at, void *data, int count,
                           MPI_Datatype type, MPI_Status *status)
{
    if (form.how == ALONE || form.how == TOGETHER)
        return (form.writing ? block_write : block_read)(file, form, at, data, count, type, status);
    if (form.how == TOGETHER_SPLIT ||
        (form.how == TOGETHER_IMMEDIATE && form.where == AT_SHARED_POINTER))
        return (form.writing ? split_write : split_read)(file, form.where, at, data, count, type,
                                                         status);
    MPI_Request request;
    return (form.writing ? start_write : start_read)(file, form, at, data, count, type, &request)
               ?: MPI_Wait(&request, status);
}

/* Keys and values in turn, and then NULL. */
static inline void set_hints(MPI_File file, const char *const *words)
{
    MPI_Info info;
    MPI_Info_create(&info);
    for (; *words; words += 2)
        MPI_Info_set(info, words[0], words[1]);
    OK(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
}

#define HINTS(file, ...) set_hints(file, (const char *const[]){__VA_ARGS__, NULL})

/* The text lasts until the next call. */
static inline const char *hint_of(MPI_File file, const char *key)
{
    static char value[MPI_MAX_INFO_VAL];
    MPI_Info info;
    int found = 0;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    MPI_Info_free(&info);
    return found ? value : "";
}

static inline MPI_File open_or_abort(const char *name, int mode)
{
    MPI_File file;
    if (!OK(MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file)))
        MPI_Abort(WORLD, EXIT_FAILURE);
    return file;
}

/* A new file that goes when it is closed. */
static inline MPI_File open_scratch(void)
{
    return open_or_abort("scratch", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL |
                                        MPI_MODE_DELETE_ON_CLOSE);
}

static inline MPI_Offset size_of(MPI_File file)
{
    MPI_Offset bytes = -1;
    OK(MPI_File_get_size(file, &bytes));
    return bytes;
}

/* Gives the rank every size-th block of so many values. */
static inline void view_cyclic(MPI_File file, int block, MPI_Datatype type, const char *datarep)
{
    MPI_Datatype share;
    MPI_Type_create_subarray(1, (int[]){size * block}, &block, (int[]){rank * block}, MPI_ORDER_C,
                             type, &share);
    MPI_Type_commit(&share);
    OK(MPI_File_set_view(file, 0, type, share, datarep, MPI_INFO_NULL));
    MPI_Type_free(&share);
}

static inline void view_bytes(MPI_File file)
{
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
}
