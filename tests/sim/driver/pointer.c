/* What the driver tells about an address. */
#include "driver.h"

static const struct region *owner_of(CUdeviceptr address)
{
    const struct region *region = region_overlapping(address, 1);
    return region && !region->is_freed ? region : NULL;
}

#define ANSWER(type, answer) (*(type *)value = (answer), CUDA_SUCCESS)

static CUresult answer(void *value, CUpointer_attribute attribute, const struct region *region,
                       CUdeviceptr address)
{
    bool is_known = region->bytes > 0;
    bool is_on_host = region->view == (char *)region->base;
    CUmemorytype type = region->place == HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    int host_ordinal = region->context ? region->context->device : 0;
    REQUIRE_VALUE(value);

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return ANSWER(CUcontext, region->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return ANSWER(unsigned, is_known ? type : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return ANSWER(CUdeviceptr, is_known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return ANSWER(void *, is_on_host ? (void *)address : NULL);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return ANSWER(unsigned long long, region->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return ANSWER(unsigned, region->kind == REGION_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return ANSWER(int, region->place == HOST ? host_ordinal : region->place);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return ANSWER(CUdeviceptr, region->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return ANSWER(size_t, region->bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return ANSWER(unsigned, is_known);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return ANSWER(CUmemoryPool, region->kind == REGION_POOL ? region->source : NULL);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    const struct region *region = owner_of(address);
    REQUIRE_VALUE(region);
    REQUIRE_VALUE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER ||
                  region->view == (char *)region->base);
    return answer(value, attribute, region, address);
}

/* Unlike the call above, this one succeeds for an unknown address, with empty answers. */
CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    static const struct region unknown = {.place = -2};
    ENTER();
    REQUIRE_VALUE(attributes && values);
    const struct region *region = owner_of(address);
    for (unsigned i = 0; i < count; i++)
        TRY(answer(values[i], attributes[i], region ? region : &unknown, address));
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    ENTER_CONTEXT(context);
    const struct region *region = owner_of(address);
    REQUIRE(region, CUDA_ERROR_NOT_FOUND);
    if (base)
        *base = region->base;
    if (bytes)
        *bytes = region->bytes;
    return CUDA_SUCCESS;
}
