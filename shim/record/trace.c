/* The `call` records of trace=on. */
#include "record/record.h"

#include "logformat/json.h"
#include "logformat/origin.h"
#include "record/fields.h"
#include "record/log.h"
#include "settings/settings.h"
#include "vendor/library.h"

atomic_uint gs_detours = GS_MAY_TRACE;

bool gs_trace_is_on(void)
{
    const struct gs_settings *settings = gs_settings();
    bool is_on =
        settings->trace && settings->mode != GS_MODE_OFF && settings->log.kind != GS_LOG_OFF;
    if (!is_on && gs_detours & GS_MAY_TRACE && settings == gs_final_settings)
        gs_detours &= ~GS_MAY_TRACE;
    return is_on;
}

void gs_trace_write(const struct gs_call *call, int status, uint64_t ended)
{
    struct gs_text json = GS_TEXT(512), args = GS_TEXT(48);
    gs_json_size(&args, "bytes", call->traced_bytes);
    gs_fields_call(&json, call,
                   &(struct gs_details){.args = call->traced_bytes ? args.data : NULL});
    gs_json_integer(&json, "status", status);
    gs_json_string(&json, "began", gs_time_of(call->began).text);
    gs_json_size(&json, "duration_ns", gs_sub_saturating(ended, call->began));
    if (!atomic_exchange(&call->library->traced, true))
        gs_json_raw(&json, "first", "true");
    gs_log_write(GS_EVENT_CALL, &json);
}
