/* Home's side of the way home. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In the clerk: brings home what the remotes are offering, tells them what is safe, and tells the
 * user what came. Bytes that several hosts offer under one name travel once. Returns how many
 * files and folders were new to home.
 *
 * Results of an earlier run replace nothing, since a host that crashed may have damaged them. */
size_t gather_results(bool of_earlier_run);
