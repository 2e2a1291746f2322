/*
 * A block is paid for in one of two ways. `charge_block` reserves its size, and the table then
 * charges it. `charge_pool` reserves only the growth that it expects of a driver's pool, and then
 * charges what the driver reports. Either way the driver may give more than was reserved; if the
 * limit refuses that, the block is freed again ("undone") and the request is refused.
 *
 * Before a refusal by the limit stands, gs_allocate has the driver's pools give up their unused
 * memory and tries again, and then once more after waiting for frees that are still pending.
 */
#include "memory/allocation.h"

#include "base/captures.h"
#include "memory/account.h"
#include "memory/pending.h"
#include "memory/pools.h"
#include "memory/post.h"
#include "memory/spill_frees.h"
#include "vendor/driver.h"

#include <errno.h>

/* No card holds this much, so without a limit it is left to the driver to refuse. */
#define ABSURD_SIZE (UINT64_C(1) << 50)

/* What the card gives for a block, but for a small one that shares its page. */
#define OWN_CHARGE(block)                                                                          \
    (!gs_routes[(block)->route].is_paged || (block)->bytes >= ABSURD_SIZE ? (block)->bytes         \
     : GS_SHARES_PAGE(block)                                                                       \
         ? 0                                                                                       \
         : ((block)->bytes + GS_PAGE_BYTES - 1) / GS_PAGE_BYTES * GS_PAGE_BYTES)

/* What is done before each new try of a request that the limit has refused. */
enum effort {
    AT_FIRST,
    AFTER_TRIM,
    AFTER_WAIT_AND_TRIM
};

