/* Allocation, pools and copies. */
#include "runtime.h"

/* Unlike the driver, the runtime grants a request for nothing. */
static int allocate_nothing(void **pointer)
{
    if (!pointer)
        return cudaErrorInvalidValue;
    *pointer = NULL;
    return cudaSuccess;
}

static int get_attributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    if (!attributes)
        return cudaErrorInvalidValue;
    unsigned type, is_managed;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
    };
    void *answers[] = {&type, &is_managed, &attributes->device, &attributes->devicePointer,
                       &attributes->hostPointer};
    TRY(legacy_driver.cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers,
                                             (CUdeviceptr)pointer));
    attributes->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}

/* For pageable memory this question fails, as a matter of routine. */
static bool is_on_device(const void *pointer)
{
    unsigned type;
    return legacy_driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                               (CUdeviceptr)pointer) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_DEVICE;
}

static enum cudaMemcpyKind direction(void *to, const void *from, enum cudaMemcpyKind kind)
{
    if (kind != cudaMemcpyDefault)
        return kind;
    if (is_on_device(from))
        return is_on_device(to) ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
    return is_on_device(to) ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

static int copy(const struct driver *driver, void *to, const void *from, size_t bytes,
                enum cudaMemcpyKind kind)
{
    switch (direction(to, from, kind)) {
    case cudaMemcpyHostToHost:
        return driver->cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, bytes);
    case cudaMemcpyHostToDevice:
        return driver->cuMemcpyHtoD((CUdeviceptr)to, from, bytes);
    case cudaMemcpyDeviceToHost:
        return driver->cuMemcpyDtoH(to, (CUdeviceptr)from, bytes);
    case cudaMemcpyDeviceToDevice:
        return driver->cuMemcpyDtoD((CUdeviceptr)to, (CUdeviceptr)from, bytes);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

static int copy_async(const struct driver *driver, void *to, const void *from, size_t bytes,
                      enum cudaMemcpyKind kind, cudaStream_t stream)
{
    switch (direction(to, from, kind)) {
    case cudaMemcpyHostToHost:
        return driver->cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream);
    case cudaMemcpyHostToDevice:
        return driver->cuMemcpyHtoDAsync((CUdeviceptr)to, from, bytes, stream);
    case cudaMemcpyDeviceToHost:
        return driver->cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, stream);
    case cudaMemcpyDeviceToDevice:
        return driver->cuMemcpyDtoDAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

static int check_devices(int first, int second)
{
    int can_access;
    return legacy_driver.cuDeviceCanAccessPeer(&can_access, first, second);
}

static int copy_between(void *to, int to_device, const void *from, int from_device, size_t bytes,
                        cudaStream_t stream)
{
    TRY(check_devices(to_device, from_device));
    return copy_async(&legacy_driver, to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

// clang-format off
CONTEXT_CALL(cudaMemGetInfo, (size_t *free_bytes, size_t *total_bytes),
             driver->cuMemGetInfo(free_bytes, total_bytes))
CONTEXT_CALL(cudaMalloc, (void **pointer, size_t bytes),
             bytes ? (int)driver->cuMemAlloc((CUdeviceptr *)pointer, bytes)
                   : allocate_nothing(pointer))
CONTEXT_CALL(cudaMallocPitch, (void **pointer, size_t *pitch, size_t width, size_t height),
             width && height
                 ? (int)driver->cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width, height, 4)
                 : allocate_nothing(pointer))
CONTEXT_CALL(cudaMallocManaged, (void **pointer, size_t bytes, unsigned flags),
             driver->cuMemAllocManaged((CUdeviceptr *)pointer, bytes, flags))
CONTEXT_CALL(cudaFree, (void *pointer),
             pointer ? driver->cuMemFree((CUdeviceptr)pointer) : CUDA_SUCCESS)

CONTEXT_CALL(cudaMallocHost, (void **pointer, size_t bytes),
             driver->cuMemHostAlloc(pointer, bytes, 0))
CONTEXT_CALL(cudaHostAlloc, (void **pointer, size_t bytes, unsigned flags),
             driver->cuMemHostAlloc(pointer, bytes, flags))
CONTEXT_CALL(cudaFreeHost, (void *pointer), driver->cuMemFreeHost(pointer))
CONTEXT_CALL(cudaHostRegister, (void *pointer, size_t bytes, unsigned flags),
             driver->cuMemHostRegister(pointer, bytes, flags))
CONTEXT_CALL(cudaHostUnregister, (void *pointer), driver->cuMemHostUnregister(pointer))
CONTEXT_CALL(cudaHostGetDevicePointer, (void **on_device, void *pointer, unsigned flags),
             driver->cuMemHostGetDevicePointer((CUdeviceptr *)on_device, pointer, flags))
DEVICE_CALL(cudaPointerGetAttributes,
            (struct cudaPointerAttributes *attributes, const void *pointer),
            get_attributes(attributes, pointer))

STREAM_CALL(cudaMallocAsync, _ptsz, (void **pointer, size_t bytes, cudaStream_t stream),
            driver->cuMemAllocAsync((CUdeviceptr *)pointer, bytes, stream))
STREAM_CALL(cudaMallocFromPoolAsync, _ptsz,
            (void **pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),
            driver->cuMemAllocFromPoolAsync((CUdeviceptr *)pointer, bytes, pool, stream))
STREAM_CALL(cudaFreeAsync, _ptsz, (void *pointer, cudaStream_t stream),
            driver->cuMemFreeAsync((CUdeviceptr)pointer, stream))
DEVICE_CALL(cudaDeviceGetDefaultMemPool, (cudaMemPool_t *pool, int device),
            driver->cuDeviceGetDefaultMemPool(pool, device))
DEVICE_CALL(cudaMemPoolCreate, (cudaMemPool_t *pool, const struct cudaMemPoolProps *properties),
            driver->cuMemPoolCreate(pool, (const CUmemPoolProps *)properties))
DEVICE_CALL(cudaMemPoolDestroy, (cudaMemPool_t pool), driver->cuMemPoolDestroy(pool))
DEVICE_CALL(cudaMemPoolGetAttribute,
            (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
            driver->cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value))
DEVICE_CALL(cudaMemPoolSetAttribute,
            (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
            driver->cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value))
DEVICE_CALL(cudaMemPoolSetAccess,
            (cudaMemPool_t pool, const struct cudaMemAccessDesc *access, size_t count),
            driver->cuMemPoolSetAccess(pool, (const CUmemAccessDesc *)access, count))
DEVICE_CALL(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t keep),
            driver->cuMemPoolTrimTo(pool, keep))

STREAM_CALL(cudaMemcpy, _ptds, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind),
            copy(driver, to, from, bytes, kind))
STREAM_CALL(cudaMemcpyAsync, _ptsz,
            (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
             cudaStream_t stream),
            copy_async(driver, to, from, bytes, kind, stream))
CONTEXT_CALL(cudaMemcpyPeerAsync,
             (void *to, int to_device, const void *from, int from_device, size_t bytes,
              cudaStream_t stream),
             copy_between(to, to_device, from, from_device, bytes, stream))
STREAM_CALL(cudaMemset, _ptds, (void *to, int value, size_t bytes),
            driver->cuMemsetD8((CUdeviceptr)to, value, bytes))
STREAM_CALL(cudaMemsetAsync, _ptsz, (void *to, int value, size_t bytes, cudaStream_t stream),
            driver->cuMemsetD8Async((CUdeviceptr)to, value, bytes, stream))
// clang-format on
