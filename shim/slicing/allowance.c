/*
 * A size that the user has set is a threshold. `auto` acts only on a workspace that cannot be had,
 * and what can be had depends on where the caller takes it from:
 *
 *   PyTorch, CuPy     the room, or the framework's cache
 *   TensorFlow, JAX   their pool
 *   anyone else       the room, or a block that it holds already
 *
 * Each figure errs upward, so that a job that would have run is left alone. Slices aim at half of
 * it, because the job has more to allocate. A work area that cuFFT allocates does not come here:
 * its plan is split once it has failed.
 */
#include "slicing/allowance.h"

#include "base/caller.h"
#include "frameworks/engine_search.h"
#include "frameworks/interpreter.h"
#include "frameworks/python.h"
#include "memory/caches.h"
#include "memory/memory.h"
#include "memory/physical.h"
#include "vendor/driver.h"

#include <stdlib.h>

/* PyTorch takes a segment of the first size for any request above the second and under 10 MiB. */
#define PYTORCH_SHARED_SEGMENT (20 * GS_MIB)
#define PYTORCH_SMALL_REQUEST GS_MIB

#define TENSORFLOW_FFT_CAP (4 * GS_GIB)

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

/* What a new allocation could get: the room, and what the driver's own pools have idle. */
static uint64_t room_of(const struct gs_memory *memory)
{
    return gs_add_saturating(gs_room(memory), gs_caches_unused(memory->device));
}

static uint64_t largest_block(int device)
{
    return gs_max(gs_ledger_largest(device, 0), gs_physical_largest(device));
}

static struct gs_allowance half_of(uint64_t supply)
{
    return (struct gs_allowance){supply, .aim = supply / 2};
}

static bool ask_caches(void *query)
{
    return gs_python_ask_caches(query);
}

/* Where Python cannot say, all that the process holds may be cache, but for this call's data. */
static struct gs_allowance from_caches(unsigned frameworks, const struct gs_workspace *workspace,
                                       const struct gs_memory *memory)
{
    struct gs_cache_query query = {frameworks, memory->device, .room = room_of(memory)};
    if (gs_run_in_python(ask_caches, &query, sizeof query))
        return half_of(query.supply);
    if (gs_search_state != GS_SEARCH_HAS_MEMORY)
        return half_of(query.room); /* PyTorch has just emptied its cache */
    return (struct gs_allowance){
        gs_room(memory) + gs_sub_saturating(memory->used, workspace->input), .aim = query.room / 2};
}

static struct gs_allowance from_pytorch(const struct gs_workspace *workspace,
                                        const struct gs_memory *memory)
{
    struct gs_allowance allowance = from_caches(GS_PYTORCH, workspace, memory);
    if (allowance.most < PYTORCH_SHARED_SEGMENT)
        allowance.aim = gs_min(allowance.aim, PYTORCH_SMALL_REQUEST);
    return allowance;
}

static uint64_t tensorflow_fft_cap(void)
{
    const char *text = getenv("TF_CUFFT_WORKSPACE_LIMIT_IN_MB");
    char *end = NULL;
    long long mebibytes = text && *text ? strtoll(text, &end, 10) : -1;
    return mebibytes >= 0 && !*end ? gs_mul_saturating((uint64_t)mebibytes, GS_MIB)
                                   : TENSORFLOW_FFT_CAP;
}

/*
 * The input and the output are in the pool already. A pool can grow into the room, unless it is
 * TensorFlow's and was taken at once; JAX's grows from release 0.12.
 */
static struct gs_allowance from_pool(enum gs_framework framework,
                                     const struct gs_workspace *workspace,
                                     const struct gs_memory *memory)
{
    uint64_t data = gs_add_saturating(workspace->input, workspace->output);
    uint64_t region = largest_block(memory->device);
    bool was_taken_at_once = region >= data && region > gs_budget(memory) / 2;
    struct gs_allowance allowance =
        half_of(gs_max(gs_sub_saturating(memory->used, data), room_of(memory)));
    if (was_taken_at_once)
        allowance.aim = (region - data) / 2;
    if (framework != GS_TENSORFLOW)
        return allowance;
    uint64_t cap = tensorflow_fft_cap();
    return (struct gs_allowance){gs_min(was_taken_at_once ? region - data : allowance.most, cap),
                                 .aim = gs_min(allowance.aim, cap)};
}

/* A library beside PyTorch or CuPy may take its workspace from them. */
static struct gs_allowance from_program(const struct gs_workspace *workspace, uint64_t whole,
                                        const struct gs_memory *memory)
{
    if (largest_block(memory->device) >= gs_add_saturating(whole, workspace->input) ||
        gs_told_area_may_be_held(workspace, whole))
        return GS_LEAVE_WHOLE;
    unsigned caching = gs_loaded_frameworks() & (GS_PYTORCH | GS_CUPY);
    return caching ? from_caches(caching, workspace, memory) : half_of(room_of(memory));
}

static struct gs_allowance what_can_be_had(enum gs_framework framework,
                                           const struct gs_workspace *workspace, uint64_t whole)
{
    struct gs_memory memory;
    if (whole <= GS_PAGE_BYTES || !find_memory(&memory))
        return GS_LEAVE_WHOLE;
    if (framework == GS_TENSORFLOW || framework == GS_JAX)
        return from_pool(framework, workspace, &memory);
    if (whole <= room_of(&memory))
        return half_of(room_of(&memory));
    if (framework == GS_PYTORCH)
        return from_pytorch(workspace, &memory);
    return framework == GS_CUPY ? from_caches(GS_CUPY, workspace, &memory)
                                : from_program(workspace, whole, &memory);
}

/*
 * TensorFlow and JAX choose a convolution's method among those that fit, and PyTorch goes on to its
 * next engine when a workspace is refused.
 */
static bool manages_by_itself(enum gs_framework framework, enum gs_workspace_use use)
{
    if (framework == GS_PYTORCH)
        return use == GS_FOR_BACKEND_CONVOLUTION && gs_search_state == GS_SEARCH_HAS_MEMORY;
    return (framework == GS_TENSORFLOW || framework == GS_JAX) && use != GS_FOR_FFT;
}

static struct gs_allowance under_auto(const struct gs_workspace *workspace, uint64_t whole)
{
    if (whole <= GS_PAGE_BYTES && !gs_told_any_slices(workspace->use))
        return GS_LEAVE_WHOLE;
    enum gs_framework framework = gs_presumed_framework();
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
    if (bytes > GS_PAGE_BYTES && gs_workspace_setting(workspace->use) == GS_AUTO)
        gs_remember_whole_size(workspace, bytes);
}
