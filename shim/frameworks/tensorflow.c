/*
 * TensorFlow, whose pool is what it is told is free, less a margin. A fraction that the program
 * sets is of the total instead, so the total is never changed.
 *
 * The margin is up to 1800 MiB, mostly for code, which a limit does not count. It also jumps when
 * 2 GiB is free, so that a larger limit could give a smaller pool. So we choose the pool that it
 * should have, and tell it that much plus its margin.
 */
#include "base/objects.h"
#include "frameworks/known.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>

#define FFT_AREA_CAP (4 * GS_GIB)
#define SMALL_CARD (2 * GS_GIB)
#define SMALL_CARDS_MARGIN (225 * GS_MIB)

static uint64_t margin_by_capability(int device, uint64_t of_hopper)
{
    int capability = gs_device_capability(device);
    return GS_MIB * (capability < 70   ? 500
                     : capability < 80 ? 1050
                     : capability < 90 ? 1536
                                       : of_hopper);
}

uint64_t gs_margin_of_tensorflow_2_10(uint64_t free, int device)
{
    return free < SMALL_CARD ? SMALL_CARDS_MARGIN : margin_by_capability(device, 1536);
}

struct margin_rule {
    bool is_chosen; /* by the user */
    bool is_early;  /* the release keeps 300 MiB or a twentieth */
    uint64_t bytes;
};

static bool is_runtime_11(const struct gs_object *object, void *unused)
{
    (void)unused;
    return gs_starts_with(gs_file_name(object->path), "libcudart.so.11");
}

/* The margins by capability came with release 2.4, which is the first for CUDA 11. */
static struct margin_rule margin_rule(int device)
{
    static const char variable[] = "TF_DEVICE_MIN_SYS_MEMORY_IN_MB";
    bool is_newer = gs_is_loaded(&gs_tensorflow, GS_ONLY_IN_NEWER_RELEASES);
    if (!is_newer && gs_release_number(&gs_tensorflow) < 2004 &&
        !gs_object_find(is_runtime_11, NULL, NULL))
        return (struct margin_rule){.is_early = true};
    const char *chosen = getenv(variable);
    if (chosen && *chosen)
        return (struct margin_rule){true, .bytes = gs_thousandths_in(variable) / 1000 * GS_MIB};
    return (struct margin_rule){.bytes = margin_by_capability(device, is_newer ? 1800 : 1536)};
}

static uint64_t pool_when_told(struct margin_rule rule, uint64_t free)
{
    uint64_t margin = !rule.is_chosen && free < SMALL_CARD ? SMALL_CARDS_MARGIN
                      : rule.is_early                      ? gs_max(300 * GS_MIB, free / 20)
                                                           : rule.bytes;
    return margin < free ? free - margin : free;
}

static uint64_t told_for_pool(struct margin_rule rule, uint64_t pool)
{
    if (!rule.is_chosen && pool + SMALL_CARDS_MARGIN < SMALL_CARD)
        return pool + SMALL_CARDS_MARGIN;
    return rule.is_early ? gs_max(pool + 300 * GS_MIB, pool / 19 * 20) : pool + rule.bytes;
}

/* It leaves what a small card would, but does not take more of the card than with no limit. */
static uint64_t pool_under_limit(struct margin_rule rule, const struct gs_pool_query *query)
{
    uint64_t wanted = query->free - gs_min(query->free / 8, SMALL_CARDS_MARGIN);
    uint64_t unlimited =
        pool_when_told(rule, gs_sub_saturating(query->memory->free, query->memory->reserve));
    return gs_min(wanted / GS_PAGE_BYTES * GS_PAGE_BYTES, unlimited);
}

/*
 * A pool never asks for more than its size, so that must count the spill, and what others hold now.
 * An older release asks for all the rest in one piece, which must not be more than can be given.
 */
static uint64_t pool_with_more(const struct gs_pool_query *query, uint64_t usual, bool is_crowded)
{
    const struct gs_memory *memory = query->memory;
    uint64_t all = gs_sub_saturating(gs_budget(memory), memory->used + memory->reserve);
    uint64_t on_card =
        is_crowded ? gs_sub_saturating(all, gs_overhead(all))
                   : gs_step_above(usual, gs_sub_saturating(query->free, GS_LAZY_LIBRARIES_WANT));
    uint64_t most = gs_add_saturating(on_card, query->spill);
    bool descends_again = gs_is_loaded(&gs_tensorflow, GS_ONLY_IN_NEWER_RELEASES);
    return gs_step_above(usual, descends_again ? gs_add_saturating(most, most / 9) : most);
}

static void answer(struct gs_pool_query *query)
{
    const struct gs_memory *memory = query->memory;
    struct margin_rule rule = margin_rule(memory->device);
    uint64_t unchanged = pool_when_told(rule, query->free);
    uint64_t pool = gs_room(memory) < memory->free && !rule.is_chosen
                        ? pool_under_limit(rule, query)
                        : unchanged;
    uint64_t held_by_others = gs_sub_saturating(gs_budget(memory), memory->used + gs_room(memory));
    bool is_crowded =
        query->may_wait && (memory->others || held_by_others > gs_overhead(memory->total));

    query->usual_request = pool;
    query->is_told_of_more = is_crowded || query->spill;
    if (query->is_told_of_more)
        pool = pool_with_more(query, pool, is_crowded);
    if (pool != unchanged)
        query->free = told_for_pool(rule, pool);
    if (rule.is_early)
        query->greedy_request = pool;
}

static bool is_bypassed(void)
{
    const char *allocator = getenv("TF_GPU_ALLOCATOR");
    return allocator &&
           (gs_starts_with(allocator, "cuda_malloc") || strcmp(allocator, "memory_guard") == 0);
}

static bool can_grow(void)
{
    return false;
}

static uint64_t largest_fft_area(void)
{
    const char *text = getenv("TF_CUFFT_WORKSPACE_LIMIT_IN_MB");
    char *end = NULL;
    long long mebibytes = text && *text ? strtoll(text, &end, 10) : -1;
    return mebibytes >= 0 && !*end ? gs_mul_saturating((uint64_t)mebibytes, GS_MIB) : FFT_AREA_CAP;
}

const struct gs_framework gs_tensorflow = {
    .name = "TensorFlow",
    .distributions = {"tensorflow", "tensorflow_gpu", "tf_nightly"},
    .pool = {answer, is_bypassed, can_grow, largest_fft_area},
};
