#include "memory/ranges.h"

#include "base/numbers.h"
#include "memory/host_chunks.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>

static CUmemAllocationProp memory_of(int device)
{
    return (CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

uint64_t gs_range_granule(int device)
{
    size_t granule = 0;
    CUmemAllocationProp properties = memory_of(device);
    int status = gs_real_cuMemGetAllocationGranularity(GS_DRIVER, &granule, &properties,
                                                       CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    return status == CUDA_SUCCESS ? granule : 0;
}

/* The mapping then holds the chunk alone, so that an unmap frees it. */
static int map_chunk(CUdeviceptr address, uint64_t bytes, int device, bool is_on_host)
{
    unsigned long long handle = 0;
    CUmemAllocationProp properties = memory_of(device);
    int status = is_on_host ? gs_create_host_chunk(&handle, bytes, device, 0)
                            : gs_real_cuMemCreate(GS_DRIVER, &handle, bytes, &properties, 0);
    if (status != CUDA_SUCCESS)
        return status;
    status = gs_real_cuMemMap(GS_DRIVER, address, bytes, 0, handle, 0);
    gs_real_cuMemRelease(GS_DRIVER, handle);
    return status;
}

/* Enabling a peer's access reaches cuMemAlloc's memory but not this, so each peer gets it now. */
static int give_access(CUdeviceptr address, uint64_t bytes, int device)
{
    int status = CUDA_SUCCESS;
    for (int reader = 0; reader < gs_device_count() && status == CUDA_SUCCESS; reader++) {
        int may_read = reader == device;
        CUmemAccessDesc access = {memory_of(reader).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        if (!may_read)
            status = gs_real_cuDeviceCanAccessPeer(GS_DRIVER, &may_read, reader, device);
        if (may_read)
            status = gs_real_cuMemSetAccess(GS_DRIVER, address, bytes, &access, 1);
    }
    return status;
}

int gs_range_make(uint64_t *address, int device, uint64_t on_card, uint64_t on_host)
{
    CUdeviceptr start = 0;
    uint64_t bytes = on_card + on_host;
    int status = gs_real_cuMemAddressReserve(GS_DRIVER, &start, bytes, 0, 0, 0);
    if (status != CUDA_SUCCESS)
        return status;
    bool has_card = on_card && (status = map_chunk(start, on_card, device, false)) == CUDA_SUCCESS;
    bool has_host = status == CUDA_SUCCESS &&
                    (status = map_chunk(start + on_card, on_host, device, true)) == CUDA_SUCCESS;
    if (has_host && (status = give_access(start, bytes, device)) == CUDA_SUCCESS) {
        gs_let_cpu_reach(start + on_card, on_host, device);
        *address = start;
        return status;
    }
    if (has_card)
        gs_real_cuMemUnmap(GS_DRIVER, start, on_card);
    if (has_host)
        gs_real_cuMemUnmap(GS_DRIVER, start + on_card, on_host);
    gs_real_cuMemAddressFree(GS_DRIVER, start, bytes);
    return status;
}

/* Once its first chunk has gone the block is no more, whatever becomes of the rest. */
int gs_range_release(uint64_t address, uint64_t on_card, uint64_t on_host)
{
    int status = gs_real_cuMemUnmap(GS_DRIVER, address, on_card ? on_card : on_host);
    if (status == CUDA_SUCCESS &&
        (!on_card || gs_real_cuMemUnmap(GS_DRIVER, address + on_card, on_host) == CUDA_SUCCESS))
        gs_real_cuMemAddressFree(GS_DRIVER, address, on_card + on_host);
    return status;
}

/*
 * The probe does the same work in two places, one around the seam and one within the card's chunk,
 * and requires the same bytes of both. Each step's result is read, so that no later one hides it.
 */
#define SPAN (16 * GS_KIB)

struct readings {
    unsigned char written[SPAN], filled[SPAN], copied_out[SPAN], copied_in[SPAN];
};

struct probe {
    void *stream;
    CUdeviceptr scratch; /* on the card */
    unsigned char pattern[SPAN];
    struct readings plain, across;
};

/* Goes on to the next step only while all have succeeded. */
#define THEN(name, ...)                                                                            \
    (status = status ? status : gs_real_##name(GS_DRIVER, __VA_ARGS__, SPAN, probe->stream))

static int exercise(const struct probe *probe, CUdeviceptr at, struct readings *got)
{
    int status = CUDA_SUCCESS;
    THEN(cuMemcpyHtoDAsync_v2, at, probe->pattern);
    THEN(cuMemcpyDtoHAsync_v2, got->written, at);
    THEN(cuMemsetD8Async, probe->scratch, 0);
    THEN(cuMemcpyDtoDAsync_v2, probe->scratch, at);
    THEN(cuMemcpyDtoHAsync_v2, got->copied_out, probe->scratch);
    THEN(cuMemsetD8Async, at, 0xa5);
    THEN(cuMemcpyDtoHAsync_v2, got->filled, at);
    THEN(cuMemcpyDtoDAsync_v2, at, probe->scratch);
    THEN(cuMemcpyDtoHAsync_v2, got->copied_in, at);
    int ended = GS_ASK_DRIVER(cuStreamSynchronize, probe->stream);
    return status ? status : ended;
}

/* Its stream is its own, so that it waits for none of the program's work. */
static int run_probe(struct probe *probe, int device, uint64_t granule)
{
    uint64_t start;
    int status = gs_range_make(&start, device, granule, granule);
    if (status != CUDA_SUCCESS)
        return status;
    status = gs_real_cuStreamCreate(GS_DRIVER, &probe->stream, CU_STREAM_NON_BLOCKING);
    if (status == CUDA_SUCCESS) {
        probe->scratch = start;
        for (size_t i = 0; i < SPAN; i++)
            probe->pattern[i] = (unsigned char)(i % 251);
        status = exercise(probe, start + SPAN, &probe->plain);
        status = status ? status : exercise(probe, start + granule - SPAN / 2, &probe->across);
        if (!status && memcmp(&probe->plain, &probe->across, sizeof probe->plain) != 0)
            status = CUDA_ERROR_NOT_SUPPORTED;
        gs_real_cuStreamDestroy_v2(GS_DRIVER, probe->stream);
    }
    gs_range_release(start, granule, granule);
    return status;
}

/* A probe that lacked memory itself, or failed for no known reason, is made again the next time. */
bool gs_seams_work(int device, uint64_t granule)
{
    static atomic_bool is_known[GS_MAX_DEVICES], works[GS_MAX_DEVICES];
    struct probe *probe =
        !is_known[device] && granule >= 3 * SPAN ? calloc(1, sizeof *probe) : NULL;
    int status = probe ? run_probe(probe, device, granule) : CUDA_ERROR_OUT_OF_MEMORY;
    free(probe);
    if (status != CUDA_ERROR_OUT_OF_MEMORY && status != CUDA_ERROR_UNKNOWN) {
        works[device] = status == CUDA_SUCCESS;
        is_known[device] = true;
    }
    return works[device];
}
