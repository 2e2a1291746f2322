#include "rescue/reclaim.h"

#include "frameworks/interpreter.h"
#include "frameworks/python.h"
#include "logformat/json.h"
#include "memory/memory.h"
#include "record/fields.h"
#include "settings/settings.h"

static bool empty_caches(void *unused)
{
    (void)unused;
    return gs_python_empty_caches();
}

bool gs_reclaim(struct gs_reclaim *reclaim, struct gs_call *call, int status)
{
    struct gs_memory before, after;
    if (!gs_may_intervene() || !gs_settings()->reclaim || call->outer || !gs_memory_now(&before) ||
        !gs_run_in_python(empty_caches, NULL, 0))
        return false;
    *reclaim = (struct gs_reclaim){*call, .status = status};
    if (gs_memory_now(&after))
        reclaim->freed = gs_sub_saturating(before.used, after.used);
    return true;
}

void gs_reclaim_report(const struct gs_reclaim *reclaim, bool succeeded,
                       const struct gs_details *details)
{
    struct gs_call failure = reclaim->failure;
    struct gs_text message = GS_TEXT(384), outcome = GS_TEXT(64);
    gs_text_add(&message, "%s%s%s lacked memory; emptying the framework's cache freed %s",
                gs_call_name(&failure), details->brief ? " " : "",
                details->brief ? details->brief : "", gs_readable_size(reclaim->freed).text);
    if (!succeeded) {
        gs_record_notice(&failure, "reclaim_fell_short", message.data, details);
        return;
    }
    gs_json_integer(&outcome, "after_status", reclaim->status);
    gs_json_size(&outcome, "freed", reclaim->freed);
    struct gs_details with_outcome = *details;
    with_outcome.outcome = outcome.data;
    gs_record_rescue(&failure, GS_RECLAIM, message.data, &with_outcome);
}
