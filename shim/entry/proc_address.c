/* The cuGetProcAddress entry point. The driver chooses the variant, and we find out which it chose.
 */
#include "entry/wrapper.h"
#include "record/record.h"
#include "settings/settings.h"
#include "vendor/driver.h"

gs_entry_lookup gs_driver_entry;

/* The table knows every variant up to this version. A later one may have other arguments. */
#define NEWEST_KNOWN_VERSION 13050

struct request {
    struct gs_call *call;
    const char *name;
    int version;
    bool per_thread;
    void *answer;
    struct gs_family family;
};

static const struct gs_function *row(int function)
{
    return &gs_driver_api.functions[function];
}

static int newest_variant(const struct request *request, bool per_thread)
{
    int newest = -1;
    for (int i = request->family.first; i < request->family.end; i++)
        if (row(i)->per_thread == per_thread && row(i)->since <= request->version &&
            (newest < 0 || row(i)->since > row(newest)->since))
            newest = i;
    return newest;
}

/* The variant that NVIDIA's rule gives for a name, a version and flags, or -1. */
static int expected_variant(const struct request *request)
{
    if (request->name[row(request->family.first)->stem_length])
        return gs_api_function(&gs_driver_api, request->name);
    int variant = request->per_thread ? newest_variant(request, true) : -1;
    return variant >= 0 ? variant : newest_variant(request, false);
}

static bool is_known_address(const struct request *request, int variant)
{
    return request->answer == GS_DRIVER->slots[variant] ||
           request->answer == gs_library_own(GS_DRIVER, variant);
}

/* Asks for the variant by its own version and flags, to see if that is what was answered. */
static bool driver_confirms(const struct request *request, int variant)
{
    void *address = NULL;
    int since = row(variant)->since ? row(variant)->since : NEWEST_KNOWN_VERSION;
    int version = since < request->version ? since : request->version;
    size_t flags = row(variant)->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                            : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    if (request->call->function == GS_cuGetProcAddress)
        gs_real_cuGetProcAddress(GS_DRIVER, request->name, &address, version, flags);
    else
        gs_real_cuGetProcAddress_v2(GS_DRIVER, request->name, &address, version, flags, NULL);
    return address == request->answer;
}

/* A per-thread variant exists, but is newer than the version that was asked for. */
static bool stream_is_in_doubt(const struct request *request, int expected)
{
    for (int i = request->family.first; i < request->family.end; i++)
        if (row(i)->per_thread && request->per_thread && !row(expected)->per_thread)
            return true;
    return false;
}

static int answered_variant(const struct request *request, int expected)
{
    if (expected >= 0 && is_known_address(request, expected))
        return expected;
    for (int i = request->family.first; i < request->family.end; i++)
        if (is_known_address(request, i))
            return i;
    if (expected < 0)
        return -1;
    /* A hook is worth the trust in NVIDIA's rule; a wrapper that only watches is not. */
    bool rule_holds = row(expected)->role == GS_ROLE_HOOK &&
                      request->version <= NEWEST_KNOWN_VERSION &&
                      !stream_is_in_doubt(request, expected);
    return rule_holds || driver_confirms(request, expected) ? expected : -1;
}

static void warn_unhooked(const struct request *request)
{
    struct gs_text why = GS_TEXT(256);
    gs_text_add(&why, "%s for CUDA %d.%d is newer than this gpushim and cannot be intercepted",
                request->name, request->version / 1000, request->version % 1000 / 10);
    gs_record_notice(request->call, "unhooked", why.data, &(struct gs_details){0});
    if (gs_may_intervene())
        gs_say(GS_QUIET, "THE LIMIT MAY NOT HOLD: %s", why.data);
}

static void swap(struct gs_call *call, const char *name, void **function, int version, size_t flags)
{
    if (!name || !function || !*function)
        return;
    struct request request = {
        .call = call,
        .name = name,
        .version = version,
        .per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
        .answer = *function,
        .family = gs_api_family(&gs_driver_api, name),
    };
    if (request.family.first == request.family.end)
        return;

    int expected = expected_variant(&request);
    if (expected >= 0 && request.answer == GS_DRIVER->slots[expected]) {
        *function = gs_driver_entry(0, expected);
        return;
    }
    /* A driver that takes the addresses of its own exports through the GOT answers with ours. */
    for (int i = request.family.first; i < request.family.end; i++)
        if (request.answer == gs_driver_entry(0, i))
            return;
    int variant = answered_variant(&request, expected);
    if (variant >= 0) {
        gs_library_adopt(GS_DRIVER, variant, request.answer);
        *function = gs_driver_entry(0, variant);
    } else if (expected >= 0 && row(expected)->role == GS_ROLE_HOOK &&
               gs_settings()->limit.is_set && gs_settings()->mode != GS_MODE_OFF) {
        warn_unhooked(&request);
    }
}

int gs_hook_cuGetProcAddress(struct gs_call *call, const char *name, void **function, int version,
                             size_t flags)
{
    int status = gs_real_cuGetProcAddress(GS_DRIVER, name, function, version, flags);
    if (status == CUDA_SUCCESS)
        swap(call, name, function, version, flags);
    return status;
}

int gs_hook_cuGetProcAddress_v2(struct gs_call *call, const char *name, void **function,
                                int version, size_t flags, int *result)
{
    int status = gs_real_cuGetProcAddress_v2(GS_DRIVER, name, function, version, flags, result);
    if (status == CUDA_SUCCESS)
        swap(call, name, function, version, flags);
    return status;
}
