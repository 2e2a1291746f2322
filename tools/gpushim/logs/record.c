#include "record.h"

#include <string.h>
#include <time.h>

#define MILLION 1000000

static const char *string_of(const json_t *json)
{
    return json_is_string(json) ? json_string_value(json) : "";
}

static void copy_text(char *to, size_t capacity, const json_t *json)
{
    size_t length = strnlen(string_of(json), capacity - 1);
    memcpy(to, string_of(json), length);
    to[length] = '\0';
    make_printable(to);
}

void member_text(char *to, size_t capacity, const json_t *json, const char *key)
{
    copy_text(to, capacity, json_object_get(json, key));
}

/* A size may be a real number: the reader makes it one if it is too large for a JSON integer. */
uint64_t member_size(const json_t *json, const char *key)
{
    const json_t *member = json_object_get(json, key);
    double value = json_number_value(member);
    if (value <= 0)
        return 0;
    if (json_is_integer(member))
        return (uint64_t)json_integer_value(member);
    return value >= (double)UINT64_MAX ? UINT64_MAX : (uint64_t)value;
}

int member_int(const json_t *json, const char *key, int fallback)
{
    const json_t *member = json_object_get(json, key);
    double value = json_number_value(member);
    return json_is_number(member) && value >= INT_MIN && value <= INT_MAX ? (int)value : fallback;
}

/* Reads the one form that the library writes: 2026-03-02T06:38:58.370587Z. */
int64_t member_time(const json_t *json, const char *key)
{
    struct tm parts = {0};
    const char *rest = strptime(string_of(json_object_get(json, key)), "%Y-%m-%dT%T", &parts);
    if (!rest || parts.tm_year < 70)
        return 0;
    int64_t time = (int64_t)timegm(&parts) * MILLION;
    rest += *rest == '.';
    for (int64_t unit = MILLION / 10; *rest >= '0' && *rest <= '9'; unit /= 10)
        time += (*rest++ - '0') * unit;
    return time;
}

struct gs_short_text time_text(int64_t time)
{
    struct gs_short_text text = {"an unknown time"};
    struct tm parts;
    if (time > 0 && gmtime_r(&(time_t){time / MILLION}, &parts))
        strftime(text.text, sizeof text.text, "%Y-%m-%d %T UTC", &parts);
    return text;
}

static bool member_is(const json_t *json, const char *key, const char *word)
{
    return strcmp(string_of(json_object_get(json, key)), word) == 0;
}

static void read_outcome(struct outcome *outcome, const json_t *json)
{
    MEMBER_TEXT(outcome->call, json, "call");
    MEMBER_TEXT(outcome->status_name, json, "status_name");
    outcome->status = member_int(json, "status", 0);
    outcome->bytes = member_size(json_object_get(json, "args"), "bytes");
    outcome->refused_by = member_is(json, "refused_by", "limit")    ? GS_REFUSED_BY_LIMIT
                          : member_is(json, "refused_by", "device") ? GS_REFUSED_BY_DEVICE
                                                                    : GS_REFUSED_BY_NONE;
}

/* Keeps the last nested failure. Unless the context died, a lack of memory beats later ones. */
static void read_nested(struct record *record, const json_t *nested)
{
    for (size_t i = 0; i < json_array_size(nested); i++) {
        struct outcome outcome;
        read_outcome(&outcome, json_array_get(nested, i));
        if (record->is_sticky || outcome.status == CUDA_ERROR_OUT_OF_MEMORY ||
            record->driver.status != CUDA_ERROR_OUT_OF_MEMORY)
            record->driver = outcome;
    }
}

static void read_memory(struct record *record, const json_t *json)
{
    const json_t *figures = json_object_get(json, "memory");
    uint64_t used = member_size(figures, "used"), limit = member_size(figures, "limit");
    record->peak = gs_max(used, member_size(figures, "peak"));
    record->has_used = json_is_number(json_object_get(figures, "used"));
    bool is_whole = record->has_used && json_is_number(json_object_get(figures, "free"));
    record->memory = (struct gs_memory){
        .device = member_int(json, "device", NO_DEVICE),
        .total = is_whole ? member_size(figures, "total") : 0,
        .free = member_size(figures, "free"),
        .limit = limit ? limit : GS_UNLIMITED,
        .used = used,
        .reserve = member_size(figures, "reserve"),
        .others = gs_sub_saturating(member_size(figures, "group_used"), used),
    };
}

