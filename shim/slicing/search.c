/*
 * A workspace need not grow steadily with the batch: a library changes its method at some sizes,
 * and a small remainder can need more than a large slice. So every candidate is measured, its
 * remainder included, and one that fails does not rule out its neighbours. The search has three
 * steps:
 *
 *   1. `descend` halves the slices until some fit, and tries a few sizes just below each half.
 *   2. `reduce_count` bisects the number of slices, between one that failed and one that fits.
 *   3. `vary_remainder` looks around a larger slice that failed only because of its remainder.
 */
#include "slicing/search.h"

#include "base/numbers.h"

#define NEIGHBOURS 4
#define HOPELESS_EXCESS 8 /* times the threshold: no neighbour of such a slice is tried */
#define OTHER_REMAINDERS 32

struct state {
    const struct gs_slice_search *search;
    struct gs_slicing least;
    struct gs_slicing best; /* the fewest slices yet that fit */
    uint64_t bad_remainder; /* the largest slice that failed only by its remainder, or 0 */
    uint64_t latest;        /* the workspace of the last slice tried, without its remainder */
};

static uint64_t round_down(uint64_t value, uint64_t step)
{
    return value - value % step;
}

static bool is_within(const struct gs_slice_search *search, uint64_t workspace)
{
    return workspace <= search->threshold && workspace != GS_UNLIMITED;
}

static bool fits(struct state *state, uint64_t items)
{
    const struct gs_slice_search *search = state->search;
    uint64_t workspace = state->latest = search->query(search->context, items);
    uint64_t remainder = search->batch % items;
    /* The remainder's size matters only for a slicing that could be chosen. */
    if (remainder && (is_within(search, workspace) || workspace < state->least.workspace))
        workspace = gs_max(workspace, search->query(search->context, remainder));
    if (workspace < state->least.workspace)
        state->least = (struct gs_slicing){items, workspace};
    if (is_within(search, workspace))
        state->best = (struct gs_slicing){items, workspace};
    else if (is_within(search, state->latest))
        state->bad_remainder = gs_max(state->bad_remainder, items);
    return is_within(search, workspace);
}

static uint64_t power_of_two_up_to(uint64_t value)
{
    return UINT64_C(1) << (63 - __builtin_clzll(value));
}

/* Tries `items` and a few sizes below it, all above `floor`. */
static bool fits_near(struct state *state, uint64_t items, uint64_t floor)
{
    uint64_t step = state->search->step, candidate = items;
    for (int tries = 0; tries < NEIGHBOURS && candidate > floor; tries++, candidate -= step) {
        if (fits(state, candidate))
            return true;
        if (tries == 0 && items > NEIGHBOURS * step && state->latest != GS_UNLIMITED &&
            state->latest / HOPELESS_EXCESS > state->search->threshold)
            return false;
    }
    uint64_t round = step * power_of_two_up_to(items / step);
    return round > floor && round <= candidate && fits(state, round);
}

/* The even share of the batch for `count` slices. */
static uint64_t share(const struct gs_slice_search *search, uint64_t count)
{
    return gs_divide_up(gs_divide_up(search->batch, count), search->step) * search->step;
}

/* Halves the slices until some fit. Returns the largest number of slices that was too few. */
static uint64_t descend(struct state *state)
{
    const struct gs_slice_search *search = state->search;
    uint64_t step = search->step, too_few = 1;
    uint64_t items = gs_min(share(search, 2), round_down(search->most, step));
    while (items > 0) {
        uint64_t half = items > step ? gs_divide_up(items / step, 2) * step : 0;
        if (fits_near(state, items, half))
            break;
        too_few = search->batch / items;
        items = half;
    }
    return too_few;
}

/* Bisects the number of slices between one that failed and the best. */
static void reduce_count(struct state *state, uint64_t too_few)
{
    const struct gs_slice_search *search = state->search;
    uint64_t enough = gs_divide_up(search->batch, state->best.items), most = search->most;
    while (too_few + 1 < enough) {
        uint64_t count = too_few + (enough - too_few) / 2, items = share(search, count);
        if (items <= state->best.items || (items <= most && fits(state, items))) {
            enough = count;
        } else {
            too_few = count;
            most = gs_min(most, items - 1);
        }
    }
}

/* Around a slice that fits but for its remainder, tries those that leave the least over. */
static void vary_remainder(struct state *state)
{
    const struct gs_slice_search *search = state->search;
    uint64_t step = search->step;
    uint64_t above = gs_min(search->most, state->bad_remainder + OTHER_REMAINDERS / 4 * step) + 1;
    for (int tries = 0; tries < OTHER_REMAINDERS && above > step; tries++) {
        uint64_t items = tries % 2 ? above - step : search->batch / (search->batch / above + 1);
        above = round_down(items, step);
        if (above <= state->best.items || fits(state, above))
            return;
    }
}

struct gs_slicing gs_find_slicing(const struct gs_slice_search *search)
{
    struct state state = {search, .least = {0, GS_UNLIMITED}};
    uint64_t too_few = descend(&state);
    if (state.best.items)
        reduce_count(&state, too_few);
    if (state.bad_remainder > state.best.items)
        vary_remainder(&state);
    return state.best.items ? state.best : state.least;
}
