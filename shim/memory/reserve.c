/*
 * `auto` hides memory only from TensorFlow and JAX, whose pools take most of the card. A smaller
 * pool can fail inside the framework, where we see nothing, so it hides only what they would not
 * leave free by themselves.
 */
#include "memory/reserve.h"

#include "base/caller.h"
#include "frameworks/margins.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <stdlib.h>

/* In thousandths, or 0. It is not strtod's job, which goes by the program's locale. */
static uint64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    uint64_t thousandths = 0;
    for (; text && *text >= '0' && *text <= '9' && thousandths < UINT32_MAX; text++)
        thousandths = thousandths * 10 + (uint64_t)(*text - '0') * 1000;
    if (text && *text == '.')
        for (uint64_t unit = 100; *++text >= '0' && *text <= '9'; unit /= 10)
            thousandths += (uint64_t)(*text - '0') * unit;
    return thousandths;
}

static uint64_t for_tensorflow(const struct gs_memory *memory, unsigned frameworks)
{
    if (!(frameworks & GS_TENSORFLOW_SINCE_2_12))
        return gs_reserve_for_old_tensorflow(memory);
    uint64_t chosen = number_in("TF_DEVICE_MIN_SYS_MEMORY_IN_MB") / 1000 * GS_MIB;
    return chosen ? gs_sub_saturating(gs_full_reserve(memory), chosen)
                  : gs_reserve_for_tensorflow(memory, gs_device_capability(memory->device));
}

/* Releases from before the CUDA plugin may take nine tenths. */
static uint64_t for_jax(const struct gs_memory *memory, unsigned frameworks)
{
    uint64_t share =
        gs_max(number_in("XLA_CLIENT_MEM_FRACTION"), number_in("XLA_PYTHON_CLIENT_MEM_FRACTION"));
    return gs_reserve_for_share(memory, share                             ? share
                                        : frameworks & GS_JAX_CUDA_PLUGIN ? 750
                                                                          : 900);
}

uint64_t gs_reserve(const struct gs_memory *memory)
{
    if (!gs_may_intervene())
        return 0;
    if (gs_settings()->reserve != GS_AUTO)
        return gs_settings()->reserve;
    unsigned frameworks = gs_loaded_frameworks();
    unsigned pooling = GS_TENSORFLOW | GS_JAX;
    if (!(frameworks & pooling) || !(gs_presumed_framework() & pooling))
        return 0;
    return gs_max(frameworks & GS_TENSORFLOW ? for_tensorflow(memory, frameworks) : 0,
                  frameworks & GS_JAX ? for_jax(memory, frameworks) : 0);
}
