/* NVML's figures under a limit. A program may ask for them and never start CUDA. */
#include "vendor/nvml.h"
#include "group/group.h"
#include "memory/memory.h"
#include "nvml_api.h"
#include "record/record.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOT_VISIBLE (-1)

/* A device as NVML names it. Its UUID is how we match it with one of CUDA's ordinals. */
struct nvml_device {
    void *handle;
    char name[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    struct gs_uuid uuid;
    bool has_uuid;
};

/* Whether an entry of CUDA_VISIBLE_DEVICES names the card. */
static bool is_named(const struct nvml_device *card, unsigned index, const char *entry,
                     size_t length)
{
    char *end;
    unsigned long number = strtoul(entry, &end, 10);
    return end != entry ? number == index : length && strncmp(card->name, entry, length) == 0;
}

/* Guesses CUDA's ordinal, since we may not start CUDA to ask. CUDA numbers the cards as NVML does
 * if they are all alike, or if CUDA_DEVICE_ORDER tells it to. */
static int likely_ordinal(struct gs_library *nvml, const struct nvml_device *card)
{
    unsigned index = UINT_MAX;
    gs_real_nvmlDeviceGetIndex(nvml, card->handle, &index);
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    if (!entry)
        return index < GS_MAX_DEVICES ? (int)index : NOT_VISIBLE;
    for (int ordinal = 0; *entry && ordinal < GS_MAX_DEVICES; ordinal++) {
        size_t length = strcspn(entry, ",");
        if (is_named(card, index, entry, length))
            return ordinal;
        entry += length + (entry[length] == ',');
    }
    return NOT_VISIBLE;
}

static bool is_same_on_every_device(const struct gs_limit *limit)
{
    return memcmp(limit->of_device, limit->of_device + 1,
                  sizeof limit->of_device - sizeof *limit->of_device) == 0;
}

static void fill_without_cuda(struct gs_library *nvml, const struct nvml_device *card,
                              struct gs_memory *memory)
{
    const struct gs_limit *limit = &gs_settings()->limit;
    int ordinal = is_same_on_every_device(limit) ? 0 : likely_ordinal(nvml, card);
    if (ordinal == NOT_VISIBLE)
        return;
    memory->limit = gs_cap_bytes(limit->of_device[ordinal], memory->total);
    memory->others = card->has_uuid ? gs_group_total(&card->uuid) : 0;
}

static int ordinal_of(struct gs_library *nvml, const struct nvml_device *card, int count)
{
    int ordinal = card->has_uuid ? NOT_VISIBLE : likely_ordinal(nvml, card);
    for (int device = 0; card->has_uuid && device < count; device++)
        if (memcmp(gs_device_uuid(device).bytes, card->uuid.bytes, sizeof card->uuid) == 0)
            ordinal = device;
    return ordinal < count ? ordinal : NOT_VISIBLE;
}

static struct nvml_device identify(struct gs_library *nvml, void *handle)
{
    struct nvml_device card = {.handle = handle};
    card.has_uuid =
        gs_real_nvmlDeviceGetUUID(nvml, handle, card.name, sizeof card.name) == NVML_SUCCESS &&
        gs_uuid_parse(card.name, &card.uuid);
    return card;
}

/* Takes the card's real figures. False if no limit applies to it, so that they stand. */
static bool find_limited(struct gs_library *nvml, void *handle, struct gs_memory *memory)
{
    if (!gs_settings()->limit.is_set || !gs_may_intervene())
        return false;
    struct nvml_device card = identify(nvml, handle);
    memory->limit = GS_UNLIMITED;
    int count = gs_cuda_is_in_use ? gs_device_count() : 0;
    int ordinal = count ? ordinal_of(nvml, &card, count) : NOT_VISIBLE;
    if (!count)
        fill_without_cuda(nvml, &card, memory);
    else if (ordinal != NOT_VISIBLE)
        *memory = gs_memory_of(ordinal, memory->free, memory->total);
    return memory->limit != GS_UNLIMITED;
}

int gs_hook_nvmlDeviceGetMemoryInfo(struct gs_call *call, void *handle, void *figures)
{
    nvmlMemory_t *reported = figures;
    int status = gs_real_nvmlDeviceGetMemoryInfo(call->library, handle, figures);
    if (status != NVML_SUCCESS)
        return status;
    struct gs_memory memory = {.total = reported->total, .free = reported->free};
    if (find_limited(call->library, handle, &memory))
        *reported = (nvmlMemory_t){gs_budget(&memory), gs_room(&memory),
                                   gs_budget(&memory) - gs_room(&memory)};
    return status;
}

int gs_hook_nvmlDeviceGetMemoryInfo_v2(struct gs_call *call, void *handle, void *figures)
{
    nvmlMemory_v2_t *reported = figures;
    int status = gs_real_nvmlDeviceGetMemoryInfo_v2(call->library, handle, figures);
    if (status != NVML_SUCCESS)
        return status;
    struct gs_memory memory = {.total = reported->total, .free = reported->free};
    if (find_limited(call->library, handle, &memory))
        *reported = (nvmlMemory_v2_t){reported->version, gs_budget(&memory), 0, gs_room(&memory),
                                      gs_budget(&memory) - gs_room(&memory)};
    return status;
}

/* The entry of a list that is being looked at, and its process's charge if it is in the group. */
struct listed {
    nvmlProcessInfo_t entry;
    bool is_member;
};

static struct listed as_member(nvmlProcessInfo_t entry, uint64_t charge)
{
    entry.usedGpuMemory = charge;
    return (struct listed){entry, true};
}

static void find_member(const struct gs_member *member, int slot, void *context)
{
    (void)slot;
    struct listed *listed = context;
    if (member->pid == (int32_t)listed->entry.pid)
        *listed = as_member(listed->entry, member->held);
}

/*
 * A monitor must add up. So the group's processes are shown with their charges, and any other only
 * for what it takes out of the limit's room. In a container no pid is known as the group's.
 */
static void fit_to_limit(const struct nvml_device *card, const struct gs_memory *memory,
                         bool shows_others, unsigned *count, char *entries)
{
    size_t step = gs_nvml_entry_bytes(), kept = 0;
    uint64_t left = gs_budget(memory) - gs_room(memory);
    for (int is_turn_of_members = 1; is_turn_of_members >= 0; is_turn_of_members--)
        for (size_t i = kept; i < *count; i++) {
            struct listed listed = {.is_member = false};
            memcpy(&listed.entry, entries + i * step, sizeof listed.entry);
            if (listed.entry.pid == (unsigned)getpid())
                listed = as_member(listed.entry, memory->used);
            else if (is_turn_of_members && card->has_uuid)
                gs_group_list(&card->uuid, find_member, &listed);
            if (is_turn_of_members ? !listed.is_member : !left || !shows_others)
                continue;
            listed.entry.usedGpuMemory = gs_min(listed.entry.usedGpuMemory, left);
            left -= listed.entry.usedGpuMemory;
            memmove(entries + i * step, entries + kept * step, step);
            memcpy(entries + kept++ * step, &listed.entry, sizeof listed.entry);
        }
    *count = (unsigned)kept;
}

/* That the list is longer, or cannot be had here, is an answer and no failure. */
int gs_hook_nvmlDeviceGetComputeRunningProcesses_v3(struct gs_call *call, void *handle,
                                                    unsigned *count, void *entries)
{
    gs_type_nvmlDeviceGetComputeRunningProcesses_v3 *real = gs_real_function(call);
    int status = real(handle, count, entries);
    call->is_recorded = status == NVML_ERROR_INSUFFICIENT_SIZE ||
                        status == NVML_ERROR_NOT_SUPPORTED || status == NVML_ERROR_NO_PERMISSION;
    nvmlMemory_t figures = {0};
    if (status != NVML_SUCCESS || !entries || !gs_settings()->limit.is_set ||
        gs_real_nvmlDeviceGetMemoryInfo(call->library, handle, &figures) != NVML_SUCCESS)
        return status;
    struct gs_memory memory = {.total = figures.total, .free = figures.free};
    struct nvml_device card = identify(call->library, handle);
    if (find_limited(call->library, handle, &memory))
        fit_to_limit(&card, &memory, strstr(gs_call_name(call), "Compute"), count, entries);
    return status;
}

GS_SAME_HOOK(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);
GS_SAME_HOOK(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);
GS_SAME_HOOK(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses_v3);
