/* NVML sees every card of the machine, whatever CUDA_VISIBLE_DEVICES says, and needs no cuInit. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "common/cards.h"
#include "common/report.h"
#include "common/settings.h"
#include "common/stubs.h"
#include "gpusim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_INSTANCE 0xffffffffU

#define TRY(call)                                                                                  \
    do {                                                                                           \
        nvmlReturn_t tried = (call);                                                               \
        if (tried != NVML_SUCCESS)                                                                 \
            return tried;                                                                          \
    } while (0)

struct nvmlDevice_st {
    int card;
};

static struct nvmlDevice_st devices[MAX_CARDS];
static bool is_shared;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int references;
/* A forked child must initialise again. */
static pid_t initialized_in;

static void open_cards(void)
{
    for (int card = 0; card < MAX_CARDS; card++)
        devices[card].card = card;
    is_shared = cards_open();
}

/* Changes the count of initialisations, and says whether there were any before. */
static bool count_references(int change)
{
    pthread_mutex_lock(&lock);
    if (initialized_in != getpid())
        references = 0;
    initialized_in = getpid();
    bool was_initialized = references > 0;
    if (references + change >= 0)
        references += change;
    pthread_mutex_unlock(&lock);
    return was_initialized;
}

nvmlReturn_t nvmlInitWithFlags(unsigned int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)flags;
    pthread_once(&once, open_cards);
    count_references(1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return nvmlInitWithFlags(0);
}

nvmlReturn_t nvmlShutdown(void)
{
    return count_references(-1) ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

const char *nvmlErrorString(nvmlReturn_t status)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "Argument Version Mismatch",
    };
    return status < sizeof texts / sizeof *texts && texts[status] ? texts[status] : "Unknown Error";
}

int sim_unsupported(const char *name)
{
    sim_trace("unsupported %s", name);
    return NVML_ERROR_NOT_SUPPORTED;
}

