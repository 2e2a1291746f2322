#ifndef GS_MEMORY_RESERVE_H
#define GS_MEMORY_RESERVE_H

#include "base/figures.h"

/* How much cuMemGetInfo hides from the framework. It reads every field but `reserve`. */
uint64_t gs_reserve(const struct gs_memory *memory);

#endif
