/*
 * Planning, and the calls that tell a plan's size. Frameworks allocate the work area themselves, so
 * that failure never reaches cuFFT. The time to act is when the plan is made, by answering with a
 * smaller size.
 *
 * Under `auto` the program's own call goes first, so a plan that stays whole costs nothing. It is
 * split afterwards if its caller could not get the work area. Under a set size, and where a smaller
 * size has been told already, a spare handle measures it first and the whole plan is never made.
 *
 * A plan that lacks memory goes up the ladder of rescue/ladder.h, where its step of "smaller" is a
 * split, and then smaller splits.
 */
#include "cufft/planning.h"

#include "base/captures.h"
#include "cufft/choose.h"
#include "cufft/report.h"
#include "cufft/split.h"
#include "frameworks/frameworks.h"
#include "group/runs.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "rescue/ladder.h"
#include "slicing/allowance.h"

#include <stdlib.h>

#define MOST_TRIES 5

/* The schedule and the text are on the heap, since the calling thread may have a small stack. */
struct job {
    struct gs_call *call;
    enum gs_fft_verb verb;
    const struct gs_fft_request *request;
    cufftHandle *handle;
    size_t *size;
    struct gs_fft_plan plan; /* a copy, stored once the call is over */
    struct gs_workspace workspace;
    uint64_t whole; /* the unsplit work area, or GS_UNLIMITED while unknown */
    struct gs_allowance allowance;
    struct gs_fft_schedule *schedule; /* the one to try, or last tried, or NULL */
    uint64_t told;            /* a size of slices that the program relies on, or GS_UNLIMITED */
    int rescued_from;         /* the status of the try that lacked memory */
    const char *obstacle;     /* why it was not split */
    struct gs_fft_text *text; /* that a reclaim is described in, or NULL */
};

static int forward(const struct job *job)
{
    return GS_ATTEMPT(job->call, gs_fft_forward(job->call->library, job->verb, job->request,
                                                job->handle, job->size));
}

static bool lacked_memory(const struct job *job, int status)
{
    return gs_lacked_memory(job->call, status);
}

static struct gs_details describe(void *context)
{
    struct job *job = context;
    if (!job->text)
        job->text = malloc(sizeof *job->text);
    return job->text ? gs_fft_describe(&job->plan, job->text) : (struct gs_details){0};
}

/* For a step that only a reclaim could help. */
static int try_with_reclaim(struct job *job, int (*step)(void *job))
{
    return gs_climb_ladder(&(struct gs_rescue){job->call, job, step, .describe = describe},
                           step(job));
}

/* False if the library refuses the request itself, as it then will the program's own call. */
static bool measure(struct job *job)
{
    if (job->whole != GS_UNLIMITED)
        return true;
    size_t size = 0;
    int status = GS_ATTEMPT(job->call, gs_fft_query(&job->plan, &job->plan.shape, &size));
    if (status == CUFFT_SUCCESS)
        job->whole = size;
    return status == CUFFT_SUCCESS || lacked_memory(job, status);
}

/* If so, the whole plan would overrun the work area that a caller has made for it. */
static bool was_told(const struct job *job)
{
    return job->told != GS_UNLIMITED && job->whole > job->told;
}

/* A size query can cost as much as planning, so it is made only where it may decide something. */
static bool must_measure_first(const struct job *job)
{
    uint64_t setting = gs_workspace_setting(GS_FOR_FFT);
    if (setting == GS_AUTO && job->plan.has_failed && job->plan.options.caller_allocates)
        return true;
    return gs_fft_worst_workspace(&job->plan.shape) > gs_min(setting, job->told);
}

static uint64_t expected_size(const struct job *job)
{
    return job->schedule ? gs_fft_schedule_workspace(job->schedule) : job->whole;
}

static void drop_schedule(struct job *job)
{
    free(job->schedule);
    job->schedule = NULL;
}

