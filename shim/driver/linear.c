/* Linear memory, which a context owns. */
#include "budget/allocation.h"
#include "record/record.h"
#include "vendor/driver.h"

int gs_hook_cuMemAlloc_v2(struct gs_call *call, CUdeviceptr *pointer, size_t bytes)
{
    struct gs_allocation allocation;
    int status = gs_allocate_linear(&allocation, pointer, bytes);
    return gs_record_allocation(call, status, &allocation);
}

int gs_hook_cuMemFree_v2(struct gs_call *call, CUdeviceptr pointer)
{
    (void)call;
    return gs_free_linear(pointer);
}
