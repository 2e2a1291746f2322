/* Questions about devices, none of which makes a context. */
#include "runtime.h"

#include <string.h>

#define FIELD(field, attribute)                                                                    \
    {                                                                                              \
        offsetof(struct cudaDeviceProp, field), sizeof((struct cudaDeviceProp *)0)->field,         \
            CU_DEVICE_ATTRIBUTE_##attribute                                                        \
    }

static const struct field {
    size_t offset;
    size_t bytes;
    CUdevice_attribute attribute;
} fields[] = {
    FIELD(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    FIELD(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    FIELD(warpSize, WARP_SIZE),
    FIELD(memPitch, MAX_PITCH),
    FIELD(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    FIELD(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    FIELD(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    FIELD(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    FIELD(maxGridSize[0], MAX_GRID_DIM_X),
    FIELD(maxGridSize[1], MAX_GRID_DIM_Y),
    FIELD(maxGridSize[2], MAX_GRID_DIM_Z),
    FIELD(totalConstMem, TOTAL_CONSTANT_MEMORY),
    FIELD(major, COMPUTE_CAPABILITY_MAJOR),
    FIELD(minor, COMPUTE_CAPABILITY_MINOR),
    FIELD(textureAlignment, TEXTURE_ALIGNMENT),
    FIELD(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    FIELD(multiProcessorCount, MULTIPROCESSOR_COUNT),
    FIELD(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    FIELD(concurrentKernels, CONCURRENT_KERNELS),
    FIELD(pciBusID, PCI_BUS_ID),
    FIELD(pciDeviceID, PCI_DEVICE_ID),
    FIELD(pciDomainID, PCI_DOMAIN_ID),
    FIELD(unifiedAddressing, UNIFIED_ADDRESSING),
    FIELD(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    FIELD(l2CacheSize, L2_CACHE_SIZE),
    FIELD(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    FIELD(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    FIELD(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    FIELD(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    FIELD(managedMemory, MANAGED_MEMORY),
    FIELD(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    FIELD(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    FIELD(integrated, INTEGRATED),
#if CUDART_VERSION >= 11000
    FIELD(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
#endif
#if CUDART_VERSION >= 12000
    FIELD(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    FIELD(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
#endif
#if CUDART_VERSION < 13000
    FIELD(clockRate, CLOCK_RATE),
    FIELD(computeMode, COMPUTE_MODE),
    FIELD(memoryClockRate, MEMORY_CLOCK_RATE),
#endif
};

static int fill_field(struct cudaDeviceProp *properties, const struct field *field, int device)
{
    int value;
    TRY(legacy_driver.cuDeviceGetAttribute(&value, field->attribute, device));
    size_t wide = value;
    memcpy((char *)properties + field->offset,
           field->bytes == sizeof wide ? (void *)&wide : (void *)&value, field->bytes);
    return cudaSuccess;
}

static int get_properties(struct cudaDeviceProp *properties, int device)
{
    if (!properties)
        return cudaErrorInvalidValue;
    memset(properties, 0, sizeof *properties);
    TRY(legacy_driver.cuDeviceGetName(properties->name, sizeof properties->name, device));
    TRY(legacy_driver.cuDeviceGetUuid(&properties->uuid, device));
    TRY(legacy_driver.cuDeviceTotalMem(&properties->totalGlobalMem, device));
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        TRY(fill_field(properties, &fields[i], device));
    return cudaSuccess;
}

// clang-format off
DEVICE_CALL(cudaGetDeviceCount, (int *count), driver->cuDeviceGetCount(count))
DEVICE_CALL(cudaGetDeviceProperties, (struct cudaDeviceProp *properties, int device),
            get_properties(properties, device))
DEVICE_CALL(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr attribute, int device),
            driver->cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device))
DEVICE_CALL(cudaDeviceGetPCIBusId, (char *id, int length, int device),
            driver->cuDeviceGetPCIBusId(id, length, device))
DEVICE_CALL(cudaDeviceCanAccessPeer, (int *can, int device, int peer),
            driver->cuDeviceCanAccessPeer(can, device, peer))
// clang-format on
