/*
 * Decides the cause of one failure, from its record and what is known of its process. The overview
 * in diagnosis.h says how to add one.
 *
 * cause_of, at the end, tries the strongest evidence first: a dead context, then a driver call that
 * ran out of memory, then a status that names its cause, and last the circumstances. When nothing
 * decides, the cause is `unknown`, since a wrong cause would send the user the wrong way.
 */
#include "diagnosis.h"

#include <string.h>

/* Statuses that name their own cause. They go by name, since cuDNN's numbers vary by version. */
static const struct {
    const char *part_of_name;
    enum cause cause;
} plain_signs[] = {
    {"CUDA_ERROR_STUB_LIBRARY", CAUSE_driver_missing},
    {"CUDA_ERROR_NO_DEVICE", CAUSE_driver_missing},
    {"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", CAUSE_driver_mismatch},
    {"NVML_ERROR_LIB_RM_VERSION_MISMATCH", CAUSE_driver_mismatch},
    {"NVML_ERROR_DRIVER_NOT_LOADED", CAUSE_driver_missing},
    {"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", CAUSE_driver_mismatch},
    {"CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", CAUSE_driver_too_old},
    {"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", CAUSE_driver_too_old},
    {"INCOMPATIBLE_CUDA_DRIVER", CAUSE_driver_too_old},
    {"CUDA_ERROR_NO_BINARY_FOR_GPU", CAUSE_arch_mismatch},
    {"ARCH_MISMATCH", CAUSE_arch_mismatch},
    {"CUDA_ERROR_DEVICE_UNAVAILABLE", CAUSE_device_busy},
    {"HOST_ALLOCATION_FAILED", CAUSE_host_memory},
};

/* Parts of the names of statuses that only hint at a cause. */
static const char *const rejections[] = {"BAD_PARAM",        "INVALID_VALUE",
                                         "INVALID_ARGUMENT", "INVALID_SIZE",
                                         "INVALID_TYPE",     "INVALID_PLAN",
                                         "INVALID_HANDLE",   "INVALID_DEVICE",
                                         "INVALID_CONTEXT",  "UNALIGNED_DATA",
                                         "NO_WORKSPACE",     "OUT_OF_RESOURCES",
                                         "STREAM_CAPTURE",   NULL};
static const char *const refusals[] = {"NOT_SUPPORTED", "NOT_IMPLEMENTED", NULL};
static const char *const broken_installations[] = {"CUDART", "PREREQUISITE", "SUBLIBRARY", NULL};
static const char *const shortages[] = {"ALLOC_FAILED", "DEVICE_ALLOCATION_FAILED", NULL};

uint64_t held_by_others(const struct gs_memory *memory)
{
    return gs_sub_saturating(memory->total, gs_add_saturating(memory->free, memory->used));
}

static enum cause own_shortage(const struct record *failure)
{
    bool holds_most = gs_group_used(&failure->memory) > gs_budget(&failure->memory) / 2;
    return !is_of_driver(failure) && holds_most ? CAUSE_library_starved : CAUSE_device_full;
}

/* The card itself ran out. This decides whose memory filled it. */
static enum cause shortage_on_card(const struct process *process, const struct record *failure)
{
    const struct gs_memory *memory = &failure->memory;
    uint64_t others = held_by_others(memory), wanted = failure->driver.bytes;
    /* With no context there are no figures, but then this process holds nothing. */
    if (!memory->total)
        return makes_context(&failure->driver) && !process->peak ? CAUSE_other_process
                                                                 : CAUSE_unknown;
    if (wanted > memory->total)
        return CAUSE_device_full;
    if (others > memory->total / 2)
        return CAUSE_other_process;
    if (memory->used > gs_budget(memory) / 2)
        return own_shortage(failure);
    /* Nobody holds most of it. A small share that is not ours may be only our own context. */
    if (memory->free > gs_max(wanted, memory->total / 8))
        return CAUSE_unknown;
    bool would_fit_alone = gs_add_saturating(memory->used, wanted) <= memory->total;
    return would_fit_alone && others > gs_max(memory->used, memory->total / 4)
               ? CAUSE_other_process
               : own_shortage(failure);
}

static enum cause shortage(const struct process *process, const struct record *failure)
{
    if (asks_for_host_memory(&failure->driver))
        return CAUSE_host_memory;
    if (strcmp(failure->driver.call, "cuMemAddressReserve") == 0)
        return CAUSE_unknown;
    if (failure->driver.refused_by != GS_REFUSED_BY_LIMIT)
        return shortage_on_card(process, failure);
    bool holds_most = gs_group_used(&failure->memory) > failure->memory.limit / 2;
    return !is_of_driver(failure) && holds_most ? CAUSE_library_starved : CAUSE_limit_reached;
}

/* With two major versions of a library loaded, the log does not say which was called. So the
 * library is blamed only if every version is unfit. */
