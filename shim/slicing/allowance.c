/*
 * A size that the user has set is a threshold. `auto` acts only on a workspace that cannot be had,
 * and what can be had depends on where the caller takes it from:
 *
 *   a framework with a cache   the room, or that cache
 *   a framework with a pool    that pool
 *   anyone else                the room, or a block that it holds already
 *
 * Each figure errs upward, so that a job that would have run is left alone. Slices aim at half of
 * it, because the job has more to allocate. A work area that cuFFT allocates does not come here:
 * its plan is split once it has failed.
 */
#include "slicing/allowance.h"

#include "frameworks/frameworks.h"
#include "memory/memory.h"
#include "vendor/driver.h"

struct gs_workspace gs_workspace_here(enum gs_workspace_use use)
{
    struct gs_workspace workspace = {.use = use};
    if (!gs_current_device(&workspace.device))
        workspace.device = 0;
    return workspace;
}

/* A thread with no context will be given device 0 by the runtime. */
static bool find_memory(struct gs_memory *memory)
{
    if (gs_memory_now(memory))
        return true;
    uint64_t total = gs_current_context() ? 0 : gs_device_total(0);
    if (total)
        *memory = gs_memory_of(0, total, total);
    return total != 0;
}

static uint64_t largest_block(int device, unsigned routes)
{
    return gs_blocks_tally((struct gs_block_filter){device, .routes = routes}).largest;
}

static struct gs_allowance half_of(uint64_t supply)
{
    return (struct gs_allowance){supply, .aim = supply / 2};
}

/*
 * `framework` may be NULL, for any that is loaded. Where Python cannot say, all that the process
 * holds may be cache but for this call's data, unless a refusal has just had the cache emptied.
 */
static struct gs_allowance from_cache(const struct gs_framework *framework,
                                      const struct gs_workspace *workspace,
                                      const struct gs_memory *memory)
{
    uint64_t room = gs_obtainable(memory),
             supply = gs_cache_supply(framework, memory->device, room);
    struct gs_allowance allowance = half_of(supply == GS_UNLIMITED ? room : supply);
    if (supply == GS_UNLIMITED && !gs_engine_search_is_short())
        allowance.most = gs_room(memory) + gs_sub_saturating(memory->used, workspace->input);
    if (framework && allowance.most < framework->cache.least_segment)
        allowance.aim = gs_min(allowance.aim, framework->cache.small_request);
    return allowance;
}

/* The input and the output are in the pool already. Most pools can grow into the room. */
static struct gs_allowance from_pool(const struct gs_framework_pool *pool,
                                     const struct gs_workspace *workspace,
                                     const struct gs_memory *memory)
{
    uint64_t data = gs_add_saturating(workspace->input, workspace->output);
    uint64_t region = largest_block(memory->device, GS_ROUTES_OF_REGIONS);
    struct gs_allowance allowance =
        half_of(gs_max(gs_sub_saturating(memory->used, data), gs_obtainable(memory)));
    bool was_taken_at_once = region >= data && region > gs_budget(memory) / 2;
    if (was_taken_at_once)
        allowance.aim = (region - data) / 2;
    if (was_taken_at_once && !gs_settings()->spill && !pool->can_grow())
        allowance.most = region - data;
    uint64_t cap = pool->largest_fft_area ? pool->largest_fft_area() : GS_UNLIMITED;
    return (struct gs_allowance){gs_min(allowance.most, cap), .aim = gs_min(allowance.aim, cap)};
}