/* Looks for a schedule within `threshold`, and takes it if it needs less than the present one. */
static bool shrink(struct job *job, uint64_t threshold)
{
    struct gs_fft_schedule *smaller = NULL;
    job->obstacle = gs_fft_choose(&job->plan, job->whole, threshold, &smaller);
    if (job->obstacle || gs_fft_schedule_workspace(smaller) >= expected_size(job)) {
        free(smaller);
        return false;
    }
    free(job->schedule);
    job->schedule = smaller;
    return true;
}

/*
 * In place, such slices would need a copy of the input, for which there is no more room than for
 * the work area. A program that holds a second block as large as its data may have the area
 * already.
 */
static bool may_run_in_place_unsplit(const struct job *job)
{
    uint64_t data = gs_max(job->workspace.input, job->workspace.output);
    return !job->schedule->safe_in_place && !job->allowance.is_threshold &&
           gs_caller_may_keep_sizes(GS_FOR_FFT) &&
           gs_blocks_tally((struct gs_block_filter){job->workspace.device, GS_ROUTES_WITH_POINTERS,
                                                    .least_bytes = gs_min(data, job->whole)})
                   .count >= 2;
}

/* Whether to split, and how. A whole whose size is unknown is split only to keep a told size. */
static bool choose(struct job *job)
{
    drop_schedule(job);
    if (job->whole == GS_UNLIMITED)
        job->allowance = was_told(job) ? gs_threshold_of(job->told) : GS_LEAVE_WHOLE;
    else
        job->allowance = gs_allowance_for(&job->workspace, job->whole);
    if (job->whole > job->allowance.most && shrink(job, job->allowance.aim) &&
        may_run_in_place_unsplit(job)) {
        drop_schedule(job);
        job->obstacle = "its slices could not run in place, and the program may hold its work area";
    }
    return job->schedule;
}

static int adopt(struct job *job, struct gs_fft_split *split)
{
    int status = GS_ATTEMPT(job->call, gs_fft_split_complete(job->call, &job->plan, split));
    if (status == CUFFT_SUCCESS)
        job->plan.split = split;
    else
        gs_fft_split_destroy(split);
    return status;
}

/* A size query may understate what planning then says. Smaller slices make up for that. */
static int make_sub_plans(struct job *job, struct gs_fft_split **split)
{
    uint64_t promised = gs_min(job->told, gs_max(job->allowance.aim, expected_size(job)));
    for (int tries = 1;; tries++) {
        int status = GS_ATTEMPT(job->call, gs_fft_split_make(&job->plan, job->schedule, split));
        if (status != CUFFT_SUCCESS || (*split)->workspace <= promised || tries == MOST_TRIES)
            return status;
        double understatement = (double)expected_size(job) / (double)(*split)->workspace;
        if (!shrink(job, (uint64_t)((double)promised * understatement)))
            return status;
        gs_fft_split_destroy(*split);
    }
}

static int make_split(struct job *job)
{
    struct gs_fft_split *split;
    int status = make_sub_plans(job, &split);
    if (status != CUFFT_SUCCESS)
        return status;
    split->told = gs_size_of_slices(GS_FOR_FFT, job->allowance, split->workspace);
    return adopt(job, split);
}

/* The program's handle keeps the whole plan's tables, and the sub-plans' come on top of them. They
 * come from the room, which a framework's cache may have used up. */
static int split_planned(void *context)
{
    struct job *job = context;
    uint64_t before = gs_account_last_usage(job->workspace.device).own;
    int status = make_split(job);
    uint64_t tables = gs_sub_saturating(gs_account_last_usage(job->workspace.device).own, before);
    if (status == CUFFT_SUCCESS && !was_told(job) && tables + job->plan.split->told > job->whole) {
        gs_fft_split_destroy(job->plan.split);
        job->plan.split = NULL;
        job->obstacle = "the tables of its slices would take more memory than they save";
    }
    return status;
}

