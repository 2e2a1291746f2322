/* NVML's view of the cards that the driver uses. */
#include "common/check.h"

#include <nvml.h>
#include <unistd.h>

static nvmlDevice_t device_at(unsigned index)
{
    nvmlDevice_t device;
    OK(nvmlInit());
    OK(nvmlDeviceGetHandleByIndex(index, &device));
    return device;
}

static nvmlMemory_t memory_of(nvmlDevice_t device)
{
    nvmlMemory_t memory;
    OK(nvmlDeviceGetMemoryInfo(device, &memory));
    return memory;
}

static void hold_some(void)
{
    start();
    allocate(100 * MIB);
}

CASE(only_the_first_form_counts_reserved_memory_as_used)
{
    set("GPUSIM_NVML_RESERVED", "10M");
    hold_some();
    nvmlDevice_t device = device_at(0);
    nvmlMemory_v2_t detailed = {0};
    EQUAL(nvmlDeviceGetMemoryInfo_v2(device, &detailed), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    detailed.version = nvmlMemory_v2;
    OK(nvmlDeviceGetMemoryInfo_v2(device, &detailed));
    EQUAL(detailed.used, 116 * MIB);
    EQUAL(detailed.reserved, 10 * MIB);
    EQUAL(memory_of(device).used, 126 * MIB);
    EQUAL(memory_of(device).free, (1024 - 116) * MIB);
    EQUAL(memory_of(device).total, 1034 * MIB);
}

CASE(processes_are_listed_while_they_have_a_context)
{
    set_to_new_file("GPUSIM_STATE");
    pid_t holder = hold_in_child(hold_some);
    nvmlDevice_t device = device_at(0);
    nvmlProcessInfo_t processes[2];
    unsigned count = 0;
    start();
    EQUAL(nvmlDeviceGetComputeRunningProcesses(device, &count, NULL), NVML_ERROR_INSUFFICIENT_SIZE);
    EQUAL(count, 2);
    OK(nvmlDeviceGetComputeRunningProcesses(device, &count, processes));
    EQUAL(processes[0].pid, holder);
    EQUAL(processes[0].usedGpuMemory, 116 * MIB);
    EQUAL(processes[1].pid, getpid());
    end_child(holder);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(nvmlDeviceGetComputeRunningProcesses(device, &count, processes));
    EQUAL(count, 0);
    EQUAL(memory_of(device).used, 0);
}

CASE(indices_differ_from_cudas_but_identities_agree)
{
    set("GPUSIM_DEVICES", "3");
    set("GPUSIM_MEMORY", "1G,2G,3G");
    set("GPUSIM_NVML_ORDER", "reversed");
    nvmlDevice_t first = device_at(0), found;
    EQUAL(memory_of(first).total, 3 * GIB);
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE], pci[32];
    OK(nvmlDeviceGetUUID(first, uuid, sizeof uuid));
    OK(nvmlDeviceGetHandleByUUID(uuid, &found));
    EQUAL(found, first);

    set("CUDA_VISIBLE_DEVICES", uuid);
    start();
    OK(cuDeviceGetPCIBusId(pci, sizeof pci, 0));
    OK(nvmlDeviceGetHandleByPciBusId(pci, &found));
    EQUAL(found, first);
    EQUAL(memory_of(first).used, 16 * MIB);
    unsigned count;
    OK(nvmlDeviceGetCount(&count));
    EQUAL(count, 3);
}

CASE(no_card_belongs_to_a_fabric)
{
    nvmlGpuFabricInfoV_t fabric = {.state = 1, .healthSummary = 1};
    EQUAL(nvmlDeviceGetGpuFabricInfoV(device_at(0), &fabric), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    fabric.version = nvmlGpuFabricInfo_v2;
    OK(nvmlDeviceGetGpuFabricInfoV(device_at(0), &fabric));
    EQUAL(fabric.state, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED);
    EQUAL(fabric.healthSummary, 1);
    fabric.version = nvmlGpuFabricInfo_v3;
    OK(nvmlDeviceGetGpuFabricInfoV(device_at(0), &fabric));
    EQUAL(fabric.healthSummary, 0);
}

CASE(the_question_about_a_fabric_can_be_unsupported)
{
    set("GPUSIM_NVML_FABRIC", "unsupported");
    nvmlGpuFabricInfoV_t fabric = {.version = nvmlGpuFabricInfo_v3};
    EQUAL(nvmlDeviceGetGpuFabricInfoV(device_at(0), &fabric), NVML_ERROR_NOT_SUPPORTED);
}

static void expect_uninitialized(void)
{
    EQUAL(nvmlDeviceGetCount(&(unsigned){0}), NVML_ERROR_UNINITIALIZED);
}

CASE(each_process_must_initialise)
{
    expect_uninitialized();
    OK(nvmlInit());
    in_child(expect_uninitialized);
    OK(nvmlShutdown());
    expect_uninitialized();
}
