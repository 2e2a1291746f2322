/*
 * count_context=on: a context's own memory is a block, which ends with that context.
 *
 * The driver does not tell a context's size, so the card is surveyed before and after it is made.
 * NVML's figure for this process is best, since no neighbour can disturb it. Failing that, the fall
 * in free memory is taken, less what the group has been charged meanwhile. Processes take turns, so
 * that ranks that start together do not measure each other's contexts.
 *
 * A charge that is too high could fail a job that fits. So a figure that a stranger has plainly
 * disturbed gives way to a modest estimate, and a notice says so.
 */
#include "driver/admission.h"

#include "base/figures.h"
#include "base/files.h"
#include "base/lock.h"
#include "group/roster.h"
#include "memory/account.h"
#include "vendor/driver.h"
#include "vendor/nvml.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNKNOWN GS_UNLIMITED

struct measurement {
    int device;
    bool has_nvml;
    int turn; /* the descriptor that holds it, or -1 */
    int cancel_state;
    struct survey {
        struct gs_card_survey card; /* its `free` may be UNKNOWN */
        struct gs_usage charged;
    } before, after;
};

/* The handle of each primary context that has been charged. It may have ended since. */
static void *_Atomic primaries[GS_MAX_DEVICES];

static bool is_charged(const void *context)
{
    return context && gs_blocks_find(GS_CONTEXTS, (uintptr_t)context, &(struct gs_block){0});
}

/* Each device has one byte of a file to lock. The lock parts threads as well as processes. */
static void take_turn(struct measurement *m)
{
    int device = m->device;
    struct gs_uuid uuid = gs_device_uuid(device);
    GS_PATH_TEXT(path);
    if (gs_runtime_dir(&path)) {
        gs_text_add(&path, "/contexts.lock");
        m->turn = gs_file_open(AT_FDCWD, path.data, O_RDWR | O_CREAT | O_NOFOLLOW, S_ISVTX | 0600);
    }
    struct gs_byte_range byte = {(off_t)(gs_hash(GS_HASH_SEED, &uuid, sizeof uuid) >> 34), 1};
    if (m->turn >= 0)
        gs_file_lock(m->turn, F_WRLCK, byte, GS_WAIT_TO_MEASURE_MS);
}

/* A close alone would leave the lock with a child that another thread has forked meanwhile. */
static void end_measurement(void *argument)
{
    struct measurement *m = argument;
    if (m->turn >= 0) {
        gs_file_lock(m->turn, F_UNLCK, (struct gs_byte_range){0, 0}, 0);
        gs_file_close(m->turn);
    }
    pthread_setcancelstate(m->cancel_state, NULL);
    free(m);
}

/* Without NVML, what is free can be asked only in a context on that device. */
static uint64_t free_in(void *context, int device)
{
    struct gs_context_visit visit;
    size_t free = UNKNOWN, total;
    int its_device;
    if (!context || gs_context_enter(&visit, context) != CUDA_SUCCESS)
        return UNKNOWN;
    bool is_known = gs_current_device(&its_device) && its_device == device &&
                    gs_card_memory(&free, &total) == CUDA_SUCCESS;
    gs_context_leave(&visit);
    return is_known ? free : UNKNOWN;
}

static void take_survey(const struct measurement *m, void *context, struct survey *survey)
{
    struct gs_uuid uuid = gs_device_uuid(m->device);
    survey->charged = gs_account_usage(m->device);
    if (!m->has_nvml || !gs_nvml_survey(&uuid, &survey->card))
        survey->card.free = free_in(context, m->device);
}

static const struct gs_card_process *entry_of(const struct survey *survey, long pid)
{
    for (unsigned i = 0; i < survey->card.process_count; i++)
        if (survey->card.processes[i].pid == pid)
            return &survey->card.processes[i];
    return NULL;
}

/* In a container NVML gives the host's pids. A first context is then the list's only new entry. */
static const struct gs_card_process *sole_newcomer(const struct measurement *m)
{
    const struct gs_card_process *found = NULL;
    unsigned count = 0;
    for (unsigned i = 0; i < m->after.card.process_count; i++)
        if (!entry_of(&m->before, m->after.card.processes[i].pid)) {
            found = &m->after.card.processes[i];
            count++;
        }
    return m->before.card.has_processes && count == 1 ? found : NULL;
}