static int make_whole_afresh(struct job *job)
{
    struct gs_fft_schedule schedule;
    gs_fft_schedule_batch(&job->plan.shape, &schedule);
    struct gs_fft_split *split;
    int status = GS_ATTEMPT(job->call, gs_fft_split_make(&job->plan, &schedule, &split));
    return status == CUFFT_SUCCESS ? adopt(job, split) : status;
}

static int make_whole(struct job *job)
{
    if (job->plan.has_failed && !job->plan.options.obstacle)
        return make_whole_afresh(job);
    int status = forward(job);
    job->plan.has_failed |= job->verb == GS_FFT_MAKE && lacked_memory(job, status);
    if (status != CUFFT_SUCCESS || !job->plan.options.caller_allocates || job->schedule ||
        *job->size == job->whole)
        return status;

    /* Only planning gives the exact size, and a caller that allocates has not yet done so. */
    job->whole = *job->size;
    if (choose(job))
        try_with_reclaim(job, split_planned);
    return status;
}

/* The plan that the allowance calls for. After a failure it can be called again. */
static int make_as_chosen(void *context)
{
    struct job *job = context;
    if (must_measure_first(job) && measure(job) && choose(job)) {
        int status = make_split(job);
        if (status == CUFFT_SUCCESS || was_told(job) || lacked_memory(job, status))
            return status;
    }
    return make_whole(job);
}

/* A plan needs the library's own tables too, so the work area gets only part of what is free. */
static bool make_smaller(struct job *job)
{
    struct gs_memory memory;
    if (gs_settings()->fft_workspace == GS_UNLIMITED || !measure(job) || !gs_memory_now(&memory))
        return false;
    uint64_t threshold = gs_min(expected_size(job), gs_room(&memory)) / 2;
    for (int tries = 1; tries < MOST_TRIES && shrink(job, threshold); tries++) {
        int status = make_split(job);
        if (!lacked_memory(job, status))
            return status == CUFFT_SUCCESS;
        threshold = tries + 2 < MOST_TRIES ? expected_size(job) / 4 : 0;
    }
    return false;
}

/* `status` is that of the attempt that lacked memory, which is the one that the log should show. */
static int try_smaller(void *context, int status)
{
    struct job *job = context;
    bool whole_is_untried = job->schedule && !was_told(job);
    struct gs_attempt first = job->call->attempt;
    bool is_rescued = make_smaller(job);
    job->call->attempt = first;
    if (is_rescued) {
        job->rescued_from = status;
        return CUFFT_SUCCESS;
    }
    /* One set of tables may fit where a sub-plan's and a remainder's do not. */
    return whole_is_untried ? make_whole(job) : status;
}

static int make(struct job *job)
{
    struct gs_rescue rescue = {job->call,   job,      make_as_chosen,
                               try_smaller, describe, .may_wait = true};
    return gs_climb_ladder(&rescue, make_as_chosen(job));
}

static int store(struct job *job, int status)
{
    struct gs_library *library = job->call->library;
    struct gs_fft_split *split = job->plan.split;
    job->plan.planned = status == CUFFT_SUCCESS;
    bool caller_allocates = job->plan.planned && job->plan.options.caller_allocates;
    uint64_t area = !caller_allocates ? 0 : split ? split->told : job->size ? *job->size : 0;
    job->plan.awaits_area = area;
    gs_own_run->awaited_area = area;
    job->plan.least_told_before = gs_told_least(&job->workspace);
    struct gs_fft_plan *stored = NULL;
    if (job->verb == GS_FFT_MAKE) {
        stored = gs_fft_plan_find(library, *job->handle);
    } else if (status == CUFFT_SUCCESS) {
        status = split ? gs_real_cufftCreate(library, job->handle) : status;
        stored = status == CUFFT_SUCCESS ? gs_fft_plan_add(library, *job->handle) : NULL;
        if (split && !stored && status == CUFFT_SUCCESS) {
            gs_real_cufftDestroy(library, *job->handle);
            status = CUFFT_ALLOC_FAILED;
        }
    }
    if (stored) {
        *stored = job->plan;
    } else if (split) {
        gs_fft_split_destroy(split);
        job->plan.split = NULL;
    }
    return status;
}

