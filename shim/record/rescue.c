/* Records of what the shim did, and of what it declined to do. */
#include "logformat/json.h"
#include "record/fields.h"
#include "record/log.h"
#include "settings/settings.h"

#define MOST_SHOWN_OF_A_KIND 4

static const struct {
    const char *name;
    enum gs_setting_id setting;
    bool is_an_event; /* and not a decision, which is reported again whenever it is acted on */
} actions[GS_ACTION_COUNT] = {
    [GS_FFT_SPLIT] = {"fft_split", GS_SETTING_fft_workspace},
    [GS_CONV_SLICE] = {"conv_slice", GS_SETTING_conv_workspace},
    [GS_CONV_ALGORITHM] = {"conv_algorithm", GS_SETTING_conv_workspace},
    [GS_RECLAIM] = {"reclaim", GS_SETTING_reclaim, true},
    [GS_WAIT] = {"wait", GS_SETTING_wait, true},
    [GS_SPILL] = {"spill", GS_SETTING_spill, true},
    [GS_SPILL_FOR_LIBRARY] = {"spill", GS_SETTING_reserve, true},
};

static bool follows_failure(const struct gs_call *call)
{
    return call->attempt.nested_count && !call->is_rescued;
}

/* One that follows a failure is always new. */
static bool write_if_new(enum gs_event event, struct gs_text *json, struct gs_call *call,
                         const struct gs_details *details)
{
    bool is_new = gs_log_is_new(gs_hash(GS_HASH_SEED, json->data, json->length));
    if (is_new || follows_failure(call)) {
        gs_fields_circumstances(json, call, details);
        gs_log_write(event, json);
    }
    return is_new;
}

static void announce(enum gs_action action, const char *message)
{
    static atomic_uint shown[GS_ACTION_COUNT];
    unsigned before = shown[action]++;
    if (before < MOST_SHOWN_OF_A_KIND || gs_settings()->verbosity == GS_DEBUG)
        gs_say(GS_NORMAL, "%s (%s)", message, gs_setting_table[actions[action].setting].name);
    else if (before == MOST_SHOWN_OF_A_KIND)
        gs_say(GS_NORMAL, "further %s rescues go only to the log", actions[action].name);
}

void gs_record_rescue(struct gs_call *call, enum gs_action action, const char *message,
                      const struct gs_details *details)
{
    GS_RECORD_TEXT(json);
    gs_fields_call(&json, call, details);
    gs_json_string(&json, "action", actions[action].name);
    gs_json_string(&json, "setting", gs_setting_table[actions[action].setting].name);
    if (details->outcome)
        gs_json_raw(&json, NULL, details->outcome);
    bool is_new = write_if_new(GS_EVENT_RESCUE, &json, call, details);
    if (is_new)
        announce(action, message);
    if (is_new || actions[action].is_an_event || follows_failure(call))
        gs_log_count_rescue();
    call->is_rescued = true;
}

void gs_record_notice(struct gs_call *call, const char *reason, const char *message,
                      const struct gs_details *details)
{
    GS_RECORD_TEXT(json);
    gs_fields_call(&json, call, details);
    gs_json_string(&json, "reason", reason);
    gs_json_string(&json, "message", message);
    if (write_if_new(GS_EVENT_NOTICE, &json, call, details))
        gs_say(GS_DEBUG, "%s: %s", gs_call_name(call), message);
}
