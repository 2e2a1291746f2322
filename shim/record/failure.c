/*
 * Failures and recoveries. A failure is routine, or is noted in the library call that it happened
 * inside, or gets a record and perhaps a line on stderr. A later success of the same request is
 * recorded as a recovery, so that `explain` does not blame a failure that the job outlived.
 */
#include "group/runs.h"
#include "logformat/json.h"
#include "record/fields.h"
#include "record/log.h"
#include "record/messages.h"
#include "record/routine.h"
#include "vendor/driver.h"

enum place {
    ON_DEVICE,
    ON_HOST
};

/* The size of this thread's last allocation in each place, if that failed. */
static __thread uint64_t refused_bytes[2];

static void set_refused(enum place place, uint64_t bytes)
{
    gs_unrecovered_threads += (bytes != 0) - (refused_bytes[place] != 0);
    refused_bytes[place] = bytes;
}

/* A hash of this thread's last library call that failed for memory, with its arguments, or 0. */
static __thread uint64_t unmet_request;

/* The context that a sticky error has killed, or 0. Later failures in it are only echoes. */
static _Atomic uintptr_t dead_context;

void gs_record_context_end(void)
{
    dead_context = 0;
}

void gs_record_nested(struct gs_call *outer, const char *name, int status,
                      const struct gs_allocation *allocation)
{
    if (outer->attempt.is_over)
        return;
    outer->attempt.lacked_memory |= status == CUDA_ERROR_OUT_OF_MEMORY;
    gs_attempt_add(&outer->attempt,
                   (struct gs_nested_failure){
                       name, status, allocation ? allocation->refused_by : GS_REFUSED_BY_NONE,
                       allocation ? allocation->block.bytes : 0});
}

/* A library may meet the error by a route that we do not see, but every later call gets it too. */
static bool context_is_dead(const struct gs_call *call, int status)
{
    if (call->library == GS_DRIVER)
        return gs_is_sticky(status);
    const struct gs_nested_failure *nested = gs_call_last_nested(call);
    size_t free, total;
    return (nested && gs_is_sticky(nested->status)) ||
           (gs_cuda_is_in_use && gs_is_sticky(gs_card_memory(&free, &total)));
}

static bool is_echo(void)
{
    uintptr_t context = (uintptr_t)gs_current_context() | 1;
    return atomic_exchange(&dead_context, context) == context;
}

static enum gs_refuser refuser_of(const struct gs_details *details)
{
    return details->allocation ? details->allocation->refused_by : GS_REFUSED_BY_NONE;
}

static void write_record(struct gs_text *json, const struct gs_call *call, int status,
                         const struct gs_details *details, bool probe)
{
    uint64_t count;
    if (!probe) {
        gs_own_run->failures++;
        gs_own_run->latest = gs_own_run->failed = gs_nanoseconds_since_boot();
    }
    if (gs_log_count_failure(json, probe, &count))
        return;
    if (count > 1)
        gs_json_size(json, "count", count);
    if (probe)
        gs_json_raw(json, "probe", "true");
    else
        gs_fields_circumstances(json, call, details);
    if (!probe)
        gs_fields_shortage(json, call, status, details);
    gs_log_write(probe ? GS_EVENT_PROBE : GS_EVENT_FAILURE, json);
}

static void write_failure(const struct gs_call *call, int status, const struct gs_details *details,
                          bool probe)
{
    GS_RECORD_TEXT(json);
    gs_fields_call(&json, call, details);
    if (call->attempt.lacked_memory)
        unmet_request = gs_hash(GS_HASH_SEED, json.data, json.length);
    gs_fields_status(&json, call->library, status);
    gs_fields_refuser(&json, refuser_of(details));
    bool sticky = !probe && context_is_dead(call, status), echo = sticky && is_echo();
    if (sticky)
        gs_json_raw(&json, "sticky", "true");
    if (echo)
        gs_json_raw(&json, "echo", "true");
    uint64_t identity = gs_hash(GS_HASH_SEED, json.data, json.length);
    write_record(&json, call, status, details, probe);
    if (!probe && !echo && !details->is_announced)
        gs_announce_failure(&(struct gs_failure){call, status, details, identity, sticky});
}

void gs_record_failure(struct gs_call *call, int status, const struct gs_details *details)
{
    call->is_recorded = true;
    if (gs_is_answer(call, status))
        return;
    bool probe =
        (details->allocation && details->allocation->outlook == GS_IS_A_PROBE) ||
        (gs_is_routine(call, status) && !call->attempt.lacked_memory && !details->is_never_routine);
    if (!probe && call->outer && call->library == GS_DRIVER)
        gs_record_nested(call->outer, gs_call_name(call), status, details->allocation);
    else
        write_failure(call, status, details, probe);
}

bool gs_awaits_recovery(void)
{
    return unmet_request != 0;
}

void gs_record_success(const struct gs_call *call, const struct gs_details *details)
{
    GS_RECORD_TEXT(json);
    gs_fields_call(&json, call, details);
    if (gs_hash(GS_HASH_SEED, json.data, json.length) != unmet_request)
        return;
    unmet_request = 0;
    gs_json_string(&json, "reason", "recovered");
    gs_json_string(&json, "message", "it had failed for lack of memory, and has now succeeded");
    gs_drop_withheld_failure();
    gs_log_recovery(&json);
}

/* `json` may hold the fields of the call that succeeded. */
static void write_recovery(struct gs_text *json, const char *message, enum place place)
{
    gs_json_string(json, "reason", "recovered");
    gs_json_string(json, "message", message);
    gs_json_size(json, "refused_bytes", refused_bytes[place]);
    gs_drop_withheld_failure();
    gs_log_recovery(json);
}

void gs_record_did_without(void)
{
    if (refused_bytes[ON_DEVICE])
        write_recovery(&GS_TEXT(384), "after a failed allocation the caller did without it",
                       ON_DEVICE);
    set_refused(ON_DEVICE, 0);
}

struct gs_details gs_describe_allocation(const struct gs_allocation *allocation,
                                         struct gs_allocation_text *text)
{
    gs_json_size(&(struct gs_text){.data = text->args, .capacity = sizeof text->args}, "bytes",
                 allocation->block.bytes);
    text->size = gs_readable_size(allocation->block.bytes);
    return (struct gs_details){text->args, text->size.text, .allocation = allocation};
}

static int record_in(enum place place, struct gs_call *call, int status,
                     const struct gs_allocation *allocation)
{
    uint64_t bytes = call->traced_bytes = allocation->block.bytes;
    if (status == CUDA_SUCCESS && dead_context)
        dead_context = 0;
    if (status == CUDA_SUCCESS && (!refused_bytes[place] || call->outer))
        return status;
    struct gs_allocation_text text;
    struct gs_details details = gs_describe_allocation(allocation, &text);
    if (status == CUDA_SUCCESS) {
        struct gs_text json = GS_TEXT(384);
        gs_fields_call(&json, call, &details);
        write_recovery(&json, "after a failed allocation the caller got memory", place);
    } else {
        gs_record_failure(call, status, &details);
    }
    if (!call->outer)
        set_refused(place, status == CUDA_ERROR_OUT_OF_MEMORY ? bytes : 0);
    return status;
}

int gs_record_allocation(struct gs_call *call, int status, const struct gs_allocation *allocation)
{
    return record_in(ON_DEVICE, call, status, allocation);
}

int gs_record_pinning(struct gs_call *call, int status, const struct gs_allocation *allocation)
{
    return record_in(ON_HOST, call, status, allocation);
}