static void report_outcome(const struct job *job)
{
    const struct gs_fft_plan *plan = &job->plan;
    if (plan->split && !gs_fft_is_whole(plan, &plan->split->schedule)) {
        gs_fft_report_split(job->call, plan, job->whole, job->rescued_from);
        return;
    }
    if (plan->split)
        gs_fft_report_notice(
            job->call, plan, "fresh_handle",
            "its handle had failed for lack of memory, so it is planned on another");
    if (job->obstacle)
        gs_fft_report_notice(job->call, plan, "not_split", job->obstacle);
    else if (job->schedule && plan->planned)
        gs_fft_report_notice(job->call, plan, "not_split", "its slices could not be planned");
}

static bool is_oversized(const struct job *job, uint64_t size)
{
    return size > gs_allowance_for(&job->workspace, size).most;
}

/* Its size is an array, which a query on a spare handle would not be. */
static int make_for_several_gpus(struct job *job)
{
    int status = forward(job);
    if (status == CUFFT_SUCCESS ? is_oversized(job, *job->size) : lacked_memory(job, status))
        job->obstacle = job->plan.options.obstacle;
    return status;
}

/* If not, the program relies on a size only once it gives the plan an area of its own. */
static bool caller_may_allocate(const struct job *job)
{
    return job->plan.options.caller_allocates || job->verb == GS_FFT_GET_SIZE ||
           job->verb == GS_FFT_ESTIMATE;
}

static void remember_told_size(const struct job *job, uint64_t bytes, bool is_whole)
{
    bool allocates = caller_may_allocate(job);
    if (is_whole && allocates)
        gs_note_whole_size(&job->workspace, bytes);
    else if (allocates)
        gs_note_workspace_size(bytes);
    if (!is_whole && gs_caller_may_keep_sizes(GS_FOR_FFT))
        gs_remember_sliced_size(&job->workspace, bytes, allocates);
}

static int plan(struct job *job)
{
    if (!gs_may_intervene())
        return store(job, forward(job));
    int status =
        store(job, job->plan.options.several_gpus ? make_for_several_gpus(job) : make(job));
    const struct gs_fft_split *split = job->plan.split;
    if (split && job->size)
        *job->size = split->told;
    if (split)
        remember_told_size(job, split->told, gs_fft_is_whole(&job->plan, &split->schedule));
    else if (status == CUFFT_SUCCESS && job->size)
        remember_told_size(job, *job->size, true);
    report_outcome(job);
    return status;
}

/*
 * Only planning gives the exact size, and a size that has been told must never grow. Where planning
 * is unsafe or lacks memory, the queries' sizes stand. False if the split cannot be planned at all.
 */
static bool plan_for_exact_size(struct job *job)
{
    if (gs_any_capture_is_open())
        return true;
    struct gs_fft_split *split;
    int status = make_sub_plans(job, &split);
    if (status != CUFFT_SUCCESS)
        return was_told(job) || lacked_memory(job, status);
    *job->schedule = split->schedule;
    gs_fft_split_destroy(split);
    return true;
}

/* A size call may be what starts cuFFT. */
static int ask_size(void *context)
{
    const struct job *job = context;
    return job->plan.has_failed
               ? GS_ATTEMPT(job->call, gs_fft_query(&job->plan, &job->plan.shape, job->size))
               : forward(job);
}

/* The size calls say what planning will say. An estimate is made exact before it is acted on. */
static int report_size(struct job *job)
{
    if (!gs_may_intervene() || job->plan.options.obstacle)
        return forward(job);
    int status = try_with_reclaim(job, ask_size);
    if (status != CUFFT_SUCCESS)
        return status;
    if (job->verb == GS_FFT_GET_SIZE)
        job->whole = *job->size;
    bool may_split =
        job->verb == GS_FFT_GET_SIZE || must_measure_first(job) || is_oversized(job, *job->size);
    bool splits = may_split && measure(job) && choose(job) && plan_for_exact_size(job);
    if (splits)
        *job->size = gs_size_of_slices(GS_FOR_FFT, job->allowance, expected_size(job));
    remember_told_size(job, *job->size, !splits);
    return status;
}