static int refuse(struct gs_allocation *allocation)
{
    allocation->refused_by = GS_REFUSED_BY_LIMIT;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* Takes back a block that the driver has given and the program must not have. */
static void undo(struct gs_allocation *allocation)
{
    allocation->was_undone = true;
    if (allocation->block.handle)
        gs_block_free(&allocation->block, allocation->block.pool ? allocation->stream : NULL);
}

/* What a request holds while the driver has its call. */
struct reservation {
    const struct gs_block *block;
    uint64_t bytes;
};

static void abandon_reservation(void *argument)
{
    const struct reservation *reservation = argument;
    if (reservation->block->pool)
        gs_pool_cancel_growth(reservation->block->pool, reservation->bytes);
    else if (reservation->bytes)
        gs_account_settle(reservation->block->device, reservation->bytes, 0);
}

/* For a block that the table would not take. Without its entry it would stay charged for ever. */
static int undo_unentered(struct gs_allocation *allocation)
{
    allocation->lacked_host_memory = errno != EDQUOT;
    undo(allocation);
    return allocation->lacked_host_memory ? CUDA_ERROR_OUT_OF_MEMORY : refuse(allocation);
}

/* What lies within the job's own promise is its to take. A small block may need a new page. */
static int allocate_if_unpromised(struct gs_allocation *allocation)
{
    const struct gs_block *block = &allocation->block;
    uint64_t growth = block->pool ? gs_sub_saturating(block->bytes, gs_pools_unused(block->device))
                      : GS_SHARES_PAGE(block) ? GS_PAGE_BYTES
                                              : block->charged;
    size_t free = 0, total = 0;
    int current;
    struct gs_promises promises = gs_promises_on(block->device);
    bool is_promised =
        promises.to_others && growth &&
        gs_add_saturating(promises.held_by_own_job, growth) >
            gs_own_post->cards[block->device].promised &&
        gs_current_device(&current) && current == block->device &&
        gs_card_memory(&free, &total) == CUDA_SUCCESS &&
        gs_add_saturating(growth, promises.to_others) > gs_device_available(current, free);
    return is_promised ? CUDA_ERROR_OUT_OF_MEMORY : allocation->call_driver(allocation);
}

/*
 * To a later job, the card is full when only promised memory is left. Two such jobs take turns, so
 * that they do not both count on the same rest. Managed memory gives way by itself.
 */
static __attribute__((noinline, cold)) int call_beside_promises(struct gs_allocation *allocation)
{
    const struct gs_block *block = &allocation->block;
    if (allocation->looks_wrong || allocation->is_managed ||
        (block->pool && gs_pools_unused(block->device) >= block->bytes))
        return allocation->call_driver(allocation);
    DIR *turn = gs_board_take_turn();
    int status = GS_GUARDED(gs_board_end_turn, turn, allocate_if_unpromised(allocation));
    gs_board_end_turn(turn);
    return status;
}

#define CALL_DRIVER(allocation)                                                                    \
    (gs_is_bound_by_promises[(allocation)->block.device] ? call_beside_promises(allocation)        \
                                                         : (allocation)->call_driver(allocation))

/* For a block that has a charge of its own, whose size may be known only after the call. */
static int charge_block(struct gs_allocation *allocation)
{
    struct gs_block *block = &allocation->block;
    bool asks_first = allocation->looks_wrong ||
                      (block->bytes >= ABSURD_SIZE && !gs_account_is_limited(block->device));
    uint64_t asked = block->bytes;
    block->charged = OWN_CHARGE(block);
    struct reservation reserved = {block, asks_first ? 0 : block->charged};
    if (!gs_account_is_open[block->device])
        gs_account_open(block->device);
    if (reserved.bytes && !gs_account_reserve(block->device, reserved.bytes, 0))
        return refuse(allocation);

    int status = GS_GUARDED(abandon_reservation, &reserved, CALL_DRIVER(allocation));
    if (status == CUDA_SUCCESS && block->handle) {
        if (block->bytes != asked)
            block->charged = OWN_CHARGE(block);
        if (gs_blocks_add(block, reserved.bytes))
            return status;
        status = undo_unentered(allocation);
    }
    if (reserved.bytes)
        gs_account_settle(block->device, reserved.bytes, 0);
    return status;
}

/* Near the limit the pool must not grow, as it would if its unused part were another stream's. */
static bool cache_may_be_busy(const struct gs_allocation *allocation)
{
    int device = allocation->block.device;
    struct gs_usage usage = gs_account_last_usage(device);
    return allocation->stream &&
           gs_add_saturating(usage.own + usage.others, allocation->block.bytes) >
               gs_account_limit(device) &&
           gs_pending_on_other_streams(device, allocation->stream);
}

static bool is_far_over_limit(int device)
{
    struct gs_usage usage = gs_account_usage(device);
    return gs_sub_saturating(usage.own + usage.others, gs_account_limit(device)) >= GS_POOL_STEP;
}

/*
 * For a block that its pool is charged for. The pool's unused part may be in pieces, and then it
 * grows by more than was reserved. If that takes it far past the limit, the request is undone.
 */
static int charge_pool(struct gs_allocation *allocation, enum effort effort)
{
    const struct gs_block *block = &allocation->block;
    bool doubts_cache = effort != AFTER_WAIT_AND_TRIM && cache_may_be_busy(allocation);
    struct gs_pool_state before = gs_pool_refresh(block->pool);
    uint64_t unused =
        doubts_cache ? 0
                     : gs_sub_saturating(before.reserved, before.used + allocation->pool_in_use);
    uint64_t growth = gs_sub_saturating(block->bytes, unused);
    if (!gs_account_reserve(block->device, growth, gs_sub_saturating(unused, block->bytes)))
        return refuse(allocation);

    gs_pool_expect_growth(block->pool, growth);
    struct reservation reserved = {block, growth};
    int status = GS_GUARDED(abandon_reservation, &reserved, CALL_DRIVER(allocation));
    struct gs_pool_state after = gs_pool_end_growth(block->pool, growth);
    if (status != CUDA_SUCCESS || after.reserved <= before.reserved + growth ||
        !is_far_over_limit(block->device))
        return status;
    undo(allocation);
    gs_pools_trim(block->device, 0, true);
    return refuse(allocation);
}

/* With no limit there is nothing to reserve, and the pool's charge only follows the driver. */
static int allocate_from_pool(struct gs_allocation *allocation, enum effort effort)
{
    struct gs_block *block = &allocation->block;
    int status;
    if (gs_account_is_limited(block->device)) {
        status = GS_IN_TURN(block->pool, charge_pool(allocation, effort));
    } else {
        status = CALL_DRIVER(allocation);
        gs_pool_refresh(block->pool);
    }
    return status == CUDA_SUCCESS && block->handle && !gs_blocks_add(block, 0)
               ? undo_unentered(allocation)
               : status;
}

int gs_allocate(struct gs_allocation *allocation)
{
    struct gs_block *block = &allocation->block;
    if (gs_routes[block->route].ends_with_context) {
        GS_ASK_DRIVER(cuCtxGetCurrent, &block->context);
        allocation->has_device = gs_current_device(&block->device);
    }
    int status;
    enum effort effort = AT_FIRST;
    do {
        allocation->refused_by = GS_REFUSED_BY_NONE;
        allocation->lacked_host_memory = false;
        block->handle = 0;
        status = !allocation->has_device ? allocation->call_driver(allocation)
                 : block->pool           ? allocate_from_pool(allocation, effort)
                                         : charge_block(allocation);
    } while (allocation->refused_by && ++effort <= AFTER_WAIT_AND_TRIM &&
             gs_pools_trim(block->device, block->bytes, effort == AFTER_WAIT_AND_TRIM));

    if (status != CUDA_ERROR_OUT_OF_MEMORY || allocation->lacked_host_memory)
        return status;
    if (allocation->find_other_error)
        status = allocation->find_other_error(allocation);
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        allocation->refused_by = GS_REFUSED_BY_NONE;
    else if (!allocation->refused_by)
        allocation->refused_by = GS_REFUSED_BY_DEVICE;
    return status;
}

int gs_call_cuMemAlloc(struct gs_allocation *allocation)
{
    CUdeviceptr *pointer = allocation->arguments;
    int status = gs_real_cuMemAlloc_v2(GS_DRIVER, pointer, allocation->block.bytes);
    allocation->block.handle = status == CUDA_SUCCESS && pointer ? *pointer : 0;
    return status;
}

/* A capture may forbid the call. Asking for an impossible size finds that out, and takes nothing.
 */
int gs_find_capture_error(struct gs_allocation *allocation)
{
    bool is_forbidden = allocation->refused_by == GS_REFUSED_BY_LIMIT && gs_any_capture_is_open() &&
                        gs_real_cuMemAlloc_v2(GS_DRIVER, allocation->arguments, ABSURD_SIZE) ==
                            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    return is_forbidden ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_ERROR_OUT_OF_MEMORY;
}

void gs_own_free(struct gs_block *own)
{
    struct gs_block *block =
        own->serial ? gs_blocks_take(GS_ADDRESSES, own->handle, own->serial) : NULL;
    *own = (struct gs_block){0};
    if (!block)
        return;
    /* Without its context the address alone names the memory, which nobody else would ever free. */
    struct gs_context_visit visit;
    bool has_entered = gs_context_enter(&visit, block->context) == CUDA_SUCCESS;
    bool is_freed = (has_entered || !gs_any_capture_is_open()) &&
                    GS_GUARDED(gs_blocks_put_back, block,
                               block->spilled ? gs_free_spilled(block, NULL)
                                              : gs_block_free(block, NULL)) == CUDA_SUCCESS;
    if (has_entered)
        gs_context_leave(&visit);
    gs_blocks_settle(block, is_freed, NULL);
}
