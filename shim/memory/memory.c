#include "memory/memory.h"

#include "memory/account.h"
#include "memory/caches.h"
#include "memory/reserve.h"
#include "vendor/driver.h"

struct gs_memory gs_memory_of(int device, uint64_t free, uint64_t total)
{
    gs_caches_refresh(device);
    struct gs_usage usage = gs_account_usage(device);
    struct gs_memory memory = {
        .device = device,
        .total = total,
        .free = free,
        .limit = gs_account_limit(device),
        .used = usage.own,
        .others = usage.others,
    };
    memory.reserve = gs_reserve(&memory);
    return memory;
}

bool gs_memory_now(struct gs_memory *memory)
{
    int device;
    size_t free = 0, total = 0;
    if (!gs_current_device(&device) || gs_card_memory(&free, &total) != CUDA_SUCCESS)
        return false;
    *memory = gs_memory_of(device, free, total);
    return true;
}

bool gs_card_is_nearly_full(void)
{
    struct gs_memory memory;
    return gs_memory_now(&memory) && gs_is_nearly_full(&memory);
}