static const struct library *if_all(const struct process *process, const struct record *failure,
                                    bool (*is_unfit)(const struct gs_release *, int), int against)
{
    const struct inventory *inventory = &process->inventory;
    for (size_t i = 0; i < inventory->library_count; i++) {
        struct gs_release release = library_release(&inventory->libraries[i]);
        if (strcmp(release.api, failure->api) == 0 && !is_unfit(&release, against))
            return NULL;
    }
    return inventory_library(inventory, failure->api);
}

static bool misses_card(const struct gs_release *release, int capability)
{
    return gs_judge(release, capability).fit != GS_COMPATIBLE;
}

static bool outruns_driver(const struct gs_release *release, int driver)
{
    return gs_driver_is_too_old(driver, gs_release_cuda(release));
}

const struct library *unfit_for_card(const struct process *process, const struct record *failure)
{
    const struct gs_card *card = inventory_card(&process->inventory, failure->memory.device);
    return card ? if_all(process, failure, misses_card, card->capability) : NULL;
}

const struct library *unfit_for_driver(const struct process *process, const struct record *failure)
{
    const struct library *driver = inventory_library(&process->inventory, "driver");
    return driver ? if_all(process, failure, outruns_driver, driver->version) : NULL;
}

/* Older drivers answer INVALID_DEVICE for an exclusive card that another process has. */
static bool is_busy_by_another_name(const struct process *process, const struct record *failure)
{
    const struct gs_card *card = inventory_card(&process->inventory, NO_DEVICE);
    return card && card->is_exclusive && makes_context(&failure->driver) &&
           strcmp(failure->driver.status_name, "CUDA_ERROR_INVALID_DEVICE") == 0;
}

/* The list of libraries shows that the driver is missing only if it does hold the failing library.
 * Any card, memory figure or driver status shows that there was a driver. */
static bool lacks_driver(const struct process *process, const struct record *failure)
{
    const struct inventory *inventory = &process->inventory;
    return inventory_library(inventory, failure->api) && !inventory_library(inventory, "driver") &&
           !inventory->card_count && !failure->has_used && !failure->driver.status &&
           !is_of_nvml(failure);
}

/* No driver call ran out of memory, and the status alone does not decide. */
static enum cause likely_cause(const struct process *process, const struct record *failure)
{
    const char *status = failure->own.status_name;
    if (is_busy_by_another_name(process, failure))
        return CAUSE_device_busy;
    if (has_any(status, rejections))
        return CAUSE_bad_argument;
    if (lacks_driver(process, failure))
        return CAUSE_driver_missing;
    if (unfit_for_card(process, failure))
        return CAUSE_arch_mismatch;
    if (unfit_for_driver(process, failure))
        return CAUSE_driver_too_old;
    if (has_any(status, refusals) && !has_any(status, broken_installations))
        return CAUSE_bad_argument;
    if (is_starved_library(failure))
        return held_by_others(&failure->memory) > failure->memory.used ? CAUSE_other_process
                                                                       : CAUSE_library_starved;
    return has_any(status, shortages) ? shortage_on_card(process, failure) : CAUSE_unknown;
}

/* A limit or a neighbour that made the pool small keeps its own cause. */
static enum cause cause_in_pool(const struct gs_memory *memory)
{
    if (memory->limit < memory->total && gs_group_used(memory) > memory->limit / 2)
        return CAUSE_limit_reached;
    uint64_t much = gs_min(memory->total / 2, gs_max(memory->total / 4, 2 * GS_GIB));
    return held_by_others(memory) > much ? CAUSE_other_process : CAUSE_pool_exhausted;
}

static enum cause cause_of_notice(const struct process *process, const struct record *notice)
{
    if (is_notice_of_pool(notice))
        return cause_in_pool(&notice->memory);
    if (strcmp(notice->kind, "driver_too_old") == 0)
        return CAUSE_driver_too_old;
    if (strcmp(notice->kind, "library_missing") == 0)
        return CAUSE_library_missing;
    if (strcmp(notice->kind, "killed") == 0)
        return CAUSE_killed;
    /* Python met an error of memory, and no call was refused. */
    uint64_t bytes = process->circumstances.refused_bytes;
    if (bytes > notice->memory.total && notice->memory.total)
        return CAUSE_device_full;
    return process->circumstances.has_figures && bytes ? CAUSE_limit_reached : CAUSE_unknown;
}

enum cause cause_of(const struct process *process, const struct record *failure)
{
    if (record_is(failure, "notice"))
        return cause_of_notice(process, failure);
    if (failure->is_sticky)
        return CAUSE_context_poisoned;
    if (process->lacked_its_need && makes_context(&failure->driver))
        return CAUSE_other_process;
    if (failure->driver.status == CUDA_ERROR_OUT_OF_MEMORY)
        return shortage(process, failure);
    for (size_t i = 0; i < GS_COUNT(plain_signs); i++)
        if (strstr(failure->driver.status_name, plain_signs[i].part_of_name) ||
            strstr(failure->own.status_name, plain_signs[i].part_of_name))
            return plain_signs[i].cause;
    return likely_cause(process, failure);
}
