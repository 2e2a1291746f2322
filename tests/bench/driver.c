/*
 * A driver whose every call takes a few nanoseconds, so that what a shim adds can be seen. It has
 * what gpushim and HAMi-core need to start, and checks nothing.
 */
#include "driver.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#define SMALL_STEP_BYTES 512
#define PAGE_BYTES (2 << 20)
#define POOL_BYTES (128 << 20)
#define ADDRESSES_OF_A_THREAD (UINT64_C(1) << 40)

atomic_int bench_context_count;
static __thread CUcontext current __attribute__((tls_model("initial-exec")));

/* As from a real driver, small blocks share pages, and a thread gets its last freed address again.
 */
static __thread struct {
    CUdeviceptr next, freed;
} addresses __attribute__((tls_model("initial-exec")));

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    static _Atomic uint64_t threads;
    *address = addresses.freed;
    addresses.freed = 0;
    if (*address)
        return CUDA_SUCCESS;
    if (!addresses.next)
        addresses.next = ++threads * ADDRESSES_OF_A_THREAD;
    size_t step = bytes < PAGE_BYTES ? SMALL_STEP_BYTES : PAGE_BYTES;
    *address = (addresses.next + step - 1) / step * step;
    addresses.next = *address + bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    addresses.freed = address;
    return CUDA_SUCCESS;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
#define DOES(effect)                                                                               \
    {                                                                                              \
        effect;                                                                                    \
        return CUDA_SUCCESS;                                                                       \
    }

/* clang-format off */
CUresult cuInit(unsigned flags) DOES()
CUresult cuDriverGetVersion(int *version) DOES(*version = 12090)
CUresult cuDeviceGetCount(int *count) DOES(*count = 1)
CUresult cuDeviceGet(CUdevice *device, int ordinal) DOES(*device = ordinal)
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) DOES(*value = 0)
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) DOES(memset(uuid, 0, sizeof *uuid))
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) DOES(*bytes = BENCH_CARD_BYTES)
CUresult cuMemGetInfo(size_t *free, size_t *total) DOES(*free = *total = BENCH_CARD_BYTES)
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) DOES(bench_context_count++; *context = (CUcontext)&bench_context_count)
CUresult cuDevicePrimaryCtxRelease(CUdevice device) DOES(bench_context_count--)
CUresult cuCtxSetCurrent(CUcontext context) DOES(current = context)
CUresult cuCtxGetCurrent(CUcontext *context) DOES(*context = current)
CUresult cuCtxGetDevice(CUdevice *device) DOES(*device = 0)
CUresult cuStreamQuery(CUstream stream) DOES()
CUresult cuStreamSynchronize(CUstream stream) DOES()
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **parameters, void **extra) DOES()

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) DOES(*bytes = PAGE_BYTES)
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags) DOES(cuMemAlloc(handle, bytes))
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) DOES(cuMemFree(handle))

/* One pool, which keeps what a pair needs in its cache. */
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) DOES(*pool = (CUmemoryPool)&bench_context_count)
CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) DOES(cuDeviceGetDefaultMemPool(pool, device))
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) DOES(*(uint64_t *)value = attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ? 0 : POOL_BYTES)
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) DOES(cuMemAlloc(address, bytes))
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) DOES(cuMemFree(address))
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) DOES(*context = current)
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) DOES(*status = CU_STREAM_CAPTURE_STATUS_NONE)
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) DOES(*mode = CU_STREAM_CAPTURE_MODE_GLOBAL)
CUresult cuEventCreate(CUevent *event, unsigned flags) DOES(*event = (CUevent)&bench_context_count)
CUresult cuEventRecord(CUevent event, CUstream stream) DOES()

/* Only for the two names that the benchmark asks for. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *result) DOES(*function = name[2] == 'M' ? (void *)cuMemAlloc : (void *)cuStreamQuery)
/* NOLINTEND(misc-unused-parameters) */