static void add_numbers(struct gs_text *brief, const json_t *args, const char *key)
{
    const json_t *value = json_object_get(args, key);
    if (json_is_number(value) || json_array_size(value))
        gs_text_add(brief, " %s=", key);
    if (json_is_number(value))
        gs_text_add(brief, "%.0f", json_number_value(value));
    for (size_t i = 0; i < json_array_size(value) && !brief->cut; i++)
        gs_text_add(brief, "%s%.0f", i ? "x" : "", json_number_value(json_array_get(value, i)));
}

static void read_brief(struct record *record, const json_t *args)
{
    static const char *const shapes[] = {"n", "batch", "x", "w", "algorithm", "engine"};
    struct gs_text brief = TEXT_OVER(record->brief);
    if (json_object_get(args, "bytes"))
        gs_text_add(&brief, " %s", SIZE(record->own.bytes));
    if (json_object_get(args, "type"))
        gs_text_add(&brief, " %s", string_of(json_object_get(args, "type")));
    for (size_t i = 0; i < GS_COUNT(shapes); i++)
        add_numbers(&brief, args, shapes[i]);
    make_printable(record->brief);
}

static void read_rescue(struct record *record, const json_t *json)
{
    static const char *const sizes[][2] = {
        {"workspace", ", workspace "}, {"new_workspace", ", now "}, {"freed", ", freed "}};
    struct gs_text text = TEXT_OVER(record->text);
    MEMBER_TEXT(record->kind, json, "action");
    for (size_t i = 0; i < GS_COUNT(sizes); i++)
        if (json_object_get(json, sizes[i][0]))
            gs_text_add(&text, "%s%s", sizes[i][1], SIZE(member_size(json, sizes[i][0])));
    if (json_object_get(json, "waited_ms"))
        gs_text_add(&text, ", for %.1f s", (double)member_size(json, "waited_ms") / 1000);
    if (member_int(json, "slices", 0))
        gs_text_add(&text, ", in %d slices", member_int(json, "slices", 0));
}

void record_read(struct record *record, const json_t *json)
{
    *record = (struct record){
        .time = member_time(json, "time"),
        .tid = member_int(json, "tid", 0),
        .count = gs_max(member_size(json, "count"), 1),
        .is_probe = json_is_true(json_object_get(json, "probe")),
        .is_sticky = json_is_true(json_object_get(json, "sticky")),
        .was_held_back = json_is_true(json_object_get(json, "held_back")),
        .is_echo = json_is_true(json_object_get(json, "echo")),
    };
    MEMBER_TEXT(record->event, json, "event");
    MEMBER_TEXT(record->api, json, "api");
    read_outcome(&record->own, json);
    if (is_of_driver(record))
        record->driver = record->own;
    read_nested(record, json_object_get(json, "nested"));
    read_memory(record, json);
    read_brief(record, json_object_get(json, "args"));
    copy_text(record->caller, sizeof record->caller,
              json_array_get(json_object_get(json, "caller"), 0));
    if (record_is(record, "rescue")) {
        read_rescue(record, json);
    } else {
        MEMBER_TEXT(record->kind, json, "reason");
        MEMBER_TEXT(record->text, json, "message");
    }
}

bool record_is(const struct record *record, const char *event)
{
    return strcmp(record->event, event) == 0;
}

bool record_is_real_failure(const struct record *record)
{
    return record_is(record, "failure") && !record->is_probe;
}

bool has_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != NULL;
}

bool is_of_driver(const struct record *failure)
{
    return strcmp(failure->api, "driver") == 0;
}

bool is_refused_allocation(const struct record *failure)
{
    return is_of_driver(failure) && failure->own.status == CUDA_ERROR_OUT_OF_MEMORY &&
           failure->own.bytes;
}

bool is_notice_of_pool(const struct record *failure)
{
    return strcmp(failure->kind, "pool_exhausted") == 0 ||
           strcmp(failure->kind, "no_work_area") == 0;
}

bool is_of_nvml(const struct record *failure)
{
    return strcmp(failure->api, "nvml") == 0;
}

bool makes_context(const struct outcome *outcome)
{
    return strstr(outcome->call, "cuCtxCreate") ||
           strstr(outcome->call, "cuDevicePrimaryCtxRetain");
}

