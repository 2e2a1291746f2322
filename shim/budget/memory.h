/* The state of a device's memory now, and the thresholds that follow from it. */
#ifndef GS_BUDGET_MEMORY_H
#define GS_BUDGET_MEMORY_H

#include "budget/figures.h"

/* For a device whose real figures are known. */
struct gs_memory gs_memory_of(int device, uint64_t free, uint64_t total);

/* For the device of this thread's context. False if there is none, or it is dead. */
bool gs_memory_now(struct gs_memory *memory);

/* The value of fft_workspace or conv_workspace in bytes, for a plan that asks for `workspace`. */
uint64_t gs_threshold(uint64_t setting, uint64_t workspace);

/* A workspace up to this is within the threshold whatever the device's state. */
static inline uint64_t gs_lowest_threshold(uint64_t setting)
{
    return setting == GS_AUTO ? GS_SMALLEST_AUTO_THRESHOLD : setting;
}

#endif
