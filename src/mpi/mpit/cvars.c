/* Control variables. Each is a setting, as text, and its index is its enum setting. */
#include "base/alloc.h"
#include "base/settings.h"
#include "gen/bodies.h"
#include "mpi/call/library.h"
#include "mpi/call/text.h"
#include "mpi/mpit/tool.h"

#include <limits.h>

struct cvar {
    struct tool_object object;
    enum setting setting;
};

enum {
    VALUE_ROOM = PATH_MAX
};

/* All ranks must agree on it, so mpirun has read it for them. */
static bool is_read_only(enum setting setting)
{
    return setting == SETTING_CROWDED;
}

static int check_index(int index)
{
    return index >= 0 && index < SETTING_COUNT ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

int api_t_cvar_get_num(int *num_cvar)
{
    *num_cvar = SETTING_COUNT;
    return MPI_SUCCESS;
}

int api_t_cvar_get_index(const char *name, int *cvar_index)
{
    for (int index = 0; index < SETTING_COUNT; index++) {
        if (strcmp(settings[index].variable, name) == 0) {
            *cvar_index = index;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

int api_t_cvar_get_info(int cvar_index, char *name, int *name_len, int *verbosity,
                        struct handles *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *scope)
{
    TRY(check_index(cvar_index));
    const struct setting_entry *entry = &settings[cvar_index];
    char *description = xasprintf("%s (%s)", entry->meaning, entry->form);
    tool_give_text(entry->variable, name, name_len);
    tool_give_text(description, desc, desc_len);
    free(description);
    tool_give_type(MPI_CHAR, datatype, enumtype);
    tool_give(face_verbosity_out(MPI_T_VERBOSITY_USER_BASIC), verbosity);
    tool_give(face_binding_out(MPI_T_BIND_NO_OBJECT), bind);
    tool_give(face_scope_out(is_read_only(cvar_index) ? MPI_T_SCOPE_READONLY : MPI_T_SCOPE_LOCAL),
              scope);
    return MPI_SUCCESS;
}

static void release(struct tool_object *object)
{
    free(object);
}

static int find(MPI_T_cvar_handle handle, struct cvar **cvar)
{
    *cvar = tool_find(handle, release);
    return *cvar ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int api_t_cvar_handle_alloc(int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle, int *count)
{
    (void)obj_handle;
    TRY(check_index(cvar_index));
    struct cvar *cvar = xmalloc(sizeof *cvar);
    cvar->setting = cvar_index;
    *handle = tool_add(&cvar->object, release);
    *count = VALUE_ROOM;
    return MPI_SUCCESS;
}

int api_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    struct cvar *cvar;
    TRY(find(*handle, &cvar));
    tool_free(&cvar->object);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int api_t_cvar_read(MPI_T_cvar_handle handle, void *buf)
{
    struct cvar *cvar;
    TRY(find(handle, &cvar));
    TRY(check_pointer("buf", buf));
    const char *value = setting_get(cvar->setting);
    text_give(value ? value : "", buf, VALUE_ROOM);
    return MPI_SUCCESS;
}

static bool is_acceptable(enum setting setting, const char *value)
{
    if (strnlen(value, VALUE_ROOM) == VALUE_ROOM)
        return false;
    char *objection = *value ? setting_check(setting, value) : NULL;
    bool accepted = !objection;
    free(objection);
    return accepted;
}

int api_t_cvar_write(MPI_T_cvar_handle handle, const void *buf)
{
    struct cvar *cvar;
    TRY(find(handle, &cvar));
    TRY(check_pointer("buf", buf));
    if (is_read_only(cvar->setting) || library.has_opened)
        return MPI_T_ERR_CVAR_SET_NEVER;
    if (!is_acceptable(cvar->setting, buf))
        return MPI_T_ERR_INVALID;
    setting_override(cvar->setting, buf);
    return MPI_SUCCESS;
}
