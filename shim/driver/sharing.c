/* Calls that cannot work on spilled memory. They fail by themselves; the log is told why. */
#include "memory/physical.h"
#include "record/record.h"
#include "settings/settings.h"
#include "vendor/driver.h"

static int blame_spill(struct gs_call *call, int status)
{
    static const char why[] = "the memory was spilled to the host, where it cannot be shared so";
    static atomic_flag said = ATOMIC_FLAG_INIT;
    struct gs_details details = {.args = "\"spilled\":true", .brief = "on spilled memory"};
    gs_record_notice(call, "spilled", why, &details);
    gs_record_failure(call, status, &details);
    if (!atomic_flag_test_and_set(&said))
        gs_say(GS_NORMAL, "  %s (spill)", why);
    return status;
}

static int checked_at(struct gs_call *call, CUdeviceptr address, int status)
{
    struct gs_block block;
    bool is_spilled =
        status != CUDA_SUCCESS && gs_settings()->spill &&
        (gs_ledger_block_at(address, &block) ? block.is_spilled : gs_mapping_is_spilled(address));
    return is_spilled ? blame_spill(call, status) : status;
}

int gs_hook_cuIpcGetMemHandle(struct gs_call *call, void *handle, CUdeviceptr address)
{
    return checked_at(call, address, gs_real_cuIpcGetMemHandle(call->library, handle, address));
}

int gs_hook_cuMemGetHandleForAddressRange(struct gs_call *call, void *handle, CUdeviceptr address,
                                          size_t bytes, int type, unsigned long long flags)
{
    return checked_at(
        call, address,
        gs_real_cuMemGetHandleForAddressRange(call->library, handle, address, bytes, type, flags));
}

int gs_hook_cuMemExportToShareableHandle(struct gs_call *call, void *shareable,
                                         unsigned long long handle, int type,
                                         unsigned long long flags)
{
    int status =
        gs_real_cuMemExportToShareableHandle(call->library, shareable, handle, type, flags);
    return status != CUDA_SUCCESS && gs_physical_is_spilled(handle) ? blame_spill(call, status)
                                                                    : status;
}
