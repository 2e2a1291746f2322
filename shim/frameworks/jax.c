/* JAX, whose pool is a share of the card's total, whatever is free. It grows from release 0.12. */
#include "frameworks/known.h"

/* What the pool holds already counts as room, so that the total does not move once it is taken. */
uint64_t gs_reserve_for_share(const struct gs_memory *memory, uint64_t thousandths)
{
    uint64_t wanted = gs_full_reserve(memory);
    uint64_t largest_pool = gs_sub_saturating(gs_room(memory) + memory->used, wanted);
    return gs_min(wanted, gs_sub_saturating(gs_budget(memory), largest_pool * 1000 / thousandths));
}

/* Releases from before the CUDA plugin may take nine tenths. */
static uint64_t reserve(const struct gs_memory *memory)
{
    uint64_t chosen = gs_max(gs_thousandths_in("XLA_CLIENT_MEM_FRACTION"),
                             gs_thousandths_in("XLA_PYTHON_CLIENT_MEM_FRACTION"));
    uint64_t usual = gs_is_loaded(&gs_jax, GS_ONLY_IN_NEWER_RELEASES) ? 750 : 900;
    return gs_reserve_for_share(memory, chosen ? chosen : usual);
}

const struct gs_framework gs_jax = {.pool.reserve = reserve};
