#ifndef GS_BUDGET_RESERVE_H
#define GS_BUDGET_RESERVE_H

#include "budget/figures.h"

/* How much cuMemGetInfo hides from the framework. It reads every field but `reserve`. */
uint64_t gs_reserve(const struct gs_memory *memory);

#endif
