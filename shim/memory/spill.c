/* Making a spilled block: how much of it goes to the host, and in which form. */
#include "memory/spill.h"

#include "base/lock.h"
#include "base/proc.h"
#include "memory/account.h"
#include "memory/host_chunks.h"
#include "memory/memory.h"
#include "memory/ranges.h"
#include "memory/spill_frees.h"
#include "settings/settings.h"
#include "vendor/driver.h"

atomic_bool gs_has_spilled_in_stream_order;

uint64_t gs_reserve_beside_spill(const struct gs_memory *memory)
{
    return gs_settings()->reserve == GS_AUTO ? gs_min(gs_budget(memory) / 8, GS_LAZY_LIBRARIES_WANT)
                                             : gs_settings()->reserve;
}

static int pin(struct gs_block *block)
{
    CUdeviceptr pointer = 0;
    int status = gs_real_cuMemHostAlloc(GS_DRIVER, &block->host, block->bytes,
                                        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != CUDA_SUCCESS)
        return status;
    status = gs_real_cuMemHostGetDevicePointer_v2(GS_DRIVER, &pointer, block->host, 0);
    block->handle = pointer;
    if (status != CUDA_SUCCESS)
        gs_real_cuMemFreeHost(GS_DRIVER, block->host);
    return status;
}

static int call_driver(struct gs_block *block, int handle_types)
{
    if (block->route == GS_ROUTE_SPILLED)
        return pin(block);
    if (block->route == GS_ROUTE_RANGE)
        return !block->charged || gs_seams_work(block->device, gs_range_granule(block->device))
                   ? gs_range_make(&block->handle, block->device, block->charged, block->spilled)
                   : CUDA_ERROR_NOT_SUPPORTED;
    unsigned long long handle = 0;
    int status = gs_create_host_chunk(&handle, block->bytes, block->device, handle_types);
    block->handle = handle;
    return status;
}

static void give_back_reservations(void *argument)
{
    const struct gs_block *block = argument;
    gs_account_refund_spill(block->device, block->spilled);
    if (block->charged)
        gs_account_settle(block->device, block->charged, 0);
}

/* Takes `on_card` of the card's memory and `on_host` of the host's. Returns NULL, or why not. */
static const char *take(struct gs_allocation *allocation, enum gs_route route, uint64_t on_card,
                        uint64_t on_host, uint64_t most_spilled)
{
    struct gs_block block = {.bytes = allocation->block.bytes,
                             .spilled = on_host,
                             .context = route == GS_ROUTE_PHYSICAL ? NULL : gs_current_context(),
                             .route = route,
                             .device = allocation->block.device};
    /* Pinned memory cannot be swapped out, so taking too much would get some process killed. */
    if (on_host > gs_host_memory_available())
        return "the host has too little memory available to spill it";
    if (!gs_account_reserve_spill(block.device, on_host, most_spilled))
        return "spilling it would pass the bound that `spill` sets";
    block.charged = on_card && gs_account_reserve(block.device, on_card, 0) ? on_card : 0;
    bool is_made = block.charged == on_card &&
                   GS_GUARDED(give_back_reservations, &block,
                              call_driver(&block, allocation->handle_types)) == CUDA_SUCCESS;
    if (is_made && gs_blocks_add(&block, on_card)) {
        gs_account_confirm_spill();
        allocation->block = block;
        return NULL;
    }
    if (is_made)
        gs_block_free(&block, NULL);
    give_back_reservations(&block);
    return "the driver gave no host memory to spill it to";
}

/* The reserve is given up as far as the bound, or the host's memory, makes that necessary. */
static bool take_range(struct gs_allocation *allocation, uint64_t most_spilled)
{
    struct gs_memory memory;
    uint64_t granule = gs_range_granule(allocation->block.device);
    if (!granule || !gs_memory_now(&memory))
        return false;
    uint64_t bytes = gs_round_up(allocation->block.bytes, granule);
    uint64_t room = gs_room(&memory) / granule * granule;
    uint64_t beside_reserve =
        gs_sub_saturating(gs_room(&memory), gs_reserve_beside_spill(&memory)) / granule * granule;
    uint64_t may_spill =
        gs_min(gs_sub_saturating(most_spilled, gs_account_spilled()), gs_host_memory_available()) /
        granule * granule;
    uint64_t on_card = gs_max(gs_min(beside_reserve, gs_sub_saturating(bytes, granule)),
                              gs_sub_saturating(bytes, may_spill));
    return on_card && on_card <= room && on_card < bytes &&
           !take(allocation, GS_ROUTE_RANGE, on_card, bytes - on_card, most_spilled);
}

/* What a pool has idle is of no use to a request that it has refused, so the range may have it. */
static void trim_pools_for(const struct gs_block *block)
{
    if (block->bytes >= GS_POOL_STEP && gs_pools_unused(block->device) >= GS_POOL_STEP)
        gs_pools_trim(block->device, 0, false);
}

static const char *spill_linear(struct gs_allocation *allocation, uint64_t most_spilled)
{
    uint64_t bytes = allocation->block.bytes;
    bool is_near_bound = gs_add_saturating(gs_account_spilled(), bytes) > most_spilled;
    gs_finish_late_frees(is_near_bound ? GS_WAIT_FOR_STREAMS_MS : 0);
    trim_pools_for(&allocation->block);
    if (take_range(allocation, most_spilled))
        return NULL;
    /* Releasing pinned memory waits for the whole context, as a stream-ordered free should not. */
    uint64_t granule = allocation->stream ? gs_range_granule(allocation->block.device) : 0;
    if (granule && bytes >= granule &&
        !take(allocation, GS_ROUTE_RANGE, 0, gs_round_up(bytes, granule), most_spilled))
        return NULL;
    return take(allocation, GS_ROUTE_SPILLED, 0, bytes, most_spilled);
}

static bool card_has_plenty(const struct gs_block *block)
{
    struct gs_memory memory;
    return gs_memory_now(&memory) &&
           gs_room(&memory) >= gs_add_saturating(block->bytes, 2 * GS_POOL_STEP);
}

/* Another thread may have a capture open, which none of these calls must spoil. */
const char *gs_allocate_spilled(struct gs_allocation *allocation, uint64_t most_spilled)
{
    const struct gs_block *block = &allocation->block;
    struct gs_context_visit visit;
    if (gs_device_is_integrated(block->device))
        return "an integrated GPU's memory is the host's, so there is nowhere else to spill it to";
    if (gs_context_enter(&visit, allocation->stream ? gs_stream_context(allocation->stream)
                                                    : gs_current_context()) != CUDA_SUCCESS)
        return "the context of its stream cannot be entered";
    const char *obstacle;
    if (block->route == GS_ROUTE_PHYSICAL)
        obstacle = take(allocation, GS_ROUTE_PHYSICAL, 0, block->bytes, most_spilled);
    else if (allocation->stream && !allocation->spares_reserve && !allocation->prefers_host &&
             card_has_plenty(block))
        obstacle = "the card has room, so it was refused by its pool's own maximum";
    else
        obstacle = spill_linear(allocation, most_spilled);
    gs_context_leave(&visit);
    if (!obstacle && allocation->stream)
        gs_has_spilled_in_stream_order = true;
    return obstacle;
}
