#include "mpi/call/codes.h"

#include "base/alloc.h"
#include "base/map.h"
#include "gen/bodies.h"
#include "mpi/call/text.h"

#include <stdio.h>

#define CLASS(code, meaning) [code] = {#code, meaning}

/* Arrays, not pointers, so that loading the library has nothing here to relocate. */
static const struct description {
    char name[32];
    char meaning[56];
} classes[] = {
    CLASS(MPI_SUCCESS, "no error"),
    CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    CLASS(MPI_ERR_COUNT, "invalid count"),
    CLASS(MPI_ERR_TYPE, "invalid datatype"),
    CLASS(MPI_ERR_TAG, "invalid tag"),
    CLASS(MPI_ERR_COMM, "invalid communicator"),
    CLASS(MPI_ERR_RANK, "invalid rank"),
    CLASS(MPI_ERR_REQUEST, "invalid request"),
    CLASS(MPI_ERR_ROOT, "invalid root"),
    CLASS(MPI_ERR_GROUP, "invalid group"),
    CLASS(MPI_ERR_OP, "invalid operator"),
    CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    CLASS(MPI_ERR_ARG, "invalid argument"),
    CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    CLASS(MPI_ERR_TRUNCATE, "message truncated"),
    CLASS(MPI_ERR_OTHER, "error of no other class"),
    CLASS(MPI_ERR_INTERN, "internal error"),
    CLASS(MPI_ERR_PENDING, "request still pending"),
    CLASS(MPI_ERR_IN_STATUS, "the statuses hold the errors"),
    CLASS(MPI_ERR_ACCESS, "permission denied"),
    CLASS(MPI_ERR_AMODE, "invalid file mode"),
    CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    CLASS(MPI_ERR_BASE, "invalid base address"),
    CLASS(MPI_ERR_CONVERSION, "a data conversion function failed"),
    CLASS(MPI_ERR_DISP, "invalid displacement"),
    CLASS(MPI_ERR_DUP_DATAREP, "data representation already registered"),
    CLASS(MPI_ERR_FILE_EXISTS, "file exists"),
    CLASS(MPI_ERR_FILE_IN_USE, "file in use"),
    CLASS(MPI_ERR_FILE, "invalid file"),
    CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    CLASS(MPI_ERR_INFO, "invalid info"),
    CLASS(MPI_ERR_IO, "input or output failed"),
    CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    CLASS(MPI_ERR_NAME, "no such service name"),
    CLASS(MPI_ERR_NO_MEM, "out of memory"),
    CLASS(MPI_ERR_NOT_SAME, "arguments differ between processes"),
    CLASS(MPI_ERR_NO_SPACE, "out of space"),
    CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    CLASS(MPI_ERR_PORT, "invalid port"),
    CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    CLASS(MPI_ERR_READ_ONLY, "read-only file"),
    CLASS(MPI_ERR_RMA_ATTACH, "memory cannot be attached to the window"),
    CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    CLASS(MPI_ERR_RMA_RANGE, "access outside the window"),
    CLASS(MPI_ERR_RMA_SHARED, "memory cannot be shared"),
    CLASS(MPI_ERR_RMA_SYNC, "window wrongly synchronised"),
    CLASS(MPI_ERR_SERVICE, "invalid service name"),
    CLASS(MPI_ERR_SIZE, "invalid size"),
    CLASS(MPI_ERR_SPAWN, "processes could not be spawned"),
    CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    CLASS(MPI_ERR_WIN, "invalid window"),
    CLASS(MPI_ERR_RMA_FLAVOR, "window of the wrong flavour"),
    CLASS(MPI_ERR_PROC_ABORTED, "a process has gone"),
    CLASS(MPI_ERR_VALUE_TOO_LARGE, "value too large to store"),
    CLASS(MPI_ERR_SESSION, "invalid session"),
    CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    CLASS(MPI_ERR_ABI, "invalid use of the ABI"),
};

#define TOOL_CLASS(code, meaning) [(code)-MPI_T_ERR_CANNOT_INIT] = {#code, meaning}

