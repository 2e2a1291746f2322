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

struct gs_slicing gs_conv_choose(const struct gs_conv_sizing *sizing, uint64_t shape,
                                 uint64_t whole)
{
    uint64_t threshold = threshold_for(whole);
    struct gs_slicing told = GS_UNSLICED;
    gs_told_before(shape, &told);
    if (whole <= threshold || told.workspace <= threshold)
        return told;
    struct gs_slicing found =
        gs_conv_search(sizing, gs_conv_batch(sizing->geometry) - 1, threshold);
    return found.workspace < gs_min(whole, told.workspace) ? found : told;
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