static nvmlReturn_t check(bool has_valid_arguments)
{
    if (!count_references(0))
        return NVML_ERROR_UNINITIALIZED;
    return has_valid_arguments ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static bool is_device(nvmlDevice_t device)
{
    return (uintptr_t)device - (uintptr_t)devices < sim_settings()->cards * sizeof *device;
}

static nvmlReturn_t give_text(char *buffer, unsigned length, const char *text)
{
    if (strlen(text) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(buffer, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    if (!version)
        return NVML_ERROR_INVALID_ARGUMENT;
    *version = sim_settings()->driver_version;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length)
{
    TRY(check(version));
    return give_text(version, length,
                     sim_settings()->driver_version >= 13000 ? "580.00" : "575.00");
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count)
{
    TRY(check(count));
    *count = sim_settings()->cards;
    return NVML_SUCCESS;
}

/* From a card to its index, or back. */
static int reorder(int position)
{
    return sim_settings()->nvml_reversed ? sim_settings()->cards - 1 - position : position;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
    TRY(check(device && index < (unsigned)sim_settings()->cards));
    *device = &devices[reorder((int)index)];
    return NVML_SUCCESS;
}

static nvmlReturn_t find(void (*describe)(int, char *), const char *wanted, nvmlDevice_t *device)
{
    for (int card = 0; card < sim_settings()->cards; card++) {
        char text[CARD_UUID_TEXT_BYTES];
        describe(card, text);
        if (strcasecmp(text, wanted) == 0) {
            *device = &devices[card];
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    TRY(check(uuid && device));
    return find(card_uuid_text, uuid, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device)
{
    TRY(check(id && device));
    /* NVML writes the domain with eight digits, and CUDA with four. */
    bool has_long_domain = strspn(id, "0") == 8;
    return find(card_pci_text, has_long_domain ? id + 4 : id, device);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned int *index)
{
    TRY(check(is_device(device) && index));
    *index = reorder(device->card);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
    TRY(check(is_device(device) && uuid));
    char text[CARD_UUID_TEXT_BYTES];
    card_uuid_text(device->card, text);
    return give_text(uuid, length, text);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length)
{
    TRY(check(is_device(device) && name));
    return give_text(name, length, CARD_NAME);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    TRY(check(is_device(device) && mode));
    *mode = (nvmlComputeMode_t)sim_settings()->mode[device->card];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    TRY(check(is_device(device) && major && minor));
    *major = sim_settings()->capability_major;
    *minor = sim_settings()->capability_minor;
    return NVML_SUCCESS;
}

/* No card belongs to a fabric. Every field of that answer is zero, in each version. */
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *fabric)
{
    TRY(check(is_device(device) && fabric));
    if (!sim_settings()->nvml_knows_fabric)
        return NVML_ERROR_NOT_SUPPORTED;
    unsigned version = fabric->version;
    if (version != nvmlGpuFabricInfo_v2 && version != nvmlGpuFabricInfo_v3)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memset(fabric, 0,
           version == nvmlGpuFabricInfo_v2 ? sizeof(nvmlGpuFabricInfo_v2_t) : sizeof *fabric);
    fabric->version = version;
    return NVML_SUCCESS;
}

/* With no shared file, the only user there can be is the driver in this process. */
static struct card_user own_use(int card)
{
    struct card_user user = {.pid = getpid()};
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver)
        return user;
    __typeof__(gpusim_own_use) *ask = dlsym(driver, "gpusim_own_use");
    if (ask)
        user.has_context = ask(card, &user.bytes);
    dlclose(driver);
    return user;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    TRY(check(is_device(device) && memory));
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (sim_settings()->is_integrated)
        return NVML_ERROR_NOT_SUPPORTED;
    size_t usable = sim_settings()->memory[device->card];
    size_t used = is_shared ? card_used(device->card) : own_use(device->card).bytes;
    memory->reserved = sim_settings()->nvml_reserved;
    memory->total = usable + memory->reserved;
    memory->used = used < usable ? used : usable;
    memory->free = usable - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    TRY(check(memory));
    nvmlMemory_v2_t detailed = {.version = nvmlMemory_v2};
    TRY(nvmlDeviceGetMemoryInfo_v2(device, &detailed));
    *memory = (nvmlMemory_t){detailed.total, detailed.free, detailed.used + detailed.reserved};
    return NVML_SUCCESS;
}

/* A process is listed only while it has a context. */
static unsigned running_processes(int card, struct card_user users[MAX_PROCESSES])
{
    if (!is_shared)
        users[0] = own_use(card);
    int count = is_shared ? card_users(card, users) : 1;
    unsigned running = 0;
    for (int i = 0; i < count; i++)
        if (users[i].has_context)
            users[running++] = users[i];
    return running;
}

static nvmlReturn_t list_users(nvmlDevice_t device, unsigned *count, const void *output,
                               struct card_user users[MAX_PROCESSES])
{
    TRY(check(is_device(device) && count && (output || *count == 0)));
    unsigned room = *count;
    *count = running_processes(device->card, users);
    return *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static void free_users(struct card_user **users)
{
    free(*users);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_t *processes)
{
    struct card_user *users __attribute__((cleanup(free_users))) =
        sim_calloc(MAX_PROCESSES, sizeof *users);
    TRY(list_users(device, count, processes, users));
    for (unsigned i = 0; i < *count; i++)
        processes[i] = (nvmlProcessInfo_t){users[i].pid, users[i].bytes, NO_INSTANCE, NO_INSTANCE};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned int *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    struct card_user *users __attribute__((cleanup(free_users))) =
        sim_calloc(MAX_PROCESSES, sizeof *users);
    TRY(list_users(device, count, processes, users));
    for (unsigned i = 0; i < *count; i++)
        processes[i] = (nvmlProcessInfo_v1_t){users[i].pid, users[i].bytes};
    return NVML_SUCCESS;
}

/* No card has a display. */
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                      nvmlProcessInfo_t *processes)
{
    TRY(check(is_device(device) && count && (processes || *count == 0)));
    *count = 0;
    return NVML_SUCCESS;
}

#define OLDER_NAME(older, newer) __typeof__(newer)(older) __attribute__((alias(#newer)))

OLDER_NAME(nvmlInit, nvmlInit_v2);
OLDER_NAME(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2);
OLDER_NAME(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);
OLDER_NAME(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);
OLDER_NAME(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);
OLDER_NAME(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);
