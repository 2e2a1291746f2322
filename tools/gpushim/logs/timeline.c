#include "timeline.h"

#include <err.h>
#include <string.h>

#define MOST_SERIES 8

/* Finds or adds the series of a device. NULL if there are too many. */
static struct series *series_of(struct timeline *timeline, int device)
{
    struct series **link = &timeline->series;
    for (int count = 1; *link && (*link)->bounds.device != device; link = &(*link)->next)
        if (count++ == MOST_SERIES)
            return NULL;
    if (*link)
        return *link;
    if (!(*link = calloc(1, sizeof **link)))
        err(2, "cannot read the log");
    (*link)->bounds = (struct gs_memory){.device = device, .limit = GS_UNLIMITED};
    return *link;
}

/* Joins the two neighbours that together span the least time, and keeps their peak. */
static void make_room(struct series *series)
{
    struct sample *samples = series->samples;
    size_t best = 0;
    for (size_t i = 1; i + 2 < series->count; i++)
        if (samples[i + 2].time - samples[i].time < samples[best + 2].time - samples[best].time)
            best = i;
    samples[best].used = samples[best + 1].used;
    samples[best].peak = gs_max(samples[best].peak, samples[best + 1].peak);
    series->count--;
    memmove(samples + best + 1, samples + best + 2, (series->count - best - 1) * sizeof *samples);
}

void timeline_add_sample(struct timeline *timeline, const struct sample *sample)
{
    struct series *series = series_of(timeline, sample->device);
    if (!series)
        return;
    if (series->count == GS_COUNT(series->samples))
        make_room(series);
    size_t at = series->count++;
    for (; at && series->samples[at - 1].time > sample->time; at--)
        series->samples[at] = series->samples[at - 1];
    series->samples[at] = *sample;
}

static void add_figures(struct timeline *timeline, const struct record *record)
{
    const struct gs_memory *memory = &record->memory;
    struct series *series = series_of(timeline, memory->device);
    if (series && (memory->total || !series->bounds.total))
        series->bounds = *memory;
    timeline_add_sample(timeline,
                        &(struct sample){record->time, memory->device, memory->used, memory->used});
}

/* Repeats of the last mark only raise its count. A full list loses its middle. */
static void add_mark(struct timeline *timeline, enum mark_kind kind, const struct record *record)
{
    struct mark mark = {kind, record->time, record->memory.device, record->count, ""};
    record_describe(record, &TEXT_OVER(mark.text));
    make_printable(mark.text);
    struct mark *marks = timeline->marks;
    if (timeline->mark_count && strcmp(marks[timeline->mark_count - 1].text, mark.text) == 0 &&
        !*record->caller) {
        marks[timeline->mark_count - 1].count += mark.count;
        return;
    }
    if (timeline->mark_count == MOST_MARKS) {
        const size_t half = MOST_MARKS / 2;
        memmove(marks + half, marks + half + 1, (half - 1) * sizeof mark);
        timeline->mark_count--;
        timeline->marks_left_out++;
    } else if (!(timeline->marks = reallocarray(marks, timeline->mark_count + 1, sizeof mark))) {
        err(2, "cannot read the log");
    }
    timeline->marks[timeline->mark_count++] = mark;
}

void timeline_add_record(struct timeline *timeline, const struct record *record)
{
    if (record->has_used && record->memory.device >= 0 && record->time)
        add_figures(timeline, record);
    if (record_is_real_failure(record))
        add_mark(timeline, MARK_FAILURE, record);
    else if (record_is(record, "rescue"))
        add_mark(timeline, MARK_RESCUE, record);
    else if (strcmp(record->kind, "recovered") == 0)
        add_mark(timeline, MARK_RECOVERY, record);
}

void timeline_free(struct timeline *timeline)
{
    for (struct series *series = timeline->series, *next; series; series = next) {
        next = series->next;
        free(series);
    }
    free(timeline->marks);
}
