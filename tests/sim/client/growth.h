/* How a work area grows with the batch. */
#ifndef GPUSIM_CLIENT_GROWTH_H
#define GPUSIM_CLIENT_GROWTH_H

#include <stddef.h>
#include <stdint.h>

size_t client_next_power_of_two(int64_t n);

/* The items that a batch is charged for, under the switch `name`. */
size_t client_items_charged(const char *name, int64_t batch);

#endif
