#include "cudnn/sizing.h"

#include "budget/told.h"
#include "vendor/driver.h"

static uint64_t threshold_for(uint64_t workspace)
{
    return gs_threshold(gs_settings()->conv_workspace, workspace);
}

static uint64_t bytes_of(struct gs_conv_room *room)
{
    struct gs_memory memory;
    if (!room->is_known)
        *room =
            (struct gs_conv_room){true, gs_memory_now(&memory) ? gs_room(&memory) : GS_UNLIMITED};
    return room->bytes;
}

bool gs_conv_passes_threshold(uint64_t workspace)
{
    return gs_conv_may_pass_threshold(workspace) && workspace > threshold_for(workspace);
}

bool gs_conv_is_oversized(uint64_t workspace, struct gs_conv_room *room)
{
    return gs_conv_may_pass_threshold(workspace) &&
           (gs_settings()->conv_workspace != GS_AUTO || workspace > bytes_of(room) / 2) &&
           gs_conv_passes_threshold(workspace);
}

bool gs_conv_exceeds_room(uint64_t workspace, struct gs_conv_room *room)
{
    return gs_conv_may_pass_threshold(workspace) && workspace > bytes_of(room);
}

struct gs_slicing gs_conv_search(const struct gs_conv_sizing *sizing, uint64_t most, uint64_t bytes)
{
    if (gs_conv_obstacle(sizing->geometry))
        return GS_UNSLICED;
    struct gs_slice_search search = {
        .batch = gs_conv_batch(sizing->geometry),
        .step = sizing->step,
        .most = most,
        .threshold = bytes,
        .query = sizing->query,
        .context = sizing->context,
    };
    struct gs_slicing aligned = gs_find_slicing(&search);
    if (aligned.workspace <= bytes || !sizing->lesser_step || sizing->lesser_step == sizing->step)
        return aligned;
    search.step = sizing->lesser_step;
    struct gs_slicing finer = gs_find_slicing(&search);
    return finer.workspace < aligned.workspace ? finer : aligned;
}

static struct gs_slicing improve(const struct gs_conv_sizing *sizing, struct gs_slicing known,
                                 uint64_t whole, uint64_t threshold)
{
    if (whole <= threshold || known.workspace <= threshold)
        return known;
    struct gs_slicing found =
        gs_conv_search(sizing, gs_conv_batch(sizing->geometry) - 1, threshold);
    return found.workspace < gs_min(whole, known.workspace) ? found : known;
}

/* The threshold while memory is not short. It never changes, and so neither do its slices. */
static uint64_t usual_threshold(void)
{
    return threshold_for(0);
}

struct gs_slicing gs_conv_settled(const struct gs_conv_sizing *sizing, uint64_t shape,
                                  uint64_t whole)
{
    struct gs_slicing slicing = GS_UNSLICED;
    if (!gs_conv_may_pass_threshold(whole) || gs_told_before(shape, &slicing) ||
        gs_slicing_recall(shape, &slicing))
        return slicing;
    slicing = improve(sizing, GS_UNSLICED, whole, usual_threshold());
    if (slicing.items)
        gs_slicing_cache(shape, slicing);
    return slicing;
}

/* Only slices that were chosen while memory was short must be kept: nothing could find them again.
 */
struct gs_slicing gs_conv_choose(const struct gs_conv_sizing *sizing, uint64_t shape,
                                 uint64_t whole, enum gs_conv_purpose purpose)
{
    struct gs_slicing settled = gs_conv_settled(sizing, shape, whole);
    uint64_t threshold = threshold_for(whole);
    if (threshold == usual_threshold())
        return settled;
    struct gs_slicing smaller = improve(sizing, settled, whole, threshold);
    if (purpose == GS_TO_TELL && smaller.workspace < settled.workspace)
        gs_tell(shape, &smaller);
    return smaller;
}

uint64_t gs_conv_shape(int major, const void *method, size_t bytes)
{
    int place[] = {major, 0};
    gs_current_device(&place[1]);
    return gs_hash(gs_hash(GS_HASH_SEED, place, sizeof place), method, bytes);
}

const char *gs_conv_why_unsliced(const struct gs_conv_geometry *geometry)
{
    const char *obstacle = gs_conv_obstacle(geometry);
    return obstacle ? obstacle : "the library offers no aligned slices that need less workspace";
}
