/* When and where a record was made. */
#ifndef GS_LOGFORMAT_ORIGIN_H
#define GS_LOGFORMAT_ORIGIN_H

#include "base/text.h"

#include <limits.h>

struct gs_time {
    char text[32]; /* RFC 3339 in UTC, with microseconds */
};

struct gs_host {
    char text[HOST_NAME_MAX + 1];
};

struct gs_time gs_time_at(int64_t seconds, long microseconds);
struct gs_time gs_time_of(uint64_t epoch_nanoseconds);
struct gs_time gs_time_now(void);
struct gs_host gs_host_name(void);

/* Adds the fields that every record has, all but `event`. */
void gs_origin_add(struct gs_text *json);

#endif