static struct gs_allowance what_can_be_had(const struct gs_framework *framework,
                                           const struct gs_workspace *workspace, uint64_t whole)
{
    struct gs_memory memory;
    if (whole <= GS_PAGE_BYTES || !find_memory(&memory))
        return GS_LEAVE_WHOLE;
    if (gs_has_pool(framework))
        return from_pool(&framework->pool, workspace, &memory);
    uint64_t room = gs_obtainable(&memory);
    if (whole <= room)
        return half_of(room);
    if (!framework &&
        (largest_block(memory.device, GS_ROUTES_OF_REGIONS | GS_ROUTE_BIT(GS_ROUTE_POOL)) >=
             gs_add_saturating(whole, workspace->input) ||
         gs_told_area_may_be_held(workspace, whole)))
        return GS_LEAVE_WHOLE;
    /* A library beside a framework may take its workspace from that one's cache. */
    return framework || gs_any_cache_is_loaded() ? from_cache(framework, workspace, &memory)
                                                 : half_of(room);
}

/* Whether the caller will find a convolution's method that fits with no help. */
static bool manages_by_itself(const struct gs_framework *framework, enum gs_workspace_use use)
{
    if (framework && framework->tries_methods_in_turn)
        return use == GS_FOR_BACKEND_CONVOLUTION && !gs_engine_search_is_short();
    return gs_has_pool(framework) && use != GS_FOR_FFT;
}

static struct gs_allowance under_auto(const struct gs_workspace *workspace, uint64_t whole)
{
    if (whole <= GS_PAGE_BYTES && !gs_told_any_slices(workspace->use))
        return GS_LEAVE_WHOLE;
    const struct gs_framework *framework = gs_presumed_framework();
    if (manages_by_itself(framework, workspace->use))
        return GS_LEAVE_WHOLE;
    uint64_t relied_on = gs_size_relied_on(workspace);
    if (relied_on != GS_UNLIMITED)
        return gs_threshold_of(relied_on);

    struct gs_allowance allowance = what_can_be_had(framework, workspace, whole);
    if (whole <= allowance.most || !gs_caller_may_keep_sizes(workspace->use))
        return allowance;
    /* A larger batch is never told less than a smaller one was. */
    uint64_t told = gs_told_slices(workspace).bytes;
    allowance.aim = told != GS_UNLIMITED ? told : allowance.aim;
    allowance.aim = gs_max(allowance.aim, gs_told_for_smaller_batch(workspace, allowance.most));
    return allowance.aim < whole ? allowance : GS_LEAVE_WHOLE;
}

struct gs_allowance gs_allowance_for(const struct gs_workspace *workspace, uint64_t whole)
{
    uint64_t setting = gs_workspace_setting(workspace->use);
    if (setting == GS_AUTO)
        return under_auto(workspace, whole);
    if (setting == GS_UNLIMITED)
        return GS_LEAVE_WHOLE;
    return gs_threshold_of(gs_min(setting, gs_size_relied_on(workspace)));
}

uint64_t gs_size_relied_on(const struct gs_workspace *workspace)
{
    struct gs_told told = gs_told_slices(workspace);
    bool binds = workspace->batch <= told.batch && gs_caller_may_keep_sizes(workspace->use);
    return binds ? told.bytes : GS_UNLIMITED;
}

bool gs_workspace_may_be_cut(enum gs_workspace_use use, uint64_t bytes)
{
    uint64_t setting = gs_workspace_setting(use);
    struct gs_memory memory;
    if (setting != GS_AUTO)
        return bytes > setting;
    return gs_told_any_slices(use) ||
           (bytes > GS_PAGE_BYTES && !manages_by_itself(gs_presumed_framework(), use) &&
            find_memory(&memory) && bytes > gs_room(&memory));
}

bool gs_caller_may_keep_sizes(enum gs_workspace_use use)
{
    return gs_workspace_setting(use) != GS_AUTO || !gs_calling_framework();
}

uint64_t gs_size_of_slices(enum gs_workspace_use use, struct gs_allowance allowance,
                           uint64_t needed)
{
    return gs_caller_may_keep_sizes(use) ? gs_max(allowance.aim, needed) : needed;
}

void gs_note_whole_size(const struct gs_workspace *workspace, uint64_t bytes)
{
    gs_note_workspace_size(bytes);
    if (bytes > GS_PAGE_BYTES && gs_workspace_setting(workspace->use) == GS_AUTO)
        gs_remember_whole_size(workspace, bytes);
}
