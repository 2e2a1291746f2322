#include "circumstances.h"

#include <err.h>
#include <string.h>

#define MOST_USAGES 768
#define MOST_HELD 96

static void read_place(struct place *place, const json_t *where)
{
    MEMBER_TEXT(place->file, where, "file");
    MEMBER_TEXT(place->function, where, "function");
    place->line = member_int(where, "line", 0);
}

static void read_holders(struct circumstances *circumstances, const json_t *holders)
{
    circumstances->holder_count = gs_min(json_array_size(holders), GS_MOST_LISTED_HOLDERS);
    for (size_t i = 0; i < circumstances->holder_count; i++) {
        const json_t *json = json_array_get(holders, i);
        struct holder *holder = &circumstances->holders[i];
        *holder = (struct holder){member_int(json, "pid", 0), member_int(json, "rank", NO_RANK),
                                  member_int(json, "uid", -1), .bytes = member_size(json, "bytes")};
        holder->promised = member_size(json, "promised");
        MEMBER_TEXT(holder->program, json, "program");
        MEMBER_TEXT(holder->relation, json, "relation");
    }
}

void circumstances_read_failure(struct circumstances *circumstances, const json_t *json)
{
    const json_t *requests = json_object_get(json, "requests");
    if (!requests)
        return;
    *circumstances = (struct circumstances){
        .wanted_device = member_int(json, "wanted_device", NO_DEVICE),
        .largest_request = member_size(requests, "largest"),
        .rises = member_size(requests, "rises"),
        .memory_queries = member_size(requests, "queries"),
    };
    MEMBER_TEXT(circumstances->framework, json, "framework");
    read_holders(circumstances, json_object_get(json, "holders"));
}

void circumstances_read_python(struct circumstances *circumstances, const json_t *json)
{
    if (json_object_get(json, "framework"))
        MEMBER_TEXT(circumstances->framework, json, "framework");
    if (json_object_get(json, "holders"))
        read_holders(circumstances, json_object_get(json, "holders"));
    if (json_object_get(json, "where")) {
        read_place(&circumstances->place, json_object_get(json, "where"));
        MEMBER_TEXT(circumstances->phase, json, "phase");
    }
    if (json_object_get(json, "refused_bytes"))
        circumstances->refused_bytes = member_size(json, "refused_bytes");
    if (json_object_get(json, "live")) {
        circumstances->has_figures = true;
        circumstances->live = member_size(json, "live");
        circumstances->cached = member_size(json, "cached");
    }
}

static void resize(struct usages *usages, size_t count)
{
    usages->samples = reallocarray(usages->samples, count, sizeof *usages->samples);
    if (!usages->samples)
        err(2, "cannot read the log");
}

/* A record that has samples has all of them. */
void usages_read(struct usages *usages, const json_t *json)
{
    const json_t *array = json_object_get(json, "usage");
    size_t count = gs_min(json_array_size(array), MOST_USAGES);
    if (!count)
        return;
    resize(usages, count);
    usages->count = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *each = json_array_get(array, i);
        struct usage usage = {member_time(each, "time"),      member_int(each, "device", NO_DEVICE),
                              member_size(each, "live"),      member_size(each, "least_live"),
                              member_size(each, "live_peak"), member_size(each, "cached"),
                              member_size(each, "outside"),   member_size(each, "steps")};
        if (usage.time && usage.device >= 0)
            usages->samples[usages->count++] = usage;
    }
}

void usages_add_held(struct usages *usages, const struct sample *sample)
{
    if (usages->count && usages->samples->device != sample->device)
        return;
    if (usages->count == MOST_HELD)
        memmove(usages->samples, usages->samples + 1, --usages->count * sizeof *usages->samples);
    resize(usages, usages->count + 1);
    usages->samples[usages->count++] =
        (struct usage){sample->time, sample->device, sample->peak, .least_live = sample->used};
}

struct usages usages_of(const struct usages *usages, int device)
{
    size_t first = 0, end;
    while (first < usages->count && usages->samples[first].device != device)
        first++;
    for (end = first; end < usages->count && usages->samples[end].device == device;)
        end++;
    return (struct usages){first < end ? usages->samples + first : NULL, end - first};
}

void profile_read(struct profile *profile, const json_t *json)
{
    const json_t *lines = json_object_get(json, "lines");
    profile->enough = member_size(json, "enough");
    profile->line_count = gs_min(json_array_size(lines), GS_COUNT(profile->lines));
    for (size_t i = 0; i < profile->line_count; i++) {
        profile->lines[i].bytes = member_size(json_array_get(lines, i), "bytes");
        read_place(&profile->lines[i].place, json_object_get(json_array_get(lines, i), "where"));
    }
}
