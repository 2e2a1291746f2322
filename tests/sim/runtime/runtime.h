/* What the files of the simulated runtime share. It never links to the driver. */
#ifndef GPUSIM_RUNTIME_H
#define GPUSIM_RUNTIME_H

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>

#if CUDART_VERSION < 13000
#define CAPTURE_INFO_VERSION 11030
#else
#define CAPTURE_INFO_VERSION 12030
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v3
#endif

/* Each call is asked for at the version that introduced the variant which cuda.h declares. */
#define DRIVER_CALLS(X)                                                                            \
    X(cuInit, 2000)                                                                                \
    X(cuDriverGetVersion, 2020)                                                                    \
    X(cuGetProcAddress, 12000)                                                                     \
    X(cuDeviceGetCount, 2000)                                                                      \
    X(cuDeviceGetName, 2000)                                                                       \
    X(cuDeviceGetUuid, 9020)                                                                       \
    X(cuDeviceGetPCIBusId, 4010)                                                                   \
    X(cuDeviceGetAttribute, 2000)                                                                  \
    X(cuDeviceTotalMem, 3020)                                                                      \
    X(cuDeviceCanAccessPeer, 4000)                                                                 \
    X(cuDevicePrimaryCtxRetain, 7000)                                                              \
    X(cuDevicePrimaryCtxRelease, 11000)                                                            \
    X(cuDevicePrimaryCtxReset, 11000)                                                              \
    X(cuDevicePrimaryCtxGetState, 7000)                                                            \
    X(cuCtxGetCurrent, 4000)                                                                       \
    X(cuCtxSetCurrent, 4000)                                                                       \
    X(cuCtxGetDevice, 2000)                                                                        \
    X(cuCtxGetId, 12000)                                                                           \
    X(cuCtxGetStreamPriorityRange, 5050)                                                           \
    X(cuCtxSynchronize, 2000)                                                                      \
    X(cuCtxEnablePeerAccess, 4000)                                                                 \
    X(cuMemGetInfo, 3020)                                                                          \
    X(cuMemAlloc, 3020)                                                                            \
    X(cuMemAllocPitch, 3020)                                                                       \
    X(cuMemAllocManaged, 6000)                                                                     \
    X(cuMemFree, 3020)                                                                             \
    X(cuMemHostAlloc, 2020)                                                                        \
    X(cuMemFreeHost, 2000)                                                                         \
    X(cuMemHostRegister, 6050)                                                                     \
    X(cuMemHostUnregister, 4000)                                                                   \
    X(cuMemHostGetDevicePointer, 3020)                                                             \
    X(cuPointerGetAttribute, 4000)                                                                 \
    X(cuPointerGetAttributes, 7000)                                                                \
    X(cuMemAllocAsync, 11020)                                                                      \
    X(cuMemAllocFromPoolAsync, 11020)                                                              \
    X(cuMemFreeAsync, 11020)                                                                       \
    X(cuDeviceGetDefaultMemPool, 11020)                                                            \
    X(cuMemPoolCreate, 11020)                                                                      \
    X(cuMemPoolDestroy, 11020)                                                                     \
    X(cuMemPoolGetAttribute, 11020)                                                                \
    X(cuMemPoolSetAttribute, 11020)                                                                \
    X(cuMemPoolSetAccess, 11020)                                                                   \
    X(cuMemPoolTrimTo, 11020)                                                                      \
    X(cuMemcpy, 4000)                                                                              \
    X(cuMemcpyHtoD, 3020)                                                                          \
    X(cuMemcpyDtoH, 3020)                                                                          \
    X(cuMemcpyDtoD, 3020)                                                                          \
    X(cuMemcpyAsync, 4000)                                                                         \
    X(cuMemcpyHtoDAsync, 3020)                                                                     \
    X(cuMemcpyDtoHAsync, 3020)                                                                     \
    X(cuMemcpyDtoDAsync, 3020)                                                                     \
    X(cuMemsetD8, 3020)                                                                            \
    X(cuMemsetD8Async, 3020)                                                                       \
    X(cuStreamCreateWithPriority, 5050)                                                            \
    X(cuStreamDestroy, 4000)                                                                       \
    X(cuStreamSynchronize, 2000)                                                                   \
    X(cuStreamQuery, 2000)                                                                         \
    X(cuStreamWaitEvent, 3020)                                                                     \
    X(cuStreamGetPriority, 5050)                                                                   \
    X(cuEventCreate, 2000)                                                                         \
    X(cuEventDestroy, 4000)                                                                        \
    X(cuEventRecord, 2000)                                                                         \
    X(cuEventRecordWithFlags, 11010)                                                               \
    X(cuEventQuery, 2000)                                                                          \
    X(cuEventSynchronize, 2000)                                                                    \
    X(cuEventElapsedTime, 2000)                                                                    \
    X(cuStreamBeginCapture, 10010)                                                                 \
    X(cuStreamEndCapture, 10000)                                                                   \
    X(cuStreamIsCapturing, 10000)                                                                  \
    X(cuStreamGetCaptureInfo, CAPTURE_INFO_VERSION)                                                \
    X(cuThreadExchangeStreamCaptureMode, 10010)                                                    \
    X(cuGraphGetNodes, 10000)                                                                      \
    X(cuGraphInstantiateWithFlags, 11040)                                                          \
    X(cuGraphLaunch, 10000)                                                                        \
    X(cuGraphExecDestroy, 10000)                                                                   \
    X(cuGraphDestroy, 10000)                                                                       \
    X(cuDeviceGraphMemTrim, 11040)                                                                 \
    X(cuDeviceSetGraphMemAttribute, 11040)                                                         \
    X(cuDeviceGetGraphMemAttribute, 11040)                                                         \
    X(cuModuleLoadData, 2000)                                                                      \
    X(cuModuleGetFunction, 2000)                                                                   \
    X(cuLaunchKernel, 4000)                                                                        \
    X(cuLaunchHostFunc, 10000)

