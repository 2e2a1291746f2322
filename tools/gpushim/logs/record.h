/* A record of the log, as the commands use it. Its text is bounded, and safe for a terminal. */
#ifndef GPUSHIM_LOGS_RECORD_H
#define GPUSHIM_LOGS_RECORD_H

#include "../output.h"
#include "base/call.h"
#include "base/figures.h"
#include "vendor/compatibility.h"
#include "vendor/driver.h"

#include <jansson.h>

#define NO_RANK (-1)
#define NO_DEVICE (-1)

/* A call and how it ended. */
struct outcome {
    char call[64];
    int status;
    char status_name[64];
    uint64_t bytes;
    enum gs_refuser refused_by;
};

struct record {
    char event[16];
    int64_t time; /* microseconds since 1970 */
    int64_t tid;
    char api[16];
    struct outcome own;
    struct outcome driver; /* the same for a driver call; else its most telling nested failure */
    char kind[32];         /* a rescue's `action`, or a notice's `reason` */
    char brief[128];       /* a summary of `args`, as in " R2C n=2048 batch=480" */
    char text[320];        /* a notice's message, or what a rescue did */
    char caller[64];
    uint64_t count;
    bool is_probe, is_sticky, was_held_back, is_echo;
    bool has_used;
    uint64_t peak;
    struct gs_memory memory; /* its total is 0 if unknown, and its device may be NO_DEVICE */
};

struct library {
    char api[16], path[256];
    int version, cuda;
};

/* The cards and libraries that a process saw. */
struct inventory {
    size_t card_count, library_count;
    struct gs_card cards[16];
    struct library libraries[12];
};

/* From `time` on the process held `used` bytes. `peak` covers the changes that were joined in. */
struct sample {
    int64_t time;
    int device;
    uint64_t used, peak;
};

void record_read(struct record *record, const json_t *json);
bool record_is(const struct record *record, const char *event);
bool record_is_real_failure(const struct record *record);

/* Whether `text` holds any of `parts`, which ends in NULL. */
bool has_any(const char *text, const char *const *parts);

/* Kinds of failure. They decide which later record ends a failure, and what its cause is. */
bool is_of_driver(const struct record *failure);
bool is_of_nvml(const struct record *failure);
bool is_refused_allocation(const struct record *failure);
bool is_notice_of_pool(const struct record *failure);
bool makes_context(const struct outcome *outcome);
bool asks_for_host_memory(const struct outcome *outcome);

/* A driver call inside it ran out of memory, or its status is vague and the card nearly full. */
bool is_starved_library(const struct record *failure);

/* "cufftPlan1d R2C n=2048 batch=480 failed: CUFFT_INTERNAL_ERROR (5)", and the like for others. */
void record_describe(const struct record *record, struct gs_text *text);

/* Leaves `inventory` as it is if the record has none. */
void inventory_read(struct inventory *inventory, const json_t *json);
const struct gs_card *inventory_card(const struct inventory *inventory, int device);
const struct library *inventory_library(const struct inventory *inventory, const char *api);
struct gs_release library_release(const struct library *library);

/* An element of `history`. False if it is malformed. */
bool sample_read(struct sample *sample, const json_t *json);

/* A member that is missing, or of another type, reads as "", 0 or `fallback`. */
#define MEMBER_TEXT(to, json, key) member_text(to, sizeof(to), json, key)
void member_text(char *to, size_t capacity, const json_t *json, const char *key);
uint64_t member_size(const json_t *json, const char *key);
int member_int(const json_t *json, const char *key, int fallback);
int64_t member_time(const json_t *json, const char *key);

/* "2026-01-31 23:59:59 UTC" */
struct gs_short_text time_text(int64_t time);

#endif
