/* Linear, pitched and managed memory, which a context owns. */
#include "driver/serve.h"

#include <string.h>

int gs_hook_cuMemAlloc_v2(struct gs_call *call, CUdeviceptr *pointer, size_t bytes)
{
    struct gs_allocation allocation = {
        .block = {.route = GS_ROUTE_LINEAR, .bytes = bytes},
        .call_driver = gs_call_cuMemAlloc,
        .arguments = pointer,
        .find_other_error = gs_find_capture_error,
        .looks_wrong = !pointer,
        .can_spill = pointer,
    };
    int status = gs_serve_allocation(call, &allocation);
    if (pointer && (allocation.block.spilled || allocation.was_undone))
        *pointer = status == CUDA_SUCCESS ? allocation.block.handle : 0;
    return status;
}

/* The rarer kinds. The pointer and the pitch are `unsigned` in the variants from before CUDA 3.2.
 */
struct request {
    struct gs_call *call;
    void *pointer;
    unsigned flags; /* or the size of an element */
    void *pitch;
    size_t width, height;
};

static int forward(const struct request *r, uint64_t bytes)
{
    struct gs_library *driver = r->call->library;
    switch (r->call->function) {
    case GS_cuMemAlloc:
        return gs_real_cuMemAlloc(driver, r->pointer, (unsigned)bytes);
    case GS_cuMemAllocManaged:
        return gs_real_cuMemAllocManaged(driver, r->pointer, bytes, r->flags);
    case GS_cuMemAllocPitch:
        return gs_real_cuMemAllocPitch(driver, r->pointer, r->pitch, (unsigned)r->width,
                                       (unsigned)r->height, r->flags);
    default:
        return gs_real_cuMemAllocPitch_v2(driver, r->pointer, r->pitch, r->width, r->height,
                                          r->flags);
    }
}

static bool is_narrow(const struct request *r)
{
    return r->call->function == GS_cuMemAlloc || r->call->function == GS_cuMemAllocPitch;
}

static int call_driver(struct gs_allocation *allocation)
{
    const struct request *r = allocation->arguments;
    int status = forward(r, allocation->block.bytes);
    if (status != CUDA_SUCCESS || !r->pointer)
        return status;
    allocation->block.handle = is_narrow(r) ? *(unsigned *)r->pointer : *(CUdeviceptr *)r->pointer;
    if (r->pitch)
        allocation->block.bytes = gs_mul_saturating(
            is_narrow(r) ? *(unsigned *)r->pitch : *(size_t *)r->pitch, r->height);
    return status;
}

static int allocate(struct request *r, uint64_t bytes, bool looks_right)
{
    struct gs_allocation allocation = {{.route = GS_ROUTE_LINEAR, .bytes = bytes},
                                       .call_driver = call_driver,
                                       .arguments = r,
                                       .looks_wrong = !r->pointer || !looks_right,
                                       .is_managed = r->call->function == GS_cuMemAllocManaged};
    int status = gs_serve_allocation(r->call, &allocation);
    if (status != CUDA_SUCCESS && allocation.was_undone && r->pointer)
        memset(r->pointer, 0, is_narrow(r) ? sizeof(unsigned) : sizeof(CUdeviceptr));
    return status;
}

int gs_hook_cuMemAlloc(struct gs_call *call, unsigned *pointer, unsigned bytes)
{
    return allocate(&(struct request){call, .pointer = pointer}, bytes, true);
}

/* It is charged in full, since any of its pages may move to the card at any time. */
int gs_hook_cuMemAllocManaged(struct gs_call *call, CUdeviceptr *pointer, size_t bytes,
                              unsigned flags)
{
    return allocate(&(struct request){call, pointer, .flags = flags}, bytes,
                    flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
}

/* Only the driver knows the pitch. A guess is reserved, and corrected afterwards. */
static int allocate_pitched(struct request *r)
{
    int device, alignment = 0;
    if (gs_current_device(&device))
        gs_real_cuDeviceGetAttribute(GS_DRIVER, &alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT,
                                     device);
    uint64_t pitch = gs_round_up(r->width, alignment > 0 ? (uint64_t)alignment : 1);
    return allocate(r, gs_mul_saturating(pitch, r->height),
                    r->pitch && (r->flags == 4 || r->flags == 8 || r->flags == 16));
}

int gs_hook_cuMemAllocPitch_v2(struct gs_call *call, CUdeviceptr *pointer, size_t *pitch,
                               size_t width, size_t height, unsigned element)
{
    return allocate_pitched(&(struct request){call, pointer, element, pitch, width, height});
}

int gs_hook_cuMemAllocPitch(struct gs_call *call, unsigned *pointer, unsigned *pitch,
                            unsigned width, unsigned height, unsigned element)
{
    return allocate_pitched(&(struct request){call, pointer, element, pitch, width, height});
}
