/* Copies and fills. Addresses are checked when the call is made, and again when it runs. */
#include "driver.h"

struct side {
    CUdeviceptr address;
    bool is_pageable;
    bool is_on_host;
};

struct copy {
    struct side to, from;
    size_t bytes;
    char staged[];
};

struct fill {
    CUdeviceptr to;
    size_t bytes;
    uint32_t pattern;
};

static CUresult describe(struct side *side, CUdeviceptr address, size_t bytes, bool must_be_known)
{
    const struct region *region = region_overlapping(address, 1);
    REQUIRE_VALUE(region ? region_covers(address, bytes) : address && !must_be_known);
    *side = (struct side){address, !region, !region || region->view == (char *)region->base};
    return CUDA_SUCCESS;
}

static CUresult meet_seam(CUdeviceptr address, size_t *bytes)
{
    enum seams seams = sim_settings()->seams;
    size_t before = seams == SEAMS_WORK ? *bytes : region_before_seam(address, *bytes);
    REQUIRE_VALUE(before == *bytes || seams == SEAMS_TRUNCATE);
    *bytes = before;
    return CUDA_SUCCESS;
}

static void *view_of(struct side side, size_t bytes)
{
    return side.is_pageable ? (void *)side.address : region_resolve(side.address, bytes, NULL);
}

static int run_copy(void *work)
{
    const struct copy *copy = work;
    void *to = view_of(copy->to, copy->bytes);
    const void *from = view_of(copy->from, copy->bytes);
    REQUIRE(to && from, CUDA_ERROR_ILLEGAL_ADDRESS);
    if (sim_settings()->computes)
        memmove(to, from, copy->bytes);
    return CUDA_SUCCESS;
}

/* Pageable memory is read, or written, before even an asynchronous copy returns. */
static CUresult submit_copy(const struct copy *plan, bool is_synchronous, CUstream stream)
{
    bool waits = is_synchronous ? plan->to.is_on_host || plan->from.is_on_host
                                : plan->to.is_pageable && !stream->capture;
    bool stages = plan->from.is_pageable && !waits && !stream->capture && sim_settings()->computes;
    struct copy *copy = sim_calloc(1, sizeof *copy + (stages ? plan->bytes : 0));
    *copy = *plan;
    if (stages)
        copy->from.address =
            (CUdeviceptr)memcpy(copy->staged, (void *)plan->from.address, plan->bytes);
    TRY(stream_submit(stream, work_new(run_copy, free, copy)));
    return waits ? stream_finish(stream) : CUDA_SUCCESS;
}

static CUresult start_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, unsigned sides,
                           bool is_synchronous, CUstream stream)
{
    ENTER_STREAM(stream);
    if (is_synchronous)
        TRY(capture_refuse(stream));
    if (bytes == 0)
        return CUDA_SUCCESS;
    struct copy plan = {.bytes = bytes};
    TRY(describe(&plan.to, to, bytes, sides & TO_DEVICE));
    TRY(describe(&plan.from, from, bytes, sides & FROM_DEVICE));
    TRY(meet_seam(to, &plan.bytes));
    TRY(meet_seam(from, &plan.bytes));
    return submit_copy(&plan, is_synchronous, stream);
}

CUresult copy_synchronously(CUdeviceptr to, CUdeviceptr from, size_t bytes, unsigned sides,
                            CUstream stream)
{
    return start_copy(to, from, bytes, sides, true, stream);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy_synchronously(to, from, bytes, ANY_SIDES, NULL);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    return copy_synchronously(to, (CUdeviceptr)from, bytes, TO_DEVICE, NULL);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    return copy_synchronously((CUdeviceptr)to, from, bytes, FROM_DEVICE, NULL);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy_synchronously(to, from, bytes, TO_DEVICE | FROM_DEVICE, NULL);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return start_copy(to, from, bytes, ANY_SIDES, false, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return start_copy(to, (CUdeviceptr)from, bytes, TO_DEVICE, false, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return start_copy((CUdeviceptr)to, from, bytes, FROM_DEVICE, false, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return start_copy(to, from, bytes, TO_DEVICE | FROM_DEVICE, false, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream)
{
    ENTER();
    TRY(context_state(to_context));
    TRY(context_state(from_context));
    return cuMemcpyDtoDAsync(to, from, bytes, stream);
}

static int run_fill(void *work)
{
    const struct fill *fill = work;
    char *to = region_resolve(fill->to, fill->bytes, NULL);
    REQUIRE(to, CUDA_ERROR_ILLEGAL_ADDRESS);
    if (!sim_settings()->computes)
        return CUDA_SUCCESS;
    size_t words = fill->bytes / sizeof fill->pattern;
    for (size_t i = 0; i < words; i++)
        memcpy(to + i * sizeof fill->pattern, &fill->pattern, sizeof fill->pattern);
    memcpy(to + words * sizeof fill->pattern, &fill->pattern, fill->bytes % sizeof fill->pattern);
    return CUDA_SUCCESS;
}

static CUresult start_fill(struct fill plan, size_t alignment, CUstream stream)
{
    ENTER_STREAM(stream);
    if (plan.bytes == 0)
        return CUDA_SUCCESS;
    REQUIRE_VALUE(plan.to % alignment == 0 && region_covers(plan.to, plan.bytes));
    TRY(meet_seam(plan.to, &plan.bytes));
    struct fill *fill = sim_calloc(1, sizeof *fill);
    *fill = plan;
    return stream_submit(stream, work_new(run_fill, free, fill));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return start_fill((struct fill){to, count, value * 0x01010101U}, 1, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned int value, size_t count, CUstream stream)
{
    size_t bytes = saturating_product(count, sizeof value);
    return start_fill((struct fill){to, bytes, value}, sizeof value, stream);
}

/* Despite their names, these do not wait. */
CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count)
{
    return cuMemsetD8Async(to, value, count, NULL);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned int value, size_t count)
{
    return cuMemsetD32Async(to, value, count, NULL);
}
