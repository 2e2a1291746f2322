#include "memory/memory.h"

#include "memory/account.h"
#include "memory/pools.h"
#include "memory/post.h"
#include "settings/settings.h"
#include "vendor/driver.h"

_Atomic uint64_t gs_memory_queries;

struct gs_memory gs_memory_of(int device, uint64_t free, uint64_t total)
{
    gs_pools_refresh(device);
    struct gs_usage usage = gs_account_usage(device);
    struct gs_memory memory = {
        .device = device,
        .total = total,
        .free = total ? gs_sub_saturating(free, gs_promises_on(device).to_others) : free,
        .limit = gs_account_limit(device),
        .used = usage.own,
        .others = usage.others,
    };
    if (gs_may_intervene() && gs_settings()->reserve != GS_AUTO)
        memory.reserve = gs_settings()->reserve;
    return memory;
}

bool gs_memory_by_driver(struct gs_memory *memory)
{
    int device;
    size_t free = 0, total = 0;
    if (!gs_current_device(&device) || gs_card_memory(&free, &total) != CUDA_SUCCESS)
        return false;
    *memory = gs_memory_of(device, free, total);
    return true;
}

bool gs_memory_now(struct gs_memory *memory)
{
    if (!gs_memory_by_driver(memory))
        return false;
    memory->free = gs_device_available(memory->device, memory->free);
    return true;
}

struct gs_memory gs_memory_on(int device)
{
    struct gs_memory memory;
    return gs_memory_now(&memory) && memory.device == device ? memory : gs_memory_of(device, 0, 0);
}

uint64_t gs_obtainable(const struct gs_memory *memory)
{
    return gs_add_saturating(gs_room(memory), gs_pools_unused(memory->device));
}