/* The growth of what this process holds beyond its charges, or 0 if NVML does not show it. */
static uint64_t growth_in_nvml(const struct measurement *m, bool is_new)
{
    const struct gs_card_process *after = entry_of(&m->after, getpid());
    const struct gs_card_process *before = is_new ? entry_of(&m->before, getpid()) : NULL;
    /* One that had our pid before we had any context is another process, on the host. */
    if (is_new && !gs_blocks_total(m->device, GS_ROUTE_CONTEXT) && (!after || before)) {
        after = sole_newcomer(m);
        before = NULL;
    }
    if (!after)
        return 0;
    /* Managed memory is charged though it need not be on the card, so only changes are compared. */
    uint64_t held = before ? before->bytes : 0, charged = before ? m->before.charged.own : 0;
    return gs_sub_saturating(after->bytes + charged, held + m->after.charged.own);
}

/* What the card holds beyond the group's charges. Managed memory can make it negative. */
static int64_t uncharged(const struct survey *survey, uint64_t total)
{
    return (int64_t)(total - survey->card.free - survey->charged.own - survey->charged.others);
}

/* `is_new` is false for a primary context that was alive before the first survey. */
static uint64_t size_of_context(const struct measurement *m, bool is_new, bool *is_estimate)
{
    uint64_t total = gs_device_total(m->device), bytes = growth_in_nvml(m, is_new);
    if (bytes)
        return bytes;
    int64_t now = m->after.card.free == UNKNOWN ? 0 : uncharged(&m->after, total);
    int64_t fall = now - uncharged(&m->before, total);
    if (is_new && now && m->before.card.free != UNKNOWN && fall > 0 &&
        (uint64_t)fall <= gs_min(total / 2, GS_GIB))
        return (uint64_t)fall;
    *is_estimate = true;
    return now > 0 ? gs_min((uint64_t)now, gs_overhead(total)) : 0;
}

/* The context exists already, since that is the only way to learn its size. */
static int give_context(struct gs_allocation *allocation)
{
    allocation->block.handle = (uintptr_t)allocation->block.context;
    return CUDA_SUCCESS;
}

static int charge(struct gs_context_request *request, struct measurement *m, bool is_new)
{
    void *context = *request->context;
    bool is_estimate = false;
    take_survey(m, context, &m->after);
    request->allocation = (struct gs_allocation){{.bytes = size_of_context(m, is_new, &is_estimate),
                                                  .context = context,
                                                  .route = GS_ROUTE_CONTEXT,
                                                  .device = m->device},
                                                 .has_device = true,
                                                 .call_driver = give_context};
    if (is_estimate)
        gs_record_notice(request->call, "context_estimated",
                         "a context's memory could not be told from other processes', so an "
                         "estimate is charged (count_context)",
                         &(struct gs_details){0});
    return gs_allocate(&request->allocation);
}

static int make_and_charge(struct gs_context_request *request, struct measurement *m)
{
    take_turn(m);
    bool is_primary = request->call->function == GS_cuDevicePrimaryCtxRetain;
    bool is_new = !is_primary || !gs_primary_is_active(m->device);
    take_survey(m, gs_current_context(), &m->before);
    int status = gs_forward_context_request(request);
    if (status != CUDA_SUCCESS || (!is_new && is_charged(*request->context)))
        return status;
    status = charge(request, m, is_new);
    if (status == CUDA_SUCCESS && is_primary)
        primaries[m->device] = *request->context;
    else if (status != CUDA_SUCCESS && is_primary)
        gs_release_primary(m->device);
    else if (status != CUDA_SUCCESS)
        gs_real_cuCtxDestroy_v2(GS_DRIVER, *request->context);
    return status;
}

/* While it waits for its group, a job does not make a context at each look only to destroy it. */
static bool is_still_refused(const struct gs_allocation *allocation)
{
    if (allocation->refused_by != GS_REFUSED_BY_LIMIT)
        return false;
    struct gs_usage usage = gs_account_usage(allocation->block.device);
    return usage.own + usage.others + allocation->block.bytes >
           gs_account_limit(allocation->block.device);
}

int gs_make_counted_context(struct gs_context_request *request)
{
    int device = request->device;
    if (!request->context || !gs_is_device(device) ||
        (request->call->function == GS_cuDevicePrimaryCtxRetain && is_charged(primaries[device])))
        return gs_forward_context_request(request);
    if (is_still_refused(&request->allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    request->allocation.refused_by = GS_REFUSED_BY_NONE;
    struct measurement *m = calloc(1, sizeof *m);
    if (!m)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &m->cancel_state);
    m->device = device;
    m->turn = -1;
    m->has_nvml = gs_nvml_open();
    void *callers = *request->context;
    int status = GS_GUARDED(end_measurement, m, make_and_charge(request, m));
    if (request->allocation.refused_by)
        *request->context = callers;
    if (m->has_nvml)
        gs_nvml_close();
    end_measurement(m);
    return status;
}
