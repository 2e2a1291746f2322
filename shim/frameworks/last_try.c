/* Whose request was refused, and whether it was that caller's last try. */
#include "frameworks/known.h"

/* This thread's refusals in a row of one size. A success or a query of the memory ends the row. */
static __thread struct {
    uint64_t bytes;
    unsigned count;
    unsigned told_free_mib; /* by a query since its last success, rounded up */
} refusals;

/* What a library such as NCCL or cuBLAS asks for is its own, whoever has called it. */
static bool is_on_stack(const struct gs_framework *framework, const struct gs_known_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const struct gs_known_library *library = stack->libraries[i];
        if (library->framework == framework && library->roles & GS_ALLOCATES)
            return true;
        if (library->roles & (GS_HAS_LOCKS | GS_COMMUNICATES) &&
            !(library->roles & GS_IS_RUNTIME) && !framework->cache.is_locked_in_allocator)
            break;
    }
    return false;
}

/* A framework that calls the driver from Python is known only by being loaded. */
static const struct gs_framework *allocator_on(const struct gs_known_stack *stack)
{
    for (const struct gs_framework *const *each = gs_frameworks; *each; each++)
        if (is_on_stack(*each, stack))
            return *each;
    const struct gs_framework *caller = gs_loaded_pool_framework() ? gs_calling_framework() : NULL;
    if (gs_has_pool(caller))
        return caller;
    for (const struct gs_framework *const *each = gs_frameworks; *each; each++)
        if (stack->roles & GS_CALLS_FOR_PYTHON && gs_is_loaded(*each, GS_USES_PYTHON_CALLS))
            return *each;
    return NULL;
}

const struct gs_framework *gs_allocating_framework(void)
{
    struct gs_known_stack stack;
    gs_read_known_stack(&stack);
    return allocator_on(&stack);
}

const struct gs_framework *gs_likely_framework(void)
{
    const struct gs_framework *found = gs_allocating_framework();
    for (const struct gs_framework *const *each = gs_frameworks; !found && *each; each++)
        if (gs_is_loaded(*each, 0))
            found = *each;
    return found;
}

bool gs_is_under_allocator_lock(void)
{
    const struct gs_framework *allocator = gs_allocating_framework();
    return allocator && allocator->cache.is_locked_in_allocator;
}

struct gs_verdict gs_judge_refusal(const struct gs_refusal *refusal)
{
    struct gs_known_stack stack;
    gs_read_known_stack(&stack);
    refusals.count = refusal->bytes == refusals.bytes ? refusals.count + 1 : 1;
    refusals.bytes = refusal->bytes;
    const struct gs_framework *framework = allocator_on(&stack);
    if (framework && framework->judge)
        return framework->judge(refusal, refusals.count, &stack);
    gs_pytorch_note_other_refusal();
    if (gs_has_pool(framework))
        return gs_judge_pool(framework, refusal);
    if (!framework)
        return (struct gs_verdict){.is_last = true};
    bool is_last = framework->tries && refusals.count >= framework->tries;
    return (struct gs_verdict){is_last, .may_retry = !is_last, .may_be_last = !framework->tries};
}

void gs_note_allocation(void)
{
    if (refusals.count)
        gs_pytorch_note_allocation();
    refusals.count = refusals.told_free_mib = 0;
    gs_end_descent();
}

bool gs_note_memory_query(void)
{
    enum gs_query_meaning meaning =
        refusals.count ? gs_pytorch_note_memory_query() : GS_HAS_MOVED_ON;
    if (meaning != GS_STILL_TRYING)
        refusals.count = 0;
    return meaning == GS_HAS_GIVEN_UP;
}

void gs_note_told_free(uint64_t bytes)
{
    refusals.told_free_mib = (unsigned)((bytes + GS_MIB - 1) / GS_MIB);
}

bool gs_may_be_probe(uint64_t bytes)
{
    return bytes <= refusals.told_free_mib * GS_MIB;
}