/* False if the call must pass through: it is invalid, or its handle was made out of our sight. */
static bool understand(struct job *job, const struct gs_fft_plan *known)
{
    bool needs_record = job->verb == GS_FFT_MAKE || job->verb == GS_FFT_GET_SIZE;
    if ((needs_record && !known) || (job->verb == GS_FFT_PLAN ? !job->handle : !job->size) ||
        (job->verb == GS_FFT_MAKE && known->planned))
        return false;
    job->plan = (struct gs_fft_plan){job->call->library, .form = job->request->form};
    if (known) {
        job->plan.options = known->options;
        job->plan.has_failed = known->has_failed;
    }
    job->plan.has_shape = gs_fft_read_shape(job->request, &job->plan.shape);
    if (!job->plan.has_shape)
        return false;
    job->workspace = gs_fft_workspace(&job->plan);
    if (caller_may_allocate(job) || gs_workspace_setting(GS_FOR_FFT) != GS_AUTO)
        job->told = gs_size_relied_on(&job->workspace);
    return true;
}

/* Whether a plan that passed through would have been worth splitting. */
static bool missed_a_rescue(const struct job *job, int status)
{
    if (status != CUFFT_SUCCESS)
        return lacked_memory(job, status);
    size_t size = job->size ? *job->size : 0;
    if (job->verb == GS_FFT_PLAN && gs_workspace_setting(GS_FOR_FFT) < GS_AUTO)
        gs_fft_forward(job->call->library, GS_FFT_ESTIMATE, job->request, job->handle, &size);
    return gs_workspace_may_be_cut(GS_FOR_FFT, size);
}

static int pass_through(struct job *job, struct gs_fft_plan *known)
{
    bool replans_split = job->verb == GS_FFT_MAKE && known && known->split;
    int status = replans_split ? CUFFT_INVALID_PLAN : forward(job);
    bool plans = job->verb == GS_FFT_PLAN || job->verb == GS_FFT_MAKE;
    bool is_missed = plans && gs_may_intervene() && missed_a_rescue(job, status);
    if (is_missed || status != CUFFT_SUCCESS)
        gs_fft_report_request(job->call, status, job->request, is_missed);
    if (status != CUFFT_SUCCESS)
        return status;
    if (job->verb == GS_FFT_PLAN && job->handle)
        known = gs_fft_plan_add(job->call->library, *job->handle);
    if (known && plans) {
        known->planned = true;
        known->has_shape = false;
    }
    return status;
}

int gs_fft_serve(struct gs_call *call, enum gs_fft_verb verb, const struct gs_fft_request *request,
                 cufftHandle *handle, size_t *size)
{
    struct job job = {call,
                      verb,
                      request,
                      handle,
                      size,
                      .whole = GS_UNLIMITED,
                      .allowance = GS_LEAVE_WHOLE,
                      .told = GS_UNLIMITED};
    bool has_handle = verb == GS_FFT_MAKE || verb == GS_FFT_GET_SIZE;
    struct gs_fft_plan *known = has_handle ? gs_fft_plan_find(call->library, *handle) : NULL;
    if (gs_fft_is_sub_plan(known))
        return CUFFT_INVALID_PLAN;
    if (!understand(&job, known))
        return pass_through(&job, known);
    call->reclaims_afterwards = true;
    int status = verb == GS_FFT_PLAN || verb == GS_FFT_MAKE ? plan(&job) : report_size(&job);
    free(job.schedule);
    free(job.text);
    if (status != CUFFT_SUCCESS)
        gs_fft_report_failure(call, status, &job.plan);
    else if (!job.plan.split && gs_awaits_recovery())
        gs_fft_report_success(call, &job.plan);
    return status;
}