static const struct description tool_classes[] = {
    TOOL_CLASS(MPI_T_ERR_CANNOT_INIT, "MPI_T cannot be initialised"),
    TOOL_CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "not accessible now"),
    TOOL_CLASS(MPI_T_ERR_NOT_INITIALIZED, "MPI_T_init_thread has not been called"),
    TOOL_CLASS(MPI_T_ERR_NOT_SUPPORTED, "not supported"),
    TOOL_CLASS(MPI_T_ERR_MEMORY, "out of memory"),
    TOOL_CLASS(MPI_T_ERR_INVALID, "invalid argument or value"),
    TOOL_CLASS(MPI_T_ERR_INVALID_INDEX, "nothing has this index"),
    TOOL_CLASS(MPI_T_ERR_INVALID_ITEM, "no item has this index"),
    TOOL_CLASS(MPI_T_ERR_INVALID_SESSION, "invalid session of performance variables"),
    TOOL_CLASS(MPI_T_ERR_INVALID_HANDLE, "invalid handle"),
    TOOL_CLASS(MPI_T_ERR_INVALID_NAME, "nothing has this name"),
    TOOL_CLASS(MPI_T_ERR_OUT_OF_HANDLES, "no more handles"),
    TOOL_CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "no more sessions"),
    TOOL_CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"),
    TOOL_CLASS(MPI_T_ERR_CVAR_SET_NEVER, "the variable is read-only, or MPI has already read it"),
    TOOL_CLASS(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written or reset"),
    TOOL_CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"),
    TOOL_CLASS(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once"),
};

static char *latest[COUNT_OF(classes)];

/* One of the user's classes or codes. A class is its own class. */
struct user_code {
    int class;
    int codes; /* of a class: how many belong to it */
    char *string;
};

static struct map user_codes;
static int last_code = MPI_ERR_LASTCODE;

static bool is_library_class(int code)
{
    return code >= 0 && code < (int)COUNT_OF(classes);
}

/* Returns NULL unless the code is one of the standard's classes. */
static const struct description *describe(int code)
{
    if (code >= MPI_T_ERR_CANNOT_INIT && code <= MPI_T_ERR_PVAR_NO_ATOMIC)
        return &tool_classes[code - MPI_T_ERR_CANNOT_INIT];
    return is_library_class(code) ? &classes[code] : NULL;
}

static bool is_predefined(int code)
{
    return describe(code) || code == MPI_ERR_LASTCODE;
}

static struct user_code *find(int code)
{
    return map_get(&user_codes, &code, sizeof code);
}

static int check_user_code(const char *name, int code, struct user_code **found)
{
    *found = find(code);
    if (!*found)
        return failure(MPI_ERR_ARG, "%s is %d, which is not %s", name, face_code_out(code),
                       is_predefined(code) ? "one of the program's own" : "an error code");
    return MPI_SUCCESS;
}

void code_name(int code, char *out, size_t room)
{
    const struct description *class = describe(code);
    if (class)
        text_give(class->name, out, room);
    else
        snprintf(out, room, "error code %d", face_code_out(code));
}

void code_remember(int code, const char *message)
{
    if (code == MPI_SUCCESS || !is_library_class(code))
        return;
    free(latest[code]);
    latest[code] = xstrdup(message);
}

const char *code_user_string(int code)
{
    const struct user_code *found = find(code);
    return found && found->string ? found->string : "";
}

int *code_last_used(void)
{
    static int value;
    value = face_code_out(last_code);
    return &value;
}

int api_error_class(int errorcode, int *errorclass)
{
    struct user_code *found = NULL;
    if (!is_predefined(errorcode))
        TRY(check_user_code("errorcode", errorcode, &found));
    *errorclass = found ? found->class : errorcode;
    return MPI_SUCCESS;
}

int api_error_string(int errorcode, char *string, int *resultlen)
{
    struct user_code *found;
    const struct description *class = describe(errorcode);
    if (class) {
        const char *detail = is_library_class(errorcode) ? latest[errorcode] : NULL;
        snprintf(string, face_max_error_string, "%s: %s%s%s", class->name, class->meaning,
                 detail ? "; most recently, " : "", detail ? detail : "");
    } else if (is_predefined(errorcode)) {
        code_name(errorcode, string, face_max_error_string);
    } else {
        TRY(check_user_code("errorcode", errorcode, &found));
        text_give(code_user_string(errorcode), string, face_max_error_string);
    }
    *resultlen = (int)strlen(string);
    return MPI_SUCCESS;
}

static int add_code(int class)
{
    struct user_code *added = xcalloc(1, sizeof *added);
    added->class = class;
    last_code++;
    map_put(&user_codes, &last_code, sizeof last_code, added);
    code_last_used();
    return last_code;
}

int api_add_error_class(int *errorclass)
{
    *errorclass = add_code(last_code + 1);
    return MPI_SUCCESS;
}

static int check_user_class(int errorclass, struct user_code **found)
{
    TRY(check_user_code("errorclass", errorclass, found));
    if ((*found)->class != errorclass)
        return failure(MPI_ERR_ARG, "errorclass is a code, not a class");
    return MPI_SUCCESS;
}

int api_add_error_code(int errorclass, int *errorcode)
{
    if (!is_predefined(errorclass)) {
        struct user_code *class;
        TRY(check_user_class(errorclass, &class));
        class->codes++;
    }
    *errorcode = add_code(errorclass);
    return MPI_SUCCESS;
}

int api_add_error_string(int errorcode, const char *string)
{
    struct user_code *found;
    TRY(check_user_code("errorcode", errorcode, &found));
    free(found->string);
    found->string = xstrndup(string, MPI_MAX_ERROR_STRING - 1);
    return MPI_SUCCESS;
}

int api_remove_error_string(int errorcode)
{
    struct user_code *found;
    TRY(check_user_code("errorcode", errorcode, &found));
    if (!found->string)
        return failure(MPI_ERR_ARG, "errorcode has no string");
    free(found->string);
    found->string = NULL;
    return MPI_SUCCESS;
}

static int remove_code(const char *name, int code)
{
    struct user_code *removed = find(code);
    if (removed->string)
        return failure(MPI_ERR_ARG, "%s still has a string (see MPI_Remove_error_string)", name);
    if (removed->class != code && find(removed->class))
        find(removed->class)->codes--;
    free(map_remove(&user_codes, &code, sizeof code));
    while (last_code > MPI_ERR_LASTCODE && !find(last_code))
        last_code--;
    code_last_used();
    return MPI_SUCCESS;
}

int api_remove_error_code(int errorcode)
{
    struct user_code *found;
    TRY(check_user_code("errorcode", errorcode, &found));
    if (found->class == errorcode)
        return failure(MPI_ERR_ARG, "errorcode is a class (see MPI_Remove_error_class)");
    return remove_code("errorcode", errorcode);
}

int api_remove_error_class(int errorclass)
{
    struct user_code *class;
    TRY(check_user_class(errorclass, &class));
    if (class->codes > 0)
        return failure(MPI_ERR_ARG, "errorclass still has %d codes", class->codes);
    return remove_code("errorclass", errorclass);
}
