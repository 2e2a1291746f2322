/* As much of driver 535.54's NVML as a wait needs. Its list of processes has longer entries. */
#include <stdint.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

struct process {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
    uint64_t protected_bytes;
};

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const void **card)
{
    *card = uuid;
    return 0;
}

int nvmlDeviceGetMemoryInfo(const void *card, uint64_t total_free_used[3])
{
    (void)card;
    total_free_used[0] = total_free_used[2] = 1 << 30;
    total_free_used[1] = 0;
    return 0;
}

/* No process can have these pids. */
int nvmlDeviceGetComputeRunningProcesses_v3(const void *card, unsigned *count, struct process *list)
{
    (void)card;
    *count = 3;
    for (unsigned i = 0; i < *count; i++)
        list[i] = (struct process){5000001 + i, (uint64_t)(3 - i) * 100 << 20, ~0U, ~0U, 0};
    return 0;
}

/* It came with that driver. */
int nvmlDeviceGetConfComputeMemSizeInfo(void)
{
    return 0;
}