struct driver {
#define MEMBER(name, version) __typeof__(name) *(name);
    DRIVER_CALLS(MEMBER)
#undef MEMBER
    bool is_per_thread;
};

extern struct driver legacy_driver, per_thread_driver;

/*
 * Inside the runtime a status is an int, because the driver's numbers are also the runtime's.
 * Each of the first three does what the one before it does, and more.
 */
int runtime_load(void);
int runtime_initialize(void);
int runtime_activate(void);
cudaError_t runtime_result(int status);
void runtime_clear_error(void);

/* Under GPUSIM_RUNTIME_LOCK, one lock is held all through each call that reaches the driver. */
void runtime_lock(void);
void runtime_unlock(void);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int tried = (call);                                                                        \
        if (tried != 0)                                                                            \
            return tried;                                                                          \
    } while (0)

/* Defines an export that runs `prepare`, then `call` with `driver` in scope, and notes a failure.
 */
#define DEFINE_WITH(table, prepare, name, parameters, call)                                        \
    cudaError_t name parameters;                                                                   \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        __attribute__((unused)) const struct driver *driver = &(table);                            \
        runtime_lock();                                                                            \
        int prepared = (prepare)();                                                                \
        int result = prepared ? prepared : (int)(call);                                            \
        runtime_unlock();                                                                          \
        return runtime_result(result);                                                             \
    }

#define DEVICE_CALL(name, parameters, call)                                                        \
    DEFINE_WITH(legacy_driver, runtime_initialize, name, parameters, call)

#define CONTEXT_CALL(name, parameters, call)                                                       \
    DEFINE_WITH(legacy_driver, runtime_activate, name, parameters, call)

/* Also defines the variant for programs built with a per-thread default stream. */
#define STREAM_CALL(name, suffix, parameters, call)                                                \
    CONTEXT_CALL(name, parameters, call)                                                           \
    DEFINE_WITH(per_thread_driver, runtime_activate, name##suffix, parameters, call)

#endif
