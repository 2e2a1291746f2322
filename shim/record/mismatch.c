/* Early warnings of libraries that are known not to work with the card or the driver. */

#include "cufft_api.h"
#include "record/log.h"
#include "record/record.h"
#include "record/start.h"
#include "settings/settings.h"
#include "vendor/compatibility.h"
#include "vendor/cudnn.h"
#include "vendor/driver.h"

static void warn(struct gs_call *call, const char *reason, const struct gs_text *message)
{
    if (!gs_log_is_new(gs_hash(GS_HASH_SEED, message->data, message->length)))
        return;
    gs_say(GS_NORMAL, "%s", message->data);
    gs_record_notice(call, reason, message->data, &(struct gs_details){0});
}

/* The card of this thread's context; with none, a card only if the release fails on them all. */
static int capability_that_fails(const struct gs_release *release)
{
    int first = 0, end = gs_device_count();
    if (end && gs_current_device(&first))
        end = first + 1;
    for (int device = first; device < end; device++)
        if (!gs_judge(release, gs_device_capability(device)).is_known_to_fail)
            return 0;
    return end ? gs_device_capability(first) : 0;
}

static void check(struct gs_call *call, struct gs_library *library)
{
    /* Only cuDNN 7 stalls unused. Asking a later one for its version may load its sub-libraries. */
    bool may_stall = library->api == &gs_cudnn_api && library->major <= 7;
    if (!(library->used || may_stall) || !gs_library_object(library))
        return;
    struct gs_release release = gs_release_of(library);
    int capability = capability_that_fails(&release);
    if (!capability || !(library->used || gs_judge(&release, capability).stalls))
        return;
    struct gs_text message = GS_TEXT(320);
    gs_describe_verdict(&message, &release, capability);
    gs_text_add(&message, ". ");
    gs_describe_cure(&message, &release, capability);
    warn(call, "arch_mismatch", &message);
}

void gs_warn_of_mismatches(struct gs_call *call)
{
    const struct gs_api *const judged[] = {&gs_cudnn_api, &gs_cufft_api};
    for (size_t i = 0; i < GS_COUNT(judged); i++)
        for (int j = 0; j < judged[i]->library_count; j++)
            if (call->library == GS_DRIVER || call->library == &judged[i]->libraries[j])
                check(call, &judged[i]->libraries[j]);
}

void gs_warn_of_old_driver(struct gs_call *call, int driver_version)
{
    const char *caller = "";
    gs_callers(&caller, 1);
    int runtime = gs_runtime_cuda(caller);
    if (!gs_driver_is_too_old(driver_version, runtime))
        return;
    struct gs_text message = GS_TEXT(256);
    gs_text_add(&message, "the driver supports CUDA %s, which is too old for %s",
                gs_cuda_name(driver_version).text, caller);
    warn(call, "driver_too_old", &message);
}
