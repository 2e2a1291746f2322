/*
 * Programs count on a free to outlast the work that uses the block, and the calls that release
 * spilled memory do not wait for that. So cuMemFree waits for the context first, and a
 * stream-ordered free for its stream. Where that cannot be done now, because a capture is open or
 * the stream is still busy, the block joins a list of late frees, and stays charged until then.
 */
#include "memory/spill_frees.h"

#include "base/captures.h"
#include "base/clock.h"
#include "base/lock.h"
#include "vendor/driver.h"

#include <stdlib.h>

struct late_free {
    struct gs_block block;
    void *
        event; /* that follows the block's last use; NULL if the whole context must be waited for */
    struct late_free *next;
};

static struct late_free *_Atomic late_frees;

static int wait_for_context(const struct gs_block *block)
{
    if (!gs_captures_hold(GS_DEVICE_BIT(block->device)))
        return CUDA_ERROR_NOT_READY;
    int status = GS_GUARDED(gs_captures_resume, NULL, gs_real_cuCtxSynchronize(GS_DRIVER));
    gs_captures_resume(NULL);
    return status;
}

static int wait_for_event(void *event, uint64_t milliseconds)
{
    int status;
    GS_WAIT_WHILE((status = gs_real_cuEventQuery(GS_DRIVER, event)) == CUDA_ERROR_NOT_READY,
                  milliseconds);
    return status;
}

/* CUDA_ERROR_NOT_READY if its time has not come. */
static int release_when_unused(const struct gs_block *block, void *event, uint64_t milliseconds)
{
    int status = event ? wait_for_event(event, milliseconds) : wait_for_context(block);
    if (status == CUDA_SUCCESS)
        status = gs_block_free(block, NULL);
    if (event && status != CUDA_ERROR_NOT_READY)
        gs_real_cuEventDestroy_v2(GS_DRIVER, event);
    return status;
}

static void add_to_list(struct late_free *late)
{
    gs_lock(GS_LOCK_PENDING);
    late->next = late_frees;
    late_frees = late;
    gs_unlock(GS_LOCK_PENDING);
}

/* Takes the context's entries out, and returns them as a list of their own. */
static struct late_free *take_from_list(const void *context)
{
    struct late_free *taken = NULL, *others = NULL;
    gs_lock(GS_LOCK_PENDING);
    for (struct late_free *late = late_frees, *next; late; late = next) {
        struct late_free **list = late->block.context == context ? &taken : &others;
        next = late->next;
        late->next = *list;
        *list = late;
    }
    late_frees = others;
    gs_unlock(GS_LOCK_PENDING);
    return taken;
}

static int put_off(struct gs_block *block, void *event)
{
    struct late_free *late = malloc(sizeof *late);
    if (!late) {
        if (event)
            gs_real_cuEventDestroy_v2(GS_DRIVER, event);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *late = (struct late_free){*block, .event = event};
    block->charged = block->spilled = 0;
    add_to_list(late);
    return CUDA_SUCCESS;
}

static int mark_stream(void **event, void *stream)
{
    int status = gs_real_cuEventCreate(GS_DRIVER, event, CU_EVENT_DISABLE_TIMING);
    if (status != CUDA_SUCCESS)
        return status;
    status = gs_real_cuEventRecord(GS_DRIVER, *event, stream);
    if (status != CUDA_SUCCESS)
        gs_real_cuEventDestroy_v2(GS_DRIVER, *event);
    return status;
}

int gs_free_spilled(struct gs_block *block, void *stream)
{
    if (stream && gs_stream_is_capturing(stream))
        return CUDA_ERROR_INVALID_VALUE; /* as for any memory that no graph allocated */
    void *context = stream ? gs_stream_context(stream) : block->context;
    struct gs_context_visit visit;
    if (gs_context_enter(&visit, context) != CUDA_SUCCESS)
        return gs_block_free(block, NULL);
    void *event = NULL;
    int status;
    /* A late free ends with its block's context, so a stream of any other is waited for here. */
    if (stream && (context != block->context || mark_stream(&event, stream) != CUDA_SUCCESS)) {
        status = gs_real_cuStreamSynchronize(GS_DRIVER, stream);
        status = status == CUDA_SUCCESS ? gs_block_free(block, NULL) : status;
    } else {
        status = release_when_unused(block, event, GS_WAIT_TO_FREE_SPILL_MS);
        if (status == CUDA_SUCCESS && !stream)
            gs_finish_all_late_frees();
        status = status == CUDA_ERROR_NOT_READY ? put_off(block, event) : status;
    }
    gs_context_leave(&visit);
    return status;
}

/* A block that the driver will not take back stays charged. */
static bool finish(uint64_t milliseconds, bool may_wait_for_context)
{
    bool has_released = false;
    int mode = gs_relax_capture_mode();
    for (struct late_free *late = take_from_list(gs_current_context()), *next; late; late = next) {
        next = late->next;
        int status = late->event || may_wait_for_context
                         ? release_when_unused(&late->block, late->event, milliseconds)
                         : CUDA_ERROR_NOT_READY;
        if (status == CUDA_ERROR_NOT_READY) {
            milliseconds = late->event ? 0 : milliseconds;
            add_to_list(late);
            continue;
        }
        if (status == CUDA_SUCCESS)
            gs_block_refund(&late->block, NULL);
        has_released |= status == CUDA_SUCCESS;
        free(late);
    }
    gs_restore_capture_mode(mode);
    return has_released;
}

bool gs_finish_late_frees(uint64_t milliseconds)
{
    return late_frees && finish(milliseconds, false);
}

void gs_finish_all_late_frees(void)
{
    if (late_frees)
        finish(0, true);
}

void gs_late_frees_end_context(const void *context)
{
    for (struct late_free *late = take_from_list(context), *next; late; late = next) {
        next = late->next;
        gs_block_end_with_context(&late->block);
        gs_block_refund(&late->block, NULL);
        free(late);
    }
}
