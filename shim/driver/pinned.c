/* Pinned host memory is outside the limit. It is hooked so that the log has its sizes. */
#include "record/record.h"
#include "vendor/driver.h"

static int record(struct gs_call *call, int status, uint64_t bytes)
{
    return gs_record_pinning(call, status, &(struct gs_allocation){.block.bytes = bytes});
}

int gs_hook_cuMemAllocHost(struct gs_call *call, void **pointer, unsigned bytes)
{
    return record(call, gs_real_cuMemAllocHost(call->library, pointer, bytes), bytes);
}

int gs_hook_cuMemAllocHost_v2(struct gs_call *call, void **pointer, size_t bytes)
{
    return record(call, gs_real_cuMemAllocHost_v2(call->library, pointer, bytes), bytes);
}

int gs_hook_cuMemHostAlloc(struct gs_call *call, void **pointer, size_t bytes, unsigned flags)
{
    return record(call, gs_real_cuMemHostAlloc(call->library, pointer, bytes, flags), bytes);
}

/* The memory exists already, so a caller can go on with it unpinned. */
int gs_hook_cuMemHostRegister(struct gs_call *call, void *pointer, size_t bytes, unsigned flags)
{
    gs_type_cuMemHostRegister *real = gs_real_function(call);
    struct gs_allocation allocation = {.block.bytes = bytes, .outlook = GS_MAY_BE_SURVIVED};
    return gs_record_pinning(call, real(pointer, bytes, flags), &allocation);
}

GS_SAME_HOOK(cuMemHostRegister_v2, cuMemHostRegister);
