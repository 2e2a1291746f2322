/*
 * One range of addresses with a chunk of a card's memory at its start and a chunk of the host's
 * after it. They meet at its seam. A context of the device must be current.
 */
#ifndef GS_MEMORY_RANGES_H
#define GS_MEMORY_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* What both sizes must be a multiple of, or 0 if the driver cannot make a range. */
uint64_t gs_range_granule(int device);

/* Whether this driver has been seen to copy, fill and read across a seam. It tries only once. */
bool gs_seams_work(int device, uint64_t granule);

/* `on_card` may be 0. */
int gs_range_make(uint64_t *address, int device, uint64_t on_card, uint64_t on_host);

/* It needs no context, and does not wait for the work that uses the range. */
int gs_range_release(uint64_t address, uint64_t on_card, uint64_t on_host);

#endif
