/* The part of face.h that follows from the table of constants. A face includes its own column
 * first, and defines what the table lacks. */
#pragma once

#include "mpi/fortran/face.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the ABI's own forms */
const struct face face = {
    .handle_size = FACE_HANDLE_SIZE,
    .status_size = FACE_F_STATUS_SIZE * sizeof(int),
    .comm_self = FACE_COMM_SELF,
    .in_place = (void *)FACE_IN_PLACE,
    .buffer_automatic = (void *)FACE_BUFFER_AUTOMATIC,
    .status_ignore = (void *)FACE_STATUS_IGNORE,
    .shares_state = FACE_SHARES_STATE,
    .cart = FACE_CART,
    .graph = FACE_GRAPH,
    .keyval_shift = FACE_KEYVAL_SHIFT,
    .win_base = FACE_WIN_BASE,
    .win_size = FACE_WIN_SIZE,
    .integer_keyvals = {FACE_TAG_UB, FACE_IO, FACE_HOST, FACE_WTIME_IS_GLOBAL, FACE_APPNUM,
                        FACE_LASTUSEDCODE, FACE_UNIVERSE_SIZE, FACE_WIN_DISP_UNIT,
                        FACE_WIN_CREATE_FLAVOR, FACE_WIN_MODEL},
};
/* NOLINTEND(performance-no-int-to-ptr) */
