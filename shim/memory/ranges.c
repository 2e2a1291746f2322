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
    unsigned long long handle;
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
    CUdeviceptr start;
    uint64_t bytes = on_card + on_host, mapped = 0;
    int status = gs_real_cuMemAddressReserve(GS_DRIVER, &start, bytes, 0, 0, 0);
    if (status != CUDA_SUCCESS)
        return status;
    status = map_chunk(start, on_card, device, false);
    if (status == CUDA_SUCCESS) {
        mapped = on_card;
        status = map_chunk(start + on_card, on_host, device, true);
    }
    if (status == CUDA_SUCCESS) {
        mapped = bytes;
        status = give_access(start, bytes, device);
    }
    if (status == CUDA_SUCCESS) {
        gs_let_cpu_reach(start + on_card, on_host, device);
        *address = start;
        return status;
    }
    if (mapped)
        gs_real_cuMemUnmap(GS_DRIVER, start, mapped);
    gs_real_cuMemAddressFree(GS_DRIVER, start, bytes);
    return status;
}

int gs_range_release(uint64_t address, uint64_t bytes)
{
    int status = gs_real_cuMemUnmap(GS_DRIVER, address, bytes);
    if (status == CUDA_SUCCESS)
        gs_real_cuMemAddressFree(GS_DRIVER, address, bytes);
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

static bool fails_to_read(const struct probe *probe, unsigned char *to, CUdeviceptr from)
{
    return gs_real_cuMemcpyDtoHAsync_v2(GS_DRIVER, to, from, SPAN, probe->stream);
}

static bool exercise(const struct probe *probe, CUdeviceptr at, struct readings *got)
{
    void *stream = probe->stream;
    CUdeviceptr scratch = probe->scratch;
    bool has_failed = gs_real_cuMemcpyHtoDAsync_v2(GS_DRIVER, at, probe->pattern, SPAN, stream) ||
                      fails_to_read(probe, got->written, at) ||
                      gs_real_cuMemsetD8Async(GS_DRIVER, scratch, 0, SPAN, stream) ||
                      gs_real_cuMemcpyDtoDAsync_v2(GS_DRIVER, scratch, at, SPAN, stream) ||
                      fails_to_read(probe, got->copied_out, scratch) ||
                      gs_real_cuMemsetD8Async(GS_DRIVER, at, 0xa5, SPAN, stream) ||
                      fails_to_read(probe, got->filled, at) ||
                      gs_real_cuMemcpyDtoDAsync_v2(GS_DRIVER, at, scratch, SPAN, stream) ||
                      fails_to_read(probe, got->copied_in, at);
    return gs_real_cuStreamSynchronize(GS_DRIVER, stream) == CUDA_SUCCESS && !has_failed;
}

enum finding {
    NOT_TRIED, /* or the probe lacked memory itself */
    WORKS,
    FAILS
};

/* Its stream is its own, so that it waits for none of the program's work. */
static enum finding run_probe(struct probe *probe, int device, uint64_t granule)
{
    uint64_t start;
    int status = gs_range_make(&start, device, granule, granule);
    if (status != CUDA_SUCCESS)
        return status == CUDA_ERROR_OUT_OF_MEMORY ? NOT_TRIED : FAILS;
    enum finding finding = NOT_TRIED;
    if (gs_real_cuStreamCreate(GS_DRIVER, &probe->stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS) {
        probe->scratch = start;
        for (size_t i = 0; i < SPAN; i++)
            probe->pattern[i] = (unsigned char)(i % 251);
        bool works = exercise(probe, start + SPAN, &probe->plain) &&
                     exercise(probe, start + granule - SPAN / 2, &probe->across) &&
                     memcmp(&probe->plain, &probe->across, sizeof probe->plain) == 0;
        finding = works ? WORKS : FAILS;
        gs_real_cuStreamDestroy_v2(GS_DRIVER, probe->stream);
    }
    gs_range_release(start, 2 * granule);
    return finding;
}

bool gs_seams_work(int device, uint64_t granule)
{
    static _Atomic enum finding findings[GS_MAX_DEVICES];
    bool can_try = findings[device] == NOT_TRIED && granule >= 3 * SPAN;
    struct probe *probe = can_try ? calloc(1, sizeof *probe) : NULL;
    if (probe)
        findings[device] = run_probe(probe, device, granule);
    free(probe);
    return findings[device] == WORKS;
}
