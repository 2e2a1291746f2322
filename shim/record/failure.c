#include "record/fields.h"
#include "record/json.h"
#include "record/log.h"
#include "record/routine.h"
#include "settings/say.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#define MOST_SHOWN 8

/* The size of this thread's last allocation, if that failed. */
static __thread uint64_t refused_bytes;

void gs_record_nested(struct gs_call *outer, const char *name, int status,
                      const struct gs_allocation *allocation)
{
    outer->starved |= status == CUDA_ERROR_OUT_OF_MEMORY;
    outer->nested[gs_min(outer->nested_count++, GS_NESTED_CAPACITY - 1)] =
        (struct gs_nested_failure){
            .name = name,
            .status = status,
            .refused_by = allocation ? allocation->refused_by : GS_REFUSED_BY_NONE,
            .bytes = allocation ? allocation->block.bytes : 0,
        };
}

static const struct gs_nested_failure *last_nested(const struct gs_call *call)
{
    return call->nested_count ? &call->nested[gs_min(call->nested_count, GS_NESTED_CAPACITY) - 1]
                              : NULL;
}

static bool killed_context(const struct gs_call *call, int status)
{
    const struct gs_nested_failure *nested = last_nested(call);
    return call->library == gs_driver() ? gs_is_sticky(status)
                                        : nested && gs_is_sticky(nested->status);
}

static void describe_memory(struct gs_text *line, const struct gs_memory *memory)
{
    if (!memory->total)
        return;
    gs_text_add(line, "; %s of %s free, this process holds %s", gs_readable_size(memory->free).text,
                gs_readable_size(memory->total).text, gs_readable_size(memory->used).text);
    if (memory->others)
        gs_text_add(line, " and its group %s", gs_readable_size(gs_group_used(memory)).text);
    if (memory->limit != GS_UNLIMITED)
        gs_text_add(line, " of its limit of %s", gs_readable_size(memory->limit).text);
}

static void show_cause(const struct gs_call *call, enum gs_refuser refuser,
                       const struct gs_memory *memory)
{
    const struct gs_nested_failure *nested = last_nested(call);
    struct gs_text line = GS_TEXT(256);
    if (nested && nested->refused_by)
        gs_text_add(&line, "inside it a %s allocation %s", gs_readable_size(nested->bytes).text,
                    nested->refused_by == GS_REFUSED_BY_LIMIT ? "met the limit" : "failed");
    else if (nested)
        gs_text_add(&line, "inside it %s failed: %s (%d)", nested->name,
                    gs_api_status_name(&gs_driver_api, nested->status), nested->status);
    else if (refuser)
        gs_text_add(&line, "refused by the %s",
                    refuser == GS_REFUSED_BY_LIMIT ? "limit" : "device");
    else
        return;
    describe_memory(&line, memory);
    gs_say(GS_NORMAL, "  %s", line.data);
}

static bool may_show(const struct gs_text *identity)
{
    static atomic_uint shown;
    if (!gs_log_is_new(gs_hash(GS_HASH_SEED, identity->data, identity->length)))
        return false;
    unsigned before = shown++;
    if (gs_settings()->verbosity == GS_DEBUG)
        return true;
    if (before == MOST_SHOWN)
        gs_say(GS_NORMAL, "more calls have failed; they go only to the log");
    return before < MOST_SHOWN;
}

static enum gs_refuser refuser_of(const struct gs_details *details)
{
    return details->allocation ? details->allocation->refused_by : GS_REFUSED_BY_NONE;
}

static void show(const struct gs_call *call, int status, const struct gs_details *details,
                 const struct gs_memory *memory)
{
    gs_say(GS_NORMAL, "%s%s%s failed: %s (%d)", gs_call_name(call), details->brief ? " " : "",
           details->brief ? details->brief : "", gs_api_status_name(call->library->api, status),
           status);
    show_cause(call, refuser_of(details), memory);
    gs_log_mention();
}

static void write_failure(const struct gs_call *call, int status, const struct gs_details *details,
                          bool probe)
{
    struct gs_text json = GS_TEXT(GS_RECORD_CAPACITY);
    gs_fields_call(&json, call, details);
    gs_fields_status(&json, call->library, status);
    gs_fields_refuser(&json, refuser_of(details));
    if (killed_context(call, status))
        gs_json_raw(&json, "sticky", "true");
    uint64_t count;
    if (gs_log_count_failure(&json, probe, &count))
        return;

    bool shown = !probe && may_show(&json);
    if (count > 1)
        gs_json_size(&json, "count", count);
    struct gs_memory memory = {0};
    if (probe)
        gs_json_raw(&json, "probe", "true");
    else
        memory = gs_fields_circumstances(&json, call, details);
    gs_log_write("failure", &json);
    if (shown)
        show(call, status, details, &memory);
}

void gs_record_failure(struct gs_call *call, int status, const struct gs_details *details)
{
    call->recorded = true;
    if (gs_is_answer(call, status))
        return;
    bool probe = gs_is_routine(call, status) && !call->starved;
    if (!probe && call->outer && call->library == gs_driver())
        gs_record_nested(call->outer, gs_call_name(call), status, details->allocation);
    else
        write_failure(call, status, details, probe);
}

static void write_recovery(const struct gs_call *call, const struct gs_details *details)
{
    struct gs_text json = GS_TEXT(512);
    gs_fields_call(&json, call, details);
    gs_json_string(&json, "reason", "recovered");
    gs_json_string(&json, "message",
                   "after a failed allocation the caller got its memory, or less");
    gs_json_size(&json, "refused_bytes", refused_bytes);
    gs_log_write("notice", &json);
    gs_log_end_runs();
}

static void record_allocation(struct gs_call *call, int status,
                              const struct gs_allocation *allocation)
{
    struct gs_text args = GS_TEXT(48);
    gs_json_size(&args, "bytes", allocation->block.bytes);
    struct gs_short_text size = gs_readable_size(allocation->block.bytes);
    struct gs_details details = {.args = args.data, .brief = size.text, .allocation = allocation};
    if (status == CUDA_SUCCESS)
        write_recovery(call, &details);
    else
        gs_record_failure(call, status, &details);
    if (!call->outer)
        refused_bytes = status == CUDA_ERROR_OUT_OF_MEMORY ? allocation->block.bytes : 0;
}

int gs_record_allocation(struct gs_call *call, int status, const struct gs_allocation *allocation)
{
    bool recovered = refused_bytes && !call->outer && allocation->block.bytes <= refused_bytes;
    if (status != CUDA_SUCCESS || recovered)
        record_allocation(call, status, allocation);
    return status;
}