/* cuMemCreate can ask for either kind. Only a refusal of device memory has a `refused_by`. */
bool asks_for_host_memory(const struct outcome *outcome)
{
    static const char *const pinning[] = {"cuMemAllocHost", "cuMemHostAlloc", "cuMemHostRegister",
                                          NULL};
    return has_any(outcome->call, pinning) ||
           (strcmp(outcome->call, "cuMemCreate") == 0 && outcome->status && outcome->bytes &&
            !outcome->refused_by);
}

bool is_starved_library(const struct record *failure)
{
    static const char *const vague_statuses[] = {"INTERNAL_ERROR", "NOT_INITIALIZED", NULL};
    if (is_of_driver(failure) || is_of_nvml(failure))
        return false;
    return failure->driver.status == CUDA_ERROR_OUT_OF_MEMORY ||
           (!failure->driver.status && has_any(failure->own.status_name, vague_statuses) &&
            gs_is_nearly_full(&failure->memory));
}

void record_describe(const struct record *record, struct gs_text *text)
{
    const char *call = *record->own.call ? record->own.call : "a call";
    if (record_is(record, "failure"))
        gs_text_add(text, "%s%s failed: %s (%d)", call, record->brief, record->own.status_name,
                    record->own.status);
    else if (record_is(record, "rescue"))
        gs_text_add(text, "%s of %s%s%s", record->kind, call, record->brief, record->text);
    else if (*record->brief)
        gs_text_add(text, "%s%s: %s", call, record->brief, record->text);
    else
        gs_text_add(text, "%s", *record->text ? record->text : record->kind);
}

static void read_card(struct gs_card *card, const json_t *json)
{
    char *rest = NULL;
    unsigned long major = strtoul(string_of(json_object_get(json, "capability")), &rest, 10);
    unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
    *card =
        (struct gs_card){.device = member_int(json, "device", 0),
                         .capability = major < 100 && minor < 10 ? (int)(major * 10 + minor) : 0,
                         .total = member_size(json, "total"),
                         .is_exclusive = member_is(json, "compute_mode", "exclusive"),
                         .is_integrated = json_is_true(json_object_get(json, "integrated"))};
    MEMBER_TEXT(card->name, json, "name");
}

static void read_library(struct library *library, const json_t *json)
{
    MEMBER_TEXT(library->api, json, "api");
    MEMBER_TEXT(library->path, json, "path");
    library->version = member_int(json, "version", 0);
    library->cuda = member_int(json, "cuda", 0);
}

void inventory_read(struct inventory *inventory, const json_t *json)
{
    const json_t *cards = json_object_get(json, "devices");
    const json_t *libraries = json_object_get(json, "libraries");
    if (!json_is_array(libraries))
        return;
    inventory->card_count = gs_min(json_array_size(cards), GS_COUNT(inventory->cards));
    inventory->library_count = gs_min(json_array_size(libraries), GS_COUNT(inventory->libraries));
    for (size_t i = 0; i < inventory->card_count; i++)
        read_card(&inventory->cards[i], json_array_get(cards, i));
    for (size_t i = 0; i < inventory->library_count; i++)
        read_library(&inventory->libraries[i], json_array_get(libraries, i));
}

/* Where the device is unknown, any card will do if they are all alike. */
const struct gs_card *inventory_card(const struct inventory *inventory, int device)
{
    const struct gs_card *cards = inventory->cards;
    bool are_alike = inventory->card_count > 0;
    for (size_t i = 0; i < inventory->card_count; i++) {
        if (cards[i].device == device)
            return &cards[i];
        are_alike &= cards[i].capability == cards->capability && cards[i].total == cards->total;
    }
    return are_alike && device == NO_DEVICE ? cards : NULL;
}

const struct library *inventory_library(const struct inventory *inventory, const char *api)
{
    for (size_t i = 0; i < inventory->library_count; i++)
        if (strcmp(inventory->libraries[i].api, api) == 0)
            return &inventory->libraries[i];
    return NULL;
}

struct gs_release library_release(const struct library *library)
{
    return (struct gs_release){library->api, library->version, library->cuda};
}

bool sample_read(struct sample *sample, const json_t *json)
{
    uint64_t used = member_size(json, "used");
    *sample = (struct sample){member_time(json, "time"), member_int(json, "device", NO_DEVICE),
                              used, gs_max(used, member_size(json, "peak"))};
    return sample->time && sample->device >= 0;
}
