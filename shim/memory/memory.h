/* The state of a device's memory now. These call CUDA, so hold no lock. */
#ifndef GS_MEMORY_MEMORY_H
#define GS_MEMORY_MEMORY_H

#include "base/figures.h"

/* How often the program has asked how much is free, as one does that sizes itself by that. */
extern _Atomic uint64_t gs_memory_queries;

/* For a device whose real figures are known. */
struct gs_memory gs_memory_of(int device, uint64_t free, uint64_t total);

/* For the device of this thread's context. False if there is none, or it is dead. */
bool gs_memory_by_driver(struct gs_memory *memory);

/* The same for gpushim's own judgements, with `free` as gs_device_available gives it. */
bool gs_memory_now(struct gs_memory *memory);

/* The card's own figures can be had only for that device. For another, `total` and `free` are 0. */
struct gs_memory gs_memory_on(int device);

/* What a new allocation could get: the room, and what the driver's own pools have idle. */
uint64_t gs_obtainable(const struct gs_memory *memory);

#endif
