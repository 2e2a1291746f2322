/* The end of a context frees its memory with no call that names it. */
#include "base/captures.h"
#include "base/lock.h"
#include "driver/admission.h"
#include "memory/blocks.h"
#include "memory/pending.h"
#include "memory/spill_frees.h"
#include "record/record.h"
#include "vendor/driver.h"

/*
 * The live green contexts, by the handles that a thread makes current. Each is a part of its
 * device's primary context, and ends with it. The blocks of one that finds no room here are
 * refunded only by their frees.
 */
static struct green {
    void *context;
    int device;
} greens[1024];
static size_t green_count;

static void add_green(struct green green)
{
    gs_lock(GS_LOCK_MEMORY);
    if (green.context && green_count < GS_COUNT(greens))
        greens[green_count++] = green;
    gs_unlock(GS_LOCK_MEMORY);
}

/* Takes one out, by its context or else by its device. It has no context if there is none. */
static struct green take_green(const void *context, int device)
{
    struct green found = {0};
    gs_lock(GS_LOCK_MEMORY);
    for (size_t i = 0; i < green_count && !found.context; i++)
        if (greens[i].context == context || greens[i].device == device) {
            found = greens[i];
            greens[i] = greens[--green_count];
        }
    gs_unlock(GS_LOCK_MEMORY);
    return found;
}

/* Before a call that may end a context. Later blocks belong to a new one with the same handle. */
static uint64_t prepare(void)
{
    gs_pending_pause();
    return gs_blocks_last_serial();
}

/* Nobody knows if the context has ended, so its blocks stay charged. */
static void abandon(void *unused)
{
    (void)unused;
    gs_pending_resume(NULL);
}

/* `ended` is NULL if the call ended none. */
static void clean_up(const void *ended, uint64_t last_serial)
{
    gs_pending_resume(ended);
    if (!ended)
        return;
    gs_blocks_end_context(ended, last_serial);
    gs_late_frees_end_context(ended);
    gs_record_context_end();
    gs_captures_end_context(ended);
    gs_pools_refresh(GS_EVERY_DEVICE);
}

static void clean_up_greens(int device, uint64_t last_serial)
{
    for (void *green; (green = take_green(NULL, device).context);) {
        gs_pending_pause();
        clean_up(green, last_serial);
    }
}

/* A reset always ends the primary context, and a release only if it is the last. */
static int leave_primary(gs_type_cuDevicePrimaryCtxReset *real, int device, bool always_ends)
{
    void *context = gs_active_primary(device);
    uint64_t last_serial = prepare();
    int status = GS_GUARDED(abandon, NULL, real(device));
    bool has_ended = status == CUDA_SUCCESS && (always_ends || !gs_primary_is_active(device));
    if (has_ended)
        clean_up_greens(device, last_serial);
    clean_up(has_ended ? context : NULL, last_serial);
    return status;
}

/* The last detach pops the context, but it may have been on the thread's stack twice. */
static bool detach_has_ended(const void *context)
{
    int device;
    return gs_current_context() != context ||
           gs_real_cuCtxGetDevice(GS_DRIVER, &device) == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

int gs_hook_cuCtxDestroy(struct gs_call *call, void *context)
{
    gs_type_cuCtxDestroy *real = gs_real_function(call);
    uint64_t last_serial = prepare();
    int status = GS_GUARDED(abandon, NULL, real(context));
    bool has_ended =
        status == CUDA_SUCCESS && (call->function != GS_cuCtxDetach || detach_has_ended(context));
    gs_count_created_contexts(-has_ended);
    clean_up(has_ended ? context : NULL, last_serial);
    return status;
}

int gs_hook_cuGreenCtxCreate(struct gs_call *call, void **green, void *resources, int device,
                             unsigned flags)
{
    int status = gs_real_cuGreenCtxCreate(call->library, green, resources, device, flags);
    if (status == CUDA_SUCCESS)
        add_green((struct green){gs_green_context(*green), device});
    return status;
}

/*
 * Our events go with a green context. Its memory is the primary context's, and stays, unless this
 * was the last hold on that.
 */
int gs_hook_cuGreenCtxDestroy(struct gs_call *call, void *green)
{
    void *context = gs_green_context(green);
    struct green known = take_green(context, -1);
    void *primary = known.context ? gs_active_primary(known.device) : NULL;
    uint64_t last_serial = prepare();
    int status = GS_GUARDED(abandon, NULL, gs_real_cuGreenCtxDestroy(call->library, green));
    if (status != CUDA_SUCCESS) {
        add_green(known);
        clean_up(NULL, last_serial);
        return status;
    }
    gs_blocks_move_context(context, last_serial, primary);
    if (primary && !gs_primary_is_active(known.device)) {
        gs_pending_pause();
        clean_up(primary, last_serial);
    }
    clean_up(context, last_serial);
    return status;
}

int gs_hook_cuDevicePrimaryCtxRelease(struct gs_call *call, int device)
{
    return leave_primary(gs_real_function(call), device, false);
}

int gs_hook_cuDevicePrimaryCtxReset(struct gs_call *call, int device)
{
    return leave_primary(gs_real_function(call), device, true);
}

GS_SAME_HOOK(cuCtxDetach, cuCtxDestroy);
GS_SAME_HOOK(cuCtxDestroy_v2, cuCtxDestroy);
GS_SAME_HOOK(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease);
GS_SAME_HOOK(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset);
