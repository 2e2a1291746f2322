/* Notices about the pool of TensorFlow or JAX, which belong to no call. */
#include "logformat/json.h"
#include "memory/account.h"
#include "record/fields.h"
#include "record/log.h"
#include "settings/settings.h"

#include <string.h>

static const struct gs_framework *_Atomic latest_framework;
static atomic_int latest_device;

static void begin_notice(struct gs_text *json, const char *reason, const char *message,
                         const struct gs_framework *framework)
{
    struct gs_text name = GS_TEXT(64);
    gs_describe_framework(&name, framework);
    gs_json_string(json, "reason", reason);
    gs_json_string(json, "message", message);
    gs_json_string(json, "framework", name.data);
}

/* The exception does not say which device it was about, so the fullest is taken. */
static void record_exhaustion(const char *exception, uint64_t bytes)
{
    struct gs_allocation on_device = {.block.device = latest_device, .has_device = true};
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        if (gs_has_pool_on(device) &&
            gs_account_last_usage(device).own > gs_account_last_usage(on_device.block.device).own)
            on_device.block.device = device;

    struct gs_text message = GS_TEXT(160);
    GS_GROWING_TEXT(json, 448, GS_RECORD_CAPACITY);
    gs_text_add(&message, "the job ended of %s: it ran out of memory in %s's own pool", exception,
                latest_framework->name);
    begin_notice(&json, "pool_exhausted", message.data, latest_framework);
    if (bytes)
        gs_json_size(&json, "refused_bytes", bytes);
    if (gs_first_region_was_held_back(on_device.block.device))
        gs_json_raw(&json, "held_back", "true");
    gs_fields_memory(&json, &on_device);
    gs_log_write(GS_EVENT_NOTICE, &json);
    gs_say(GS_NORMAL, "%s", message.data);
    gs_log_mention();
}

static void describe_treatment(struct gs_text *text, const struct gs_framework *framework,
                               const struct gs_pool_query *query)
{
    const struct gs_memory *memory = query->memory;
    if (!gs_may_intervene() || framework->pool.is_bypassed()) {
        gs_text_add(text, gs_may_intervene() ? "it uses an allocator with no pool"
                                             : "its pool was left alone");
        return;
    }
    gs_text_add(text, "its pool was told that %s of %s is free on device %d, ",
                gs_readable_size(query->free).text, gs_readable_size(query->total).text,
                memory->device);
    if (query->free == memory->free && query->total == memory->total)
        gs_text_add(text, "as the driver says");
    else
        gs_text_add(text, "where the driver says %s of %s", gs_readable_size(memory->free).text,
                    gs_readable_size(memory->total).text);
    bool is_held_back = gs_settings()->reserve && (query->is_told_of_more || query->greedy_request);
    gs_text_add(text, is_held_back ? ". It is held back if it would starve the libraries"
                                   : ". It is not held back");
}

void gs_watch_pool(const struct gs_framework *framework, int device)
{
    latest_framework = framework;
    latest_device = device;
    if (!framework->pool.is_bypassed())
        gs_watch_for_pool_errors(record_exhaustion);
}

void gs_record_pool(const struct gs_framework *framework, const struct gs_pool_query *query)
{
    gs_watch_pool(framework, query->memory->device);
    if (gs_settings()->log.kind == GS_LOG_DEFAULT ||
        !gs_log_is_new(
            gs_hash((uint64_t)query->memory->device, framework->name, strlen(framework->name))))
        return;
    struct gs_text message = GS_TEXT(288), json = GS_TEXT(448);
    gs_describe_framework(&message, framework);
    gs_text_add(&message, ": ");
    describe_treatment(&message, framework, query);
    begin_notice(&json, "pool", message.data, framework);
    gs_log_write(GS_EVENT_NOTICE, &json);
}
