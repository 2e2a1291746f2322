#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

#include <stdatomic.h>

#define BENCH_CARD_BYTES (16ULL << 30)

extern atomic_int bench_context_count;

#endif
