/*
 * What a program is told of an address. The driver knows a range only as two mappings, and calls a
 * spilled mapping host memory. The program asked for one block of the device's, and is told so.
 */
#include "memory/account.h"
#include "memory/blocks.h"
#include "vendor/driver.h"

static bool find_range(CUdeviceptr address, struct gs_block *block)
{
    return gs_account_most_spilled() && gs_blocks_find(GS_ADDRESSES, address, block) &&
           block->route == GS_ROUTE_RANGE;
}

static bool find_range_or_mapping(CUdeviceptr address, struct gs_block *block)
{
    return find_range(address, block) ||
           (gs_account_most_spilled() && gs_blocks_find(GS_MAPPINGS, address, block) &&
            block->spilled);
}

/* The driver is asked about a range's start, which is the card's memory if any of it is. */
static CUdeviceptr address_to_ask(const struct gs_block *block, CUdeviceptr address)
{
    return block->route == GS_ROUTE_RANGE ? block->handle : address;
}

static void correct(void *value, int attribute, const struct gs_block *block, CUdeviceptr address)
{
    bool is_range = block->route == GS_ROUTE_RANGE;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value = CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = block->device;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
        *(CUdeviceptr *)value = address;
    else if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER)
        *(void **)value = NULL;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT && is_range)
        *(void **)value = block->context;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR && is_range)
        *(CUdeviceptr *)value = block->handle;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE && is_range)
        *(size_t *)value = block->bytes;
}

int gs_hook_cuPointerGetAttribute(struct gs_call *call, void *value, int attribute,
                                  CUdeviceptr address)
{
    struct gs_block block;
    if (!value || !find_range_or_mapping(address, &block))
        return gs_real_cuPointerGetAttribute(call->library, value, attribute, address);
    if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER)
        return CUDA_ERROR_INVALID_VALUE; /* as for any of the device's memory */
    int status = gs_real_cuPointerGetAttribute(call->library, value, attribute,
                                               address_to_ask(&block, address));
    if (status == CUDA_SUCCESS)
        correct(value, attribute, &block, address);
    return status;
}

int gs_hook_cuPointerGetAttributes(struct gs_call *call, unsigned count, int *attributes,
                                   void **values, CUdeviceptr address)
{
    struct gs_block block;
    if (!attributes || !values || !find_range_or_mapping(address, &block))
        return gs_real_cuPointerGetAttributes(call->library, count, attributes, values, address);
    int status = gs_real_cuPointerGetAttributes(call->library, count, attributes, values,
                                                address_to_ask(&block, address));
    for (unsigned i = 0; status == CUDA_SUCCESS && i < count; i++)
        if (values[i])
            correct(values[i], attributes[i], &block, address);
    return status;
}

int gs_hook_cuMemGetAddressRange_v2(struct gs_call *call, CUdeviceptr *start, size_t *bytes,
                                    CUdeviceptr address)
{
    struct gs_block block;
    if (!find_range(address, &block))
        return gs_real_cuMemGetAddressRange_v2(call->library, start, bytes, address);
    int status = gs_real_cuMemGetAddressRange_v2(call->library, start, bytes, block.handle);
    if (status == CUDA_SUCCESS && start)
        *start = block.handle;
    if (status == CUDA_SUCCESS && bytes)
        *bytes = block.bytes;
    return status;
}
