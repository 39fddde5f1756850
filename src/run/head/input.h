/* mpirun's stdin, on its way to the one rank that reads it. */
#pragma once

#include <stdint.h>

void input_start(uint32_t node);

/* The rank has taken so many bytes, or with 0, will take no more. */
void input_taken(uint32_t bytes);
