#include "record/trace.h"

#include "process/clock.h"
#include "process/lock.h"
#include "record/fields.h"
#include "record/json.h"
#include "record/log.h"
#include "record/origin.h"
#include "settings/settings.h"
#include "vendor/library.h"

atomic_bool gs_may_trace = true;

uint64_t gs_trace_clock(void)
{
    if (gs_holds_any_lock())
        return 0;
    const struct gs_settings *settings = gs_settings();
    if (settings->trace && settings->mode != GS_MODE_OFF && settings->log.kind != GS_LOG_OFF)
        return gs_epoch_nanoseconds();
    gs_may_trace = false;
    return 0;
}

void gs_trace_write(const struct gs_call *call, int status, uint64_t ended)
{
    struct gs_text json = GS_TEXT(512), args = GS_TEXT(48);
    gs_json_size(&args, "bytes", call->traced_bytes);
    gs_fields_call(&json, call,
                   &(struct gs_details){.args = call->traced_bytes ? args.data : NULL});
    gs_json_integer(&json, "status", status);
    gs_json_string(&json, "began", gs_time_of(call->began).text);
    gs_json_size(&json, "duration_ns", gs_less(ended, call->began));
    if (!atomic_exchange(&call->library->traced, true))
        gs_json_raw(&json, "first", "true");
    gs_log_write(GS_EVENT_CALL, &json);
}
