/* NVML's figures under a limit. A program may ask for them and never start CUDA. */
#include "group/group.h"
#include "memory/memory.h"
#include "nvml_api.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>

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

/* Takes the card's real figures. False if no limit applies to it, so that they stand. */
static bool find_limited(struct gs_library *nvml, void *handle, struct gs_memory *memory)
{
    if (!gs_settings()->limit.is_set || !gs_may_intervene())
        return false;
    struct nvml_device card = {.handle = handle};
    card.has_uuid =
        gs_real_nvmlDeviceGetUUID(nvml, handle, card.name, sizeof card.name) == NVML_SUCCESS &&
        gs_uuid_parse(card.name, &card.uuid);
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
