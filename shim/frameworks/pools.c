/*
 * The pools of TensorFlow and JAX, which are both XLA's "BFC" allocator.
 *
 * A pool sizes itself from one cuMemGetInfo, and takes its memory in regions. It asks for more than
 * it needs, and answers a refusal by asking for a tenth less, down to its real need: a descent. If
 * that fails it descends again at once, and a third time after ten seconds. Older releases descend
 * only once in their life, and afterwards repeat one size. So a step is known to be the last when
 * it has ended a descent before. That step alone is worth a record, a wait or a spill.
 *
 * To hold a pool back is to refuse a step that would leave the libraries too little. Its memory
 * then comes in more regions, and a tensor seldom spans two, so a job that needs nearly all of the
 * card can fail. It is done only where that is the lesser risk:
 *   - to a pool that we have told of more than it can have now, for a spill or a wait;
 *   - to the first region of a release that leaves less than its libraries take to start.
 * The last step is never refused.
 */
#include "frameworks/known.h"
#include "settings/settings.h"

/* A tuner's buffers get only one descent, so a step this small is served as if it were the last. */
#define SMALL_STEP (64 * GS_MIB)
/* A pool may round its request up to the driver's granule. */
#define ROUNDING (2 * GS_PAGE_BYTES)

static struct {
    atomic_bool has_pool, is_told_of_more, was_cut;
    _Atomic uint64_t usual_request, greedy_request;
} devices[GS_MAX_DEVICES];

atomic_bool gs_requests_are_judged;

static __thread struct {
    uint64_t refused;   /* the latest step, or 0 after a success */
    uint64_t last_step; /* of the descent before this one */
    uint64_t workspace; /* the size that a library has just named */
    bool is_greedy;     /* it began with the greedy request */
} descent;

const struct gs_framework *gs_note_pool_caller(int device)
{
    const struct gs_framework *caller = gs_loaded_pool_framework() ? gs_calling_framework() : NULL;
    if (!gs_has_pool(caller))
        return NULL;
    if (!caller->pool.is_bypassed())
        devices[device].has_pool = true;
    return caller;
}

const struct gs_framework *gs_answer_pool(struct gs_pool_query *query)
{
    int device = query->memory->device;
    const struct gs_framework *caller = gs_note_pool_caller(device);
    if (!caller || caller->pool.is_bypassed() || !gs_may_intervene())
        return caller;
    caller->pool.answer(query);
    if (gs_settings()->reserve != GS_AUTO)
        query->greedy_request = 0;
    devices[device].is_told_of_more = query->is_told_of_more;
    devices[device].usual_request = query->usual_request;
    devices[device].greedy_request = query->greedy_request;
    if (gs_settings()->reserve && (query->is_told_of_more || query->greedy_request))
        gs_requests_are_judged = true;
    return caller;
}

/* A little is added, since the pool's own arithmetic is in floats. */
uint64_t gs_step_above(uint64_t usual, uint64_t most)
{
    uint64_t step = usual + 64 * GS_KIB;
    while (step / 9 * 10 <= gs_min(most, GS_UNLIMITED / 2))
        step = step / 9 * 10;
    return step;
}

bool gs_has_pool_on(int device)
{
    return devices[device].has_pool;
}

bool gs_first_region_was_held_back(int device)
{
    return devices[device].was_cut;
}

void gs_note_workspace_size(uint64_t bytes)
{
    descent.workspace = bytes;
}

/* A pool descends only once for a workspace, but then we know what it needs. */
static bool may_be_last_for_workspace(uint64_t bytes)
{
    return bytes >= descent.workspace && bytes / 10 * 9 < descent.workspace + ROUNDING;
}

static bool is_last_step(uint64_t bytes)
{
    return bytes == descent.last_step || bytes == descent.refused;
}

/* Never more than TensorFlow 2.10 leaves, so that no later release is held back at its start. */
static uint64_t libraries_want(const struct gs_memory *memory, uint64_t wanted)
{
    return gs_min(wanted, gs_margin_of_tensorflow_2_10(memory->free, memory->device) - ROUNDING);
}

static bool is_about(uint64_t bytes, uint64_t request)
{
    return request && bytes + ROUNDING >= request && bytes <= request + ROUNDING;
}

/* Code is loaded outside the limit, so for a greedy pool only the card's own memory matters. */
static bool would_starve_libraries(const struct gs_memory *memory, uint64_t bytes)
{
    if (descent.is_greedy)
        return bytes + libraries_want(memory, gs_min(gs_budget(memory) / 8, GS_GIB)) > memory->free;
    uint64_t wanted =
        memory->reserve ? memory->reserve : libraries_want(memory, GS_LAZY_LIBRARIES_WANT);
    return devices[memory->device].is_told_of_more &&
           !is_about(bytes, devices[memory->device].usual_request) &&
           gs_add_saturating(bytes, wanted) > gs_room(memory);
}

/* A first request of any other size than the greedy one is the program's own choice. */
enum gs_pool_answer gs_judge_request(const struct gs_memory *memory, uint64_t bytes)
{
    if (!gs_has_pool(gs_calling_framework()))
        return GS_GRANT;
    descent.is_greedy &= descent.refused != 0;
    descent.is_greedy |=
        is_about(bytes, atomic_exchange(&devices[memory->device].greedy_request, 0));
    if (bytes > gs_room(memory) || !would_starve_libraries(memory, bytes))
        return GS_GRANT;
    /* Code cannot spill, so it has the card's last memory before a region of modest size does. */
    if (bytes <= SMALL_STEP || is_last_step(bytes) || may_be_last_for_workspace(bytes))
        return gs_settings()->spill && bytes <= gs_budget(memory) / 8 ? GS_PREFER_HOST : GS_GRANT;
    devices[memory->device].was_cut |= descent.is_greedy;
    return GS_HOLD_BACK;
}

struct gs_verdict gs_judge_pool(const struct gs_framework *framework,
                                const struct gs_refusal *refusal)
{
    if (refusal->is_stream_ordered || framework->pool.is_bypassed())
        return (struct gs_verdict){.is_last = true, .may_retry = true};
    bool is_last = is_last_step(refusal->bytes);
    if (descent.refused && refusal->bytes >= descent.refused)
        descent.last_step = descent.refused;
    descent.refused = refusal->bytes;
    /* A workspace is worth a wait or a spill, but its caller may well do without it. */
    bool is_for_workspace = descent.workspace && refusal->bytes >= descent.workspace &&
                            refusal->bytes / 10 * 9 < descent.workspace;
    return (struct gs_verdict){is_last || is_for_workspace ||
                                   (gs_settings()->spill && refusal->bytes <= SMALL_STEP),
                               .may_retry = true, .is_routine = !is_last};
}

void gs_end_descent(void)
{
    descent.refused = descent.last_step = descent.workspace = 0;
}
