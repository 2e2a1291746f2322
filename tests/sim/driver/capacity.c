/* The places where memory can be, and how much each has left. */
#include "driver.h"

static size_t host_used;

static bool try_take(int place, size_t bytes)
{
    if (place != HOST)
        return card_take(device_card(place), bytes);
    if (bytes > sim_settings()->host_memory - host_used)
        return false;
    host_used += bytes;
    return true;
}

bool capacity_take(int place, size_t bytes)
{
    physical_collect();
    if (try_take(place, bytes))
        return true;
    if (sim_settings()->pools_yield) {
        pools_yield(place);
        if (try_take(place, bytes))
            return true;
    }
    sim_trace("refuse device=%d bytes=%zu", place, bytes);
    return false;
}

void capacity_give_back(int place, size_t bytes)
{
    if (place == HOST)
        host_used -= bytes;
    else
        card_give_back(device_card(place), bytes);
}

CUresult location_place(const CUmemLocation *location, int *place)
{
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE) {
        REQUIRE_DEVICE(location->id);
        *place = location->id;
        return CUDA_SUCCESS;
    }
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN) {
        REQUIRE_VALUE(location->localized.localityDomainId < sim_settings()->locality_domains);
        *place = location->localized.deviceId;
        REQUIRE_DEVICE(*place);
        return CUDA_SUCCESS;
    }
    REQUIRE_VALUE(location->type == CU_MEM_LOCATION_TYPE_HOST ||
                  (location->type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location->id == 0));
    if (location->type == CU_MEM_LOCATION_TYPE_HOST)
        REQUIRE_VALUE(!sim_settings()->refuses_plain_host);
    else
        REQUIRE_VALUE(!sim_settings()->refuses_host_numa);
    *place = HOST;
    return CUDA_SUCCESS;
}

CUresult access_apply(unsigned *devices, const CUmemAccessDesc *access, size_t count)
{
    REQUIRE_VALUE(access || count == 0);
    unsigned granted = *devices;
    for (size_t i = 0; i < count; i++) {
        int place;
        TRY(location_place(&access[i].location, &place));
        unsigned bit = place == HOST ? 0 : 1U << place;
        granted = access[i].flags ? granted | bit : granted & ~bit;
    }
    *devices = granted;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    ENTER_CONTEXT(context);
    physical_collect();
    int card = device_card(context->device);
    size_t total = sim_settings()->memory[card];
    /* Page cache is not called free, though it gives way to any allocation. */
    size_t used = card_used(card) + sim_settings()->page_cache;
    if (free_bytes)
        *free_bytes = used < total ? total - used : 0;
    if (total_bytes)
        *total_bytes = total;
    return CUDA_SUCCESS;
}
