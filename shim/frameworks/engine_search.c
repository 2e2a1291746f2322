/*
 * A request for a workspace is known by its stack. It reaches the allocator straight from
 * libtorch_cuda, where a tensor's goes through libtorch_cpu. cuBLAS's workspace and a sort's
 * scratch come straight from there too, so the outermost frame of that library must also be one
 * that has asked for a list of engines: a convolution operator. No symbol is needed, and a plan
 * that PyTorch has cached is known as well as a new one.
 */
#include "frameworks/engine_search.h"

#include "base/caller.h"
#include "base/objects.h"
#include "base/text.h"

#include <stdatomic.h>
#include <string.h>

#define DEEPEST_FRAME 48

__thread enum gs_search_state gs_search_state;

/* Return addresses in PyTorch's convolution operators. It has about a dozen. */
static const void *_Atomic operators[64];

/* The last of the frames of libtorch_cuda with which `frames` begin, or NULL. */
static const void *operator_of(const void *const *frames, size_t count)
{
    struct gs_object object;
    if (!count || !gs_object_at(frames[0], &object) || !strstr(object.path, "/libtorch_cuda"))
        return NULL;
    size_t last = 0;
    while (last + 1 < count && gs_object_contains(&object, frames[last + 1]))
        last++;
    return frames[last];
}

static void remember(const void *address)
{
    for (size_t i = 0; address && i < GS_COUNT(operators); i++) {
        const void *found = NULL;
        if (atomic_compare_exchange_strong(&operators[i], &found, address) || found == address)
            return;
    }
}

void gs_search_note_list(bool is_fallback)
{
    const void *frames[DEEPEST_FRAME];
    struct gs_object object;
    size_t count = gs_stack(frames, DEEPEST_FRAME), ours = 0;
    while (ours < count && gs_object_at(frames[ours], &object) && gs_object_is_us(&object))
        ours++;
    remember(operator_of(frames + ours, count - ours));
    if (is_fallback && gs_search_state == GS_SEARCH_IS_SHORT)
        gs_search_state = GS_SEARCH_IN_FALLBACK;
}

bool gs_search_is_caller(const void *const *frames, size_t count)
{
    const void *address = operator_of(frames, count);
    for (size_t i = 0; address && i < GS_COUNT(operators); i++)
        if (operators[i] == address)
            return true;
    return false;
}
