/* Notices about the pool of TensorFlow or JAX, which belong to no call. */
#include "group/runs.h"
#include "logformat/json.h"
#include "record/fields.h"
#include "record/log.h"
#include "settings/settings.h"

#include <string.h>

static const struct gs_framework *_Atomic latest_framework;

static void begin_notice(struct gs_text *json, const char *reason, const char *message,
                         const struct gs_framework *framework)
{
    struct gs_text name = GS_TEXT(64);
    gs_describe_framework(&name, framework);
    gs_json_string(json, "reason", reason);
    gs_json_string(json, "message", message);
    gs_json_string(json, "framework", name.data);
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

void gs_watch_pool(const struct gs_framework *framework)
{
    latest_framework = framework;
    if (!framework->pool.is_bypassed())
        memcpy(gs_own_run->pool, framework->name,
               strnlen(framework->name, sizeof gs_own_run->pool - 1));
}

const struct gs_framework *gs_watched_pool(void)
{
    return latest_framework;
}

void gs_record_pool(const struct gs_framework *framework, const struct gs_pool_query *query)
{
    gs_watch_pool(framework);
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
