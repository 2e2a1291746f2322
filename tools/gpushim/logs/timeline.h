/* A process's memory over time, in a bounded number of points. */
#ifndef GPUSHIM_TIMELINE_H
#define GPUSHIM_TIMELINE_H

#include "record.h"

#define MOST_MARKS 48

enum mark_kind {
    MARK_FAILURE,
    MARK_RESCUE,
    MARK_RECOVERY
};

struct mark {
    enum mark_kind kind;
    int64_t time;
    int device;
    uint64_t count;
    char text[200];
};

/* One device. */
struct series {
    struct series *next;
    struct gs_memory bounds; /* the latest that are known */
    size_t count;
    struct sample samples[256];
};

struct timeline {
    struct series *series;
    struct mark *marks; /* the first and the latest */
    size_t mark_count;
    uint64_t marks_left_out;
};

void timeline_add_sample(struct timeline *timeline, const struct sample *sample);
void timeline_add_record(struct timeline *timeline, const struct record *record);
void timeline_free(struct timeline *timeline);

#endif
