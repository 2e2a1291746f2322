/*
 * PyTorch's search for a convolution engine, on cuDNN's backend API.
 *
 * A request for a workspace is known by its stack. It reaches the allocator straight from
 * libtorch_cuda, where a tensor's goes through libtorch_cpu. cuBLAS's workspace and a sort's
 * scratch come straight from there too, so the outermost frame of that library must also be one
 * that has asked for a list of engines: a convolution operator. No symbol is needed, and a plan
 * that PyTorch has cached is known as well as a new one.
 */
#include "frameworks/known.h"

#include <stdatomic.h>

static __thread enum {
    HAS_MEMORY,  /* no workspace has been refused since a convolution last ran */
    IS_SHORT,    /* one has */
    IN_FALLBACK, /* and PyTorch has come to its last list of engines */
} search;

/* Return addresses in PyTorch's convolution operators. It has about a dozen. */
static const void *_Atomic operators[64];

/* The last of the frames of libtorch_cuda that begin at `first`, or NULL. */
static const void *operator_at(const struct gs_known_stack *stack, size_t first)
{
    const void *last = NULL;
    for (size_t i = first; i < stack->depth && stack->libraries[i]->roles & GS_HAS_OPERATORS; i++)
        last = stack->frames[i];
    return last;
}

void gs_note_engine_list(bool is_fallback)
{
    struct gs_known_stack stack;
    gs_read_known_stack(&stack);
    const void *address = operator_at(&stack, 0);
    for (size_t i = 0; address && i < GS_COUNT(operators); i++) {
        const void *found = NULL;
        if (atomic_compare_exchange_strong(&operators[i], &found, address) || found == address)
            break;
    }
    if (is_fallback && search == IS_SHORT)
        search = IN_FALLBACK;
}

bool gs_is_for_workspace(const struct gs_known_stack *stack, size_t first)
{
    const void *address = operator_at(stack, first);
    for (size_t i = 0; address && i < GS_COUNT(operators); i++)
        if (operators[i] == address)
            return true;
    return false;
}

bool gs_note_workspace_refusal(void)
{
    if (search == HAS_MEMORY)
        search = IS_SHORT;
    return search == IN_FALLBACK;
}

bool gs_engine_search_is_short(void)
{
    return search != HAS_MEMORY;
}

bool gs_end_engine_search(void)
{
    bool was_short = search != HAS_MEMORY;
    search = HAS_MEMORY;
    return was_short;
}
