/* Sizes, and arithmetic on them that saturates at 0 and at GS_UNLIMITED. */
#ifndef GS_BASE_NUMBERS_H
#define GS_BASE_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GS_KIB (UINT64_C(1) << 10)
#define GS_MIB (UINT64_C(1) << 20)
#define GS_GIB (UINT64_C(1) << 30)
#define GS_UNLIMITED UINT64_MAX
#define GS_MAX_DEVICES 64

#define GS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t gs_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t gs_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t gs_sub_saturating(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t gs_add_saturating(uint64_t a, uint64_t b)
{
    return a + b < a ? GS_UNLIMITED : a + b;
}

static inline uint64_t gs_mul_saturating(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? GS_UNLIMITED : product;
}

static inline uint64_t gs_round_up(uint64_t value, uint64_t step)
{
    return gs_mul_saturating(value / step + (value % step != 0), step);
}

#endif
