/* JAX, whose pool is a share of the card's total, whatever is free. */
#include "frameworks/known.h"

#include <stdlib.h>
#include <string.h>

static bool has_chosen_share(void)
{
    return gs_thousandths_in("XLA_CLIENT_MEM_FRACTION") ||
           gs_thousandths_in("XLA_PYTHON_CLIENT_MEM_FRACTION");
}

/* A share that the user chose is of the card or the limit, and stays so. */
static void answer(struct gs_pool_query *query)
{
    query->is_told_of_more = query->spill && !has_chosen_share();
    if (!query->is_told_of_more)
        return;
    uint64_t all = gs_add_saturating(query->total, query->spill);
    uint64_t total = gs_step_above(query->total, gs_add_saturating(all, all / 9));
    query->usual_request = query->total / 4 * 3;
    query->free += total - query->total;
    query->total = total;
}

static bool is_bypassed(void)
{
    const char *allocator = getenv("XLA_PYTHON_CLIENT_ALLOCATOR");
    return allocator && *allocator && strcasecmp(allocator, "default") != 0 &&
           strcasecmp(allocator, "bfc") != 0;
}

/* From release 0.12 it starts at three quarters, and grows to the whole. */
static bool can_grow(void)
{
    int release = gs_release_number(&gs_jax);
    return (!release || release >= 12) && !has_chosen_share();
}

const struct gs_framework gs_jax = {
    .name = "JAX",
    .distributions = {"jaxlib"},
    .pool = {answer, is_bypassed, can_grow},
};
