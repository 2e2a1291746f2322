/* As much of NVML as HAMi-core needs. It finds its own pid by seeing a context come and go. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include "driver.h"

#include <nvml.h>
#include <stdio.h>
#include <unistd.h>

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t card, void *samples, unsigned *count,
                                             unsigned long long since);

nvmlReturn_t nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 1;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *card)
{
    *card = (nvmlDevice_t)&bench_context_count;
    return index ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t card, char *uuid, unsigned length)
{
    (void)card;
    snprintf(uuid, length, "GPU-00000000-0000-0000-0000-000000000000");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t card, unsigned *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    (void)card;
    *count = bench_context_count > 0;
    if (*count)
        processes[0] = (nvmlProcessInfo_v1_t){(unsigned)getpid(), 0};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t card, void *samples, unsigned *count,
                                             unsigned long long since)
{
    (void)card, (void)samples, (void)since;
    *count = 0;
    return NVML_SUCCESS;
}
