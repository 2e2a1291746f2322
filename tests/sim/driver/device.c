/* The cards that this process may see, and what they say about themselves. */
#include "driver.h"

#include <limits.h>
#include <stdio.h>

/* The highest attribute number of CUDA 13.0. Of the later ones, only the count of domains is known.
 */
#define LAST_ATTRIBUTE 147

static int cards[MAX_CARDS];
static int count;

/* The card that an index, a UUID or an unambiguous start of one names, or -1. */
static int card_named(const char *name, size_t length)
{
    char *end;
    long index = strtol(name, &end, 10);
    if (length > 0 && end == name + length)
        return index >= 0 && index < sim_settings()->cards ? (int)index : -1;

    int matches = 0, found = -1;
    for (int card = 0; card < sim_settings()->cards; card++) {
        char uuid[CARD_UUID_TEXT_BYTES];
        card_uuid_text(card, uuid);
        if (length > strlen("GPU-") && strncmp(uuid, name, length) == 0) {
            matches++;
            found = card;
        }
    }
    return matches == 1 ? found : -1;
}

/* The list ends at the first entry that names no card. */
static CUresult read_visible(const char *list)
{
    unsigned seen = 0;
    while (*list) {
        size_t length = strcspn(list, ",");
        int card = card_named(list, length);
        if (card < 0)
            break;
        REQUIRE(!(seen & 1U << card), CUDA_ERROR_INVALID_DEVICE);
        seen |= 1U << card;
        cards[count++] = card;
        list += length + (list[length] == ',');
    }
    return CUDA_SUCCESS;
}

CUresult devices_find(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    count = 0;
    if (visible)
        TRY(read_visible(visible));
    else
        for (; count < sim_settings()->cards; count++)
            cards[count] = count;
    return count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

int device_count(void)
{
    return count;
}

int device_card(CUdevice device)
{
    return cards[device];
}

CUresult cuDeviceGetCount(int *devices)
{
    ENTER();
    REQUIRE_VALUE(devices);
    *devices = count;
    return CUDA_SUCCESS;
}

static CUresult check_query(const void *answer, CUdevice device)
{
    ENTER();
    REQUIRE_VALUE(answer);
    REQUIRE_DEVICE(device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    TRY(check_query(name, device));
    REQUIRE_VALUE(length > 0);
    snprintf(name, length, "%s", CARD_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    TRY(check_query(uuid, device));
    card_uuid(cards[device], (unsigned char *)uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    return cuDeviceGetUuid_v2(uuid, device);
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device)
{
    TRY(check_query(id, device));
    REQUIRE_VALUE(length >= CARD_PCI_TEXT_BYTES);
    card_pci_text(cards[device], id);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    TRY(check_query(bytes, device));
    *bytes = sim_settings()->memory[cards[device]];
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    TRY(check_query(can, device));
    REQUIRE_DEVICE(peer);
    *can = device != peer;
    return CUDA_SUCCESS;
}

static const int fixed_attributes[LAST_ATTRIBUTE + 1] = {
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 49152,
    [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = 65536,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1500000,
    [CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT] = STEP_BYTES,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 32,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
    [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 7000000,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 256,
    [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 4194304,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 1536,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT] = 32,
    [CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 102400,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 101376,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 16,
    [CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
};

static int attribute_of(int card, CUdevice_attribute attribute)
{
    const struct settings *settings = sim_settings();
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
        return (int)settings->mode[card];
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
        return settings->is_integrated;
    case CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT:
        return settings->locality_domains;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return card_pci_bus(card);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return settings->capability_major;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return settings->capability_minor;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
        return !settings->managed_is_resident;
    default:
        return fixed_attributes[attribute];
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    TRY(check_query(value, device));
    REQUIRE_VALUE((attribute > 0 && attribute <= LAST_ATTRIBUTE) ||
                  (attribute == CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT &&
                   sim_settings()->locality_domains));
    *value = attribute_of(cards[device], attribute);
    return CUDA_SUCCESS;
}
