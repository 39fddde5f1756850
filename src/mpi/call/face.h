/* What differs between ABIs and cannot be translated at a function's door: arrays, statuses
 * and callbacks. Each library links one face. Handles and constants here are the standard ABI's. */
#pragma once

#include "mpi/call/handle.h"

struct status;

/* An array of the user's handles, or of the user's statuses. One status is an array of one. */
struct handles;
struct statuses;

void *face_handle_at(enum handle_kind kind, const struct handles *array, int64_t index);
void face_handle_put(enum handle_kind kind, struct handles *array, int64_t index, void *handle);

struct status face_status_at(const struct statuses *array, int index);

/* Writes all but MPI_ERROR, which most calls must leave alone. */
void face_status_put(struct statuses *array, int index, const struct status *status);
void face_status_put_error(struct statuses *array, int index, int error);

/* Writes the size and the cancelled flag alone. */
void face_status_put_private(struct statuses *array, int index, const struct status *status);

/* Gives the standard's MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY for the face's own. */
int *face_weights_in(const int *weights);

/* Gives the face's MPI_BUFFER_AUTOMATIC for the standard's. */
void *face_buffer_out(void *buffer);

/* Error codes, the user's own included. Other constants have face_FAMILY_in and face_FAMILY_out
 * in gen/bodies.h, for each family that the generator's TRANSLATED names. */
int face_code_in(int code);
int face_code_out(int code);

/* The room in the user's buffers: MPI_MAX_ERROR_STRING and so on, as the user's mpi.h has them. */
extern const int face_max_error_string;
extern const int face_max_info_key;
extern const int face_max_object_name;
extern const int face_max_processor_name;

/* The names of its functions that the profiler times. */
extern const char face_timed_functions[][48];
extern const int face_timed_function_count;

/* MPI_DISPLACEMENT_CURRENT, as the user's mpi.h has it. */
extern const int64_t face_displacement_current;

/* Calls to the user's functions. */
typedef void user_function(void);

/* For an operator made by MPI_Op_create, large is false and count must fit an int. */
void face_call_op(user_function *function, bool large, const void *in, void *inout, int64_t count,
                  MPI_Datatype datatype);
int face_call_copy(user_function *function, enum handle_kind kind, void *owner, int keyval,
                   void *state, void *value, void **copy, int *keep);
int face_call_delete(user_function *function, enum handle_kind kind, void *owner, int keyval,
                     void *state, void *value);

/* Returns the code as the handler left it, in the user's ABI. */
int face_call_errhandler(user_function *function, enum handle_kind kind, void *owner, int code);

int face_call_query(user_function *function, void *state, struct status *status);

/* A data representation's. They return what the function did, which is 0 for success in any face.
 */
int face_call_extent(user_function *function, MPI_Datatype datatype, MPI_Aint *extent, void *state);
int face_call_conversion(user_function *function, bool large, void *memory, MPI_Datatype datatype,
                         int64_t count, void *file, int64_t position, void *state);
