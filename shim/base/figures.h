/* The arithmetic of the figures that a program is told. It makes no CUDA call. */
#ifndef GS_BASE_FIGURES_H
#define GS_BASE_FIGURES_H

#include "base/numbers.h"

/* The driver hands out device memory in pages of this size. */
#define GS_PAGE_BYTES (2 * GS_MIB)

/* What the libraries want where they load their code lazily. No card has confirmed it. */
#define GS_LAZY_LIBRARIES_WANT (256 * GS_MIB)

struct gs_memory {
    int device;
    uint64_t total; /* the card's real size */
    uint64_t free;  /* less what was promised to earlier jobs */
    uint64_t limit; /* or GS_UNLIMITED */
    uint64_t used;  /* by this process */
    uint64_t reserve;
    uint64_t others; /* used by the rest of its group */
};

static inline uint64_t gs_budget(const struct gs_memory *memory)
{
    return gs_min(memory->total, memory->limit);
}

static inline uint64_t gs_group_used(const struct gs_memory *memory)
{
    return gs_add_saturating(memory->used, memory->others);
}

/* Only whole pages of the limit count, since a request is rounded up to them. */
static inline uint64_t gs_room(const struct gs_memory *memory)
{
    uint64_t under_limit = gs_sub_saturating(memory->limit, gs_group_used(memory));
    return gs_min(memory->free, under_limit / GS_PAGE_BYTES * GS_PAGE_BYTES);
}

/* Above 0 while there is any room, because Kaldi asserts that. */
static inline uint64_t gs_told_free(const struct gs_memory *memory)
{
    return gs_room(memory) - gs_min(memory->reserve, gs_room(memory) / 2);
}

/* PyTorch's async allocator asserts that what it holds, plus what is free, is within the total. */
static inline uint64_t gs_told_total(const struct gs_memory *memory)
{
    uint64_t budget = gs_budget(memory);
    return gs_min(budget, gs_max(gs_sub_saturating(budget, memory->reserve),
                                 gs_group_used(memory) + gs_told_free(memory)));
}

/* What a context, or the driver on an idle card, may take unseen. */
static inline uint64_t gs_overhead(uint64_t total)
{
    return gs_min(total / 16, GS_GIB);
}

/*
 * If so, a library's vague status counts as a lack of memory. Its code is loaded outside the limit,
 * so only the card's own figures matter.
 */
static inline bool gs_is_nearly_full(const struct gs_memory *memory)
{
    return memory->free < gs_min(memory->total / 8, GS_GIB);
}

#endif
