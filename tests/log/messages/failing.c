/* A driver, or an NVML, whose listed calls give the status in $STATUS. It has one device. */
#include <stddef.h>
#include <stdlib.h>

#define FAILS(name)                                                                                \
    int name(void);                                                                                \
    int name(void)                                                                                 \
    {                                                                                              \
        const char *status = getenv("STATUS");                                                     \
        return status ? (int)strtol(status, NULL, 10) : 0;                                         \
    }

FAILS(cuInit)
FAILS(cuKernelGetFunction)
FAILS(cuLibraryGetKernel)
FAILS(cuLaunchKernel)
FAILS(cuMemCreate)
FAILS(cuMemGetHandleForAddressRange)
FAILS(cuMemHostRegister_v2)
FAILS(nvmlDeviceGetMemoryInfo)

int cuDeviceGetCount(int *count);
int cuDeviceGetCount(int *count)
{
    *count = 1;
    return 0;
}

/* With nowhere to answer, it is an invalid value. */
int cuMemGetAllocationGranularity(size_t *granule);
int cuMemGetAllocationGranularity(size_t *granule)
{
    if (granule)
        *granule = 2 << 20;
    return granule ? 0 : 1;
}

int cuDeviceTotalMem_v2(size_t *total);
int cuDeviceTotalMem_v2(size_t *total)
{
    *total = 1 << 30;
    return 0;
}
