/*
 * cuMemCreate. The contents of all handles lie in one sparse file, so that a handle can be mapped
 * twice and costs no descriptor. An exported descriptor is a new opening of that file, positioned
 * at the handle's contents and holding a lock there. The lock lasts until the last copy of the
 * descriptor is closed, in whichever process, and so tells when the memory can go.
 */
#include "physical.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEADER_BYTES ((off_t)POISON_CHUNK_BYTES)
#define HEADER_MAGIC 0x67707573696d564dULL

/* Precedes the contents of an exported handle. */
struct header {
    uint64_t magic;
    size_t bytes;
    CUmemAllocationProp properties;
    int card;
};

/* Released and unmapped here, but perhaps still open elsewhere. */
static struct physical *lingering;

static void place_in_file(struct physical *physical)
{
    static int file = -1;
    static off_t end;
    if (file < 0)
        file = memfd_create("gpusim-memory", MFD_CLOEXEC);
    physical->file = file;
    physical->offset = end + HEADER_BYTES;
    end = physical->offset + (off_t)physical->bytes;
    if (file < 0 || ftruncate(file, end) != 0)
        sim_abort("cannot grow the file behind cuMemCreate: %m");
}

struct physical *physical_of(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = (struct physical *)handle;
    return handle_is(physical, HANDLE_PHYSICAL) && physical->references > 0 ? physical : NULL;
}

void physical_map(const struct physical *physical, void *at, size_t bytes)
{
    if (mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical->file,
             physical->offset) == MAP_FAILED)
        sim_abort("the host cannot map %zu bytes: %m", bytes);
}

static void write_at(int file, const void *data, size_t bytes, off_t offset)
{
    if (pwrite(file, data, bytes, offset) != (ssize_t)bytes)
        sim_abort("cannot write the file behind cuMemCreate: %m");
}

/* For memory that is about to be read without a resolve in this process. */
void physical_poison_all(struct physical *physical)
{
    static char poison[POISON_CHUNK_BYTES];
    if (!physical->poisoned || !sim_settings()->computes)
        return;
    memset(poison, 0xff, sizeof poison);
    for (size_t chunk = 0; chunk < physical->bytes / sizeof poison; chunk++) {
        if (!physical->poisoned[chunk])
            write_at(physical->file, poison, sizeof poison,
                     physical->offset + (off_t)(chunk * sizeof poison));
        physical->poisoned[chunk] = true;
    }
}

static void trace(const char *verb, const struct physical *physical)
{
    sim_trace("%s physical device=%d bytes=%zu handle=%p", verb, physical->place, physical->bytes,
              (const void *)physical);
}

static void free_own(struct physical *physical)
{
    trace("free", physical);
    capacity_give_back(physical->place, physical->bytes);
    fallocate(physical->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              physical->offset - HEADER_BYTES, HEADER_BYTES + (off_t)physical->bytes);
    free(physical->poisoned);
    handle_delete(physical);
}

