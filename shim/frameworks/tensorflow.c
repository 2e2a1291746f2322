/* TensorFlow, whose pool is what it is told is free, less a margin that depends on the release. */
#include "frameworks/known.h"
#include "vendor/driver.h"

#include <stdlib.h>

#define FFT_AREA_CAP (4 * GS_GIB)

/* Every TensorFlow keeps only 225 MiB if it is told that under 2 GiB is free. */
static uint64_t unless_told_little(const struct gs_memory *memory, uint64_t reserve)
{
    return gs_sub_saturating(gs_room(memory), reserve) < 2 * GS_GIB
               ? gs_sub_saturating(gs_full_reserve(memory), 225 * GS_MIB)
               : reserve;
}

/* It keeps the larger of 300 MiB and a twentieth of what it is told. */
uint64_t gs_reserve_for_old_tensorflow(const struct gs_memory *memory)
{
    uint64_t wanted = gs_full_reserve(memory);
    return unless_told_little(memory,
                              gs_min(gs_sub_saturating(wanted, 300 * GS_MIB),
                                     gs_sub_saturating(wanted, gs_room(memory) / 20) * 20 / 19));
}

/* From 2.12 it goes by the compute capability, which is 86 for 8.6. */
uint64_t gs_reserve_for_tensorflow(const struct gs_memory *memory, int capability)
{
    uint64_t margin = capability < 70   ? 500
                      : capability < 80 ? 1050
                      : capability < 90 ? 1536
                                        : 1800;
    return unless_told_little(memory, gs_sub_saturating(gs_full_reserve(memory), margin * GS_MIB));
}

static uint64_t reserve(const struct gs_memory *memory)
{
    if (!gs_is_loaded(&gs_tensorflow, GS_ONLY_IN_NEWER_RELEASES))
        return gs_reserve_for_old_tensorflow(memory);
    uint64_t chosen = gs_thousandths_in("TF_DEVICE_MIN_SYS_MEMORY_IN_MB") / 1000 * GS_MIB;
    return chosen ? gs_sub_saturating(gs_full_reserve(memory), chosen)
                  : gs_reserve_for_tensorflow(memory, gs_device_capability(memory->device));
}

static uint64_t largest_fft_area(void)
{
    const char *text = getenv("TF_CUFFT_WORKSPACE_LIMIT_IN_MB");
    char *end = NULL;
    long long mebibytes = text && *text ? strtoll(text, &end, 10) : -1;
    return mebibytes >= 0 && !*end ? gs_mul_saturating((uint64_t)mebibytes, GS_MIB) : FFT_AREA_CAP;
}

const struct gs_framework gs_tensorflow = {
    .pool = {reserve, largest_fft_area, .cannot_grow = true}};
