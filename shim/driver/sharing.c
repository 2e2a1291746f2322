/* Calls that cannot work on spilled memory. They fail by themselves; the log is told why. */
#include "driver/serve.h"
#include "memory/blocks.h"
#include "record/record.h"
#include "settings/settings.h"
#include "vendor/driver.h"

atomic_bool gs_shares_memory;

static int blame_spill(struct gs_call *call, int status)
{
    static const char why[] = "the memory was spilled to the host, where it cannot be shared so";
    static atomic_flag said = ATOMIC_FLAG_INIT;
    struct gs_details details = {.args = "\"spilled\":true", .brief = "on spilled memory"};
    gs_record_notice(call, "spilled", why, &details);
    gs_record_failure(call, status, &details);
    if (!atomic_flag_test_and_set(&said))
        gs_say(GS_NORMAL, "  %s (spill). If the job fits the card, add --reserve 0", why);
    return status;
}

static bool is_spilled(enum gs_space space, uint64_t handle)
{
    struct gs_block block;
    return gs_blocks_find(space, handle, &block) && block.spilled;
}

static int checked_at(struct gs_call *call, CUdeviceptr address, int status)
{
    bool is_why = status != CUDA_SUCCESS &&
                  (is_spilled(GS_ADDRESSES, address) || is_spilled(GS_MAPPINGS, address));
    return is_why ? blame_spill(call, status) : status;
}

int gs_hook_cuIpcGetMemHandle(struct gs_call *call, void *handle, CUdeviceptr address)
{
    gs_shares_memory = true;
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
    gs_shares_memory = true;
    int status =
        gs_real_cuMemExportToShareableHandle(call->library, shareable, handle, type, flags);
    return status != CUDA_SUCCESS && is_spilled(GS_PHYSICAL_HANDLES, handle)
               ? blame_spill(call, status)
               : status;
}