static bool is_open_elsewhere(const struct physical *physical)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = physical->offset, .l_len = 1};
    return fcntl(physical->file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void physical_collect(void)
{
    struct physical *physical, *next;
    DL_FOREACH_SAFE(lingering, physical, next) {
        if (is_open_elsewhere(physical))
            continue;
        DL_DELETE(lingering, physical);
        free_own(physical);
    }
}

void physical_free_if_unused(struct physical *physical)
{
    if (physical->references > 0 || physical->mappings > 0)
        return;
    if (physical->is_imported) {
        close(physical->file);
        handle_delete(physical);
    } else if (physical->was_exported) {
        DL_APPEND(lingering, physical);
    } else {
        free_own(physical);
    }
    physical_collect();
}

static CUresult check_properties(const CUmemAllocationProp *properties, int *place)
{
    REQUIRE_VALUE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    return location_place(&properties->location, place);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER();
    int place;
    REQUIRE_VALUE(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(check_properties(properties, &place));
    *granularity = BLOCK_BYTES;
    return CUDA_SUCCESS;
}

static struct physical *physical_new(const CUmemAllocationProp *properties, int place, size_t bytes)
{
    struct physical *physical = handle_new(HANDLE_PHYSICAL, sizeof *physical);
    physical->properties = *properties;
    physical->place = place;
    physical->bytes = bytes;
    physical->references = 1;
    return physical;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER();
    int place;
    REQUIRE_VALUE(handle && bytes > 0 && bytes % BLOCK_BYTES == 0 && flags == 0);
    if (properties && properties->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA)
        sim_trace("numa node=%d", properties->location.id);
    TRY(check_properties(properties, &place));
    REQUIRE_VALUE(properties->location.type != CU_MEM_LOCATION_TYPE_HOST ||
                  properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE);
    REQUIRE(!(properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC),
            (CUresult)sim_settings()->fabric_status);
    REQUIRE(properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            CUDA_ERROR_NOT_SUPPORTED);
    if (context_current())
        TRY(context_current()->sticky);
    REQUIRE(capacity_take(place, bytes), CUDA_ERROR_OUT_OF_MEMORY);

    struct physical *physical = physical_new(properties, place, bytes);
    physical->poisoned = sim_calloc(bytes / POISON_CHUNK_BYTES, 1);
    place_in_file(physical);
    trace("alloc", physical);
    *handle = (CUmemGenericAllocationHandle)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER();
    struct physical *physical = physical_of(handle);
    REQUIRE_VALUE(physical);
    physical->references--;
    physical_free_if_unused(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    ENTER();
    const struct physical *physical = physical_of(handle);
    REQUIRE_VALUE(properties && physical);
    *properties = physical->properties;
    return CUDA_SUCCESS;
}

static int open_locked(int file, off_t offset)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    int opened = open(path, O_RDWR | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK, .l_start = offset, .l_len = 1};
    if (opened < 0 ||
        (fcntl(opened, F_OFD_SETLK, &lock) == 0 && lseek(opened, offset, SEEK_SET) > 0))
        return opened;
    close(opened);
    return -1;
}

CUresult cuMemExportToShareableHandle(void *shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER();
    struct physical *physical = physical_of(handle);
    REQUIRE_VALUE(shareable && physical && flags == 0);
    REQUIRE_VALUE(type != CU_MEM_HANDLE_TYPE_NONE &&
                  type == physical->properties.requestedHandleTypes);
    int exported = open_locked(physical->file, physical->offset);
    REQUIRE(exported >= 0, CUDA_ERROR_OPERATING_SYSTEM);

    struct header header = {HEADER_MAGIC, physical->bytes, physical->properties,
                            physical->place == HOST ? HOST : device_card(physical->place)};
    write_at(exported, &header, sizeof header, physical->offset - HEADER_BYTES);
    physical_poison_all(physical);
    physical->was_exported = true;
    *(int *)shareable = exported;
    return CUDA_SUCCESS;
}

/* The exporter may know the card by another ordinal. */
static CUresult localise(struct header *header, int *place)
{
    *place = HOST;
    if (header->card == HOST)
        return CUDA_SUCCESS;
    for (int device = 0; device < device_count(); device++)
        if (device_card(device) == header->card)
            *place = device;
    if (header->properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        header->properties.location.id = *place;
    else
        header->properties.location.localized.deviceId = (unsigned char)*place;
    return *place == HOST ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shareable,
                                        CUmemAllocationHandleType type)
{
    ENTER();
    REQUIRE_VALUE(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    int exported = (int)(intptr_t)shareable;
    off_t offset = lseek(exported, 0, SEEK_CUR);
    struct header header;
    REQUIRE_VALUE(pread(exported, &header, sizeof header, offset - HEADER_BYTES) == sizeof header);
    REQUIRE_VALUE(header.magic == HEADER_MAGIC);
    int place;
    TRY(localise(&header, &place));
    int file = open_locked(exported, offset);
    REQUIRE(file >= 0, CUDA_ERROR_OPERATING_SYSTEM);

    struct physical *physical = physical_new(&header.properties, place, header.bytes);
    physical->is_imported = true;
    physical->file = file;
    physical->offset = offset;
    *handle = (CUmemGenericAllocationHandle)physical;
    return CUDA_SUCCESS;
}
