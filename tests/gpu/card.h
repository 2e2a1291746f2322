/* What the programs for a real card share, beside what all clients do. */
#ifndef GPU_CARD_H
#define GPU_CARD_H

#include "client.h"

size_t card_free(void);

struct ballast {
    size_t count;
    CUdeviceptr blocks[4096];
};

/* Takes all of the card but about `bytes`. Not all that is free need be had in one piece. */
struct ballast card_leave_only(size_t bytes);
void card_give_back(const struct ballast *ballast);

/* Warms up, and then prints the median time of `runs` more. With none it only does the work. */
void card_time(void (*work)(void *), void *context, long runs);

#endif
