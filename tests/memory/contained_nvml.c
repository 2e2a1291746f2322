/*
 * NVML as a container sees it, over the simulator's, which REAL_NVML names. Its pids are not ours,
 * or with NVML_LIST=none it lists no process. AFTER_FIRST_SURVEY is a command for a neighbour.
 */
#include <dlfcn.h>
#include <nvml.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(dlopen(getenv("REAL_NVML"), RTLD_NOW), #name))

nvmlReturn_t nvmlInit_v2(void)
{
    return REAL(nvmlInit_v2)();
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    return REAL(nvmlDeviceGetHandleByUUID)(uuid, device);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    return REAL(nvmlDeviceGetMemoryInfo)(device, memory);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    static int surveys;
    const char *list = getenv("NVML_LIST"), *command = getenv("AFTER_FIRST_SURVEY");
    nvmlReturn_t status = REAL(nvmlDeviceGetComputeRunningProcesses_v3)(device, count, processes);
    for (unsigned i = 0; status == NVML_SUCCESS && i < *count; i++)
        processes[i].pid += 1 << 23;
    if (command && surveys++ == 0 && system(command) != 0)
        abort();
    return list && strcmp(list, "none") == 0 ? NVML_ERROR_NOT_SUPPORTED : status;
}
