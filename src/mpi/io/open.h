/* Opening, closing and deleting files. */
#pragma once

/* Closes those that the program has left open, without waiting for other ranks. */
void files_close(void);
