/* The state of a device's memory now. */
#ifndef GS_MEMORY_MEMORY_H
#define GS_MEMORY_MEMORY_H

#include "base/figures.h"

/* For a device whose real figures are known. */
struct gs_memory gs_memory_of(int device, uint64_t free, uint64_t total);

/* For the device of this thread's context. False if there is none, or it is dead. */
bool gs_memory_now(struct gs_memory *memory);

/* Of the same device. */
bool gs_card_is_nearly_full(void);

#endif
