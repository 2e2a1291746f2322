#include "frameworks/margins.h"

/* Every TensorFlow keeps only 225 MiB if it is told that under 2 GiB is free. */
static uint64_t unless_told_little(const struct gs_memory *memory, uint64_t reserve)
{
    return gs_sub_saturating(gs_room(memory), reserve) < 2 * GS_GIB
               ? gs_sub_saturating(gs_full_reserve(memory), 225 * GS_MIB)
               : reserve;
}

/* It keeps the larger of 300 MiB and a twentieth of what it is told. */
uint64_t gs_reserve_for_old_tensorflow(const struct gs_memory *memory)
{
    uint64_t wanted = gs_full_reserve(memory);
    return unless_told_little(memory,
                              gs_min(gs_sub_saturating(wanted, 300 * GS_MIB),
                                     gs_sub_saturating(wanted, gs_room(memory) / 20) * 20 / 19));
}

uint64_t gs_reserve_for_tensorflow(const struct gs_memory *memory, int capability)
{
    uint64_t margin = capability < 70   ? 500
                      : capability < 80 ? 1050
                      : capability < 90 ? 1536
                                        : 1800;
    return unless_told_little(memory, gs_sub_saturating(gs_full_reserve(memory), margin * GS_MIB));
}

/* What the pool holds already counts as room, so that the total does not move once it is taken. */
uint64_t gs_reserve_for_share(const struct gs_memory *memory, uint64_t share)
{
    uint64_t wanted = gs_full_reserve(memory);
    uint64_t largest_pool = gs_sub_saturating(gs_room(memory) + memory->used, wanted);
    return gs_min(wanted, gs_sub_saturating(gs_budget(memory), largest_pool * 1000 / share));
}
