/*
 * Frameworks allocate the work area themselves, so that failure never reaches cuFFT. The time to
 * act is when the plan is made, by answering with a smaller size.
 */
#include "cufft/planning.h"

#include "budget/memory.h"
#include "cufft/choose.h"
#include "cufft/report.h"
#include "cufft/split.h"
#include "process/captures.h"
#include "rescue/refusal.h"
#include "settings/settings.h"

#define MOST_TRIES 5

struct job {
    struct gs_call *call;
    enum gs_fft_verb verb;
    const struct gs_fft_request *request;
    cufftHandle *handle;
    size_t *size;
    struct gs_fft_plan plan; /* a copy, stored once the call is over */
    uint64_t whole;          /* the unsplit work area, or GS_UNLIMITED while unknown */
    struct gs_fft_goal goal;
    struct gs_fft_schedule schedule; /* the one to try, or last tried, if `has_schedule` */
    bool has_schedule;
    uint64_t told;        /* the split size that a caller knows for this shape, or GS_UNLIMITED */
    int rescued_from;     /* the status of the try that lacked memory */
    const char *obstacle; /* why it was not split */
};

static int forward(const struct job *job)
{
    gs_call_forget_nested(job->call);
    return gs_fft_forward(job->call->library, job->verb, job->request, job->handle, job->size);
}

/* Memory pressure gives status 2 or 5, but 5 has other causes too. */
static bool lacked_memory(const struct job *job, int status)
{
    return status == CUFFT_ALLOC_FAILED || (status != CUFFT_SUCCESS && job->call->starved);
}

/* False if the library refuses the request itself, as it then will the program's own call. */
static bool measure(struct job *job)
{
    if (job->whole != GS_UNLIMITED)
        return true;
    size_t size = 0;
    gs_call_forget_nested(job->call);
    int status = gs_fft_query(&job->plan, &job->plan.shape, &size);
    if (status == CUFFT_SUCCESS)
        job->whole = size;
    return status == CUFFT_SUCCESS || lacked_memory(job, status);
}

/* A size query can cost as much as planning, so small plans are spared it. */
static bool measure_unless_small(struct job *job)
{
    return gs_fft_worst_workspace(&job->plan.shape) <=
               gs_lowest_threshold(gs_settings()->fft_workspace) ||
           measure(job);
}

/* If so, the whole plan would overrun the work area that a caller has made for it. */
static bool was_told(const struct job *job)
{
    return job->told != GS_UNLIMITED;
}

static uint64_t expected_size(const struct job *job)
{
    return job->has_schedule ? gs_fft_schedule_workspace(&job->schedule) : job->whole;
}

/* Looks for a schedule within `threshold`, and takes it if it needs less than the present one. */
static bool shrink(struct job *job, uint64_t threshold)
{
    struct gs_fft_goal goal = {job->whole, threshold, job->goal.axis_floor};
    struct gs_fft_schedule smaller;
    job->obstacle = gs_fft_choose(&job->plan, &goal, &smaller);
    if (job->obstacle || gs_fft_schedule_workspace(&smaller) >= expected_size(job))
        return false;
    job->schedule = smaller;
    job->has_schedule = true;
    return true;
}

/* Whether to split, and how: as the threshold asks, and never above a size that has been told. */
static bool choose(struct job *job)
{
    job->goal = gs_fft_goal(job->whole);
    job->has_schedule = gs_fft_told(&job->plan, &job->schedule);
    job->told = job->has_schedule ? expected_size(job) : GS_UNLIMITED;
    if (expected_size(job) != GS_UNLIMITED && expected_size(job) > job->goal.threshold)
        shrink(job, job->goal.threshold);
    return job->has_schedule;
}

static int adopt(struct job *job, struct gs_fft_split *split)
{
    int status = gs_fft_split_complete(job->call, &job->plan, split);
    if (status == CUFFT_SUCCESS)
        job->plan.split = split;
    else
        gs_fft_split_destroy(split);
    return status;
}

/* A size query may understate what planning then says. Smaller slices make up for that. */
static int make_sub_plans(struct job *job, struct gs_fft_split **split)
{
    uint64_t promised = gs_min(job->told, gs_max(job->goal.threshold, expected_size(job)));
    for (int tries = 1;; tries++) {
        gs_call_forget_nested(job->call);
        int status = gs_fft_split_make(&job->plan, &job->schedule, split);
        if (status != CUFFT_SUCCESS || (*split)->workspace <= promised || tries == MOST_TRIES)
            return status;
        if ((*split)->workspace > job->told || gs_fft_is_by_axis(&job->plan, &job->schedule))
            job->goal.axis_floor = 0;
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
    return status == CUFFT_SUCCESS ? adopt(job, split) : status;
}

static int make_whole_afresh(struct job *job)
{
    struct gs_fft_schedule schedule = gs_fft_schedule_batch(&job->plan.shape);
    struct gs_fft_split *split;
    gs_call_forget_nested(job->call);
    int status = gs_fft_split_make(&job->plan, &schedule, &split);
    return status == CUFFT_SUCCESS ? adopt(job, split) : status;
}

static int make_whole(struct job *job)
{
    if (job->plan.spoiled && !job->plan.options.obstacle)
        return make_whole_afresh(job);
    int status = forward(job);
    job->plan.spoiled |= job->verb == GS_FFT_MAKE && lacked_memory(job, status);
    if (status != CUFFT_SUCCESS || !job->plan.options.caller_allocates || job->has_schedule ||
        *job->size == job->whole)
        return status;

    /* Only planning gives the exact size, and a caller that allocates has not yet done so. */
    job->whole = *job->size;
    if (choose(job))
        make_split(job);
    return status;
}

/* The plan that the threshold calls for. After a failure it can be called again. */
static int make_as_chosen(struct job *job)
{
    if (measure_unless_small(job) && choose(job)) {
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
    job->goal = (struct gs_fft_goal){.threshold = gs_min(expected_size(job), gs_room(&memory)) / 2};
    for (int tries = 1; tries < MOST_TRIES && shrink(job, job->goal.threshold); tries++) {
        int status = make_split(job);
        if (!lacked_memory(job, status))
            return status == CUFFT_SUCCESS;
        job->goal.threshold = tries + 2 < MOST_TRIES ? expected_size(job) / 4 : 0;
    }
    return false;
}

/* `status` is that of the try that lacked memory. */
static int rescue(struct job *job, int status)
{
    bool whole_is_untried = job->has_schedule && !was_told(job);
    struct gs_call first_failure = *job->call;
    bool rescued = make_smaller(job);
    *job->call = first_failure;
    if (rescued) {
        job->rescued_from = status;
        return CUFFT_SUCCESS;
    }
    /* One set of tables may fit where a sub-plan's and a remainder's do not. */
    return whole_is_untried ? make_whole(job) : status;
}

/* If the second try fails too it may only be echoing the first, on a handle that is now spoiled. */
static int make_after_reclaim(struct job *job, int status)
{
    struct gs_reclaim reclaim;
    if (!gs_reclaim(&reclaim, job->call, status))
        return status;
    bool succeeded = make_as_chosen(job) == CUFFT_SUCCESS;
    gs_fft_report_reclaim(&reclaim, &job->plan, succeeded);
    if (succeeded)
        return CUFFT_SUCCESS;
    *job->call = reclaim.failure;
    return status;
}

static int make_once_more(void *job)
{
    return make_as_chosen(job);
}

/* With `wait` or `spill`, the library's own allocations get their turn last. */
static int make_at_last(struct job *job, int status)
{
    struct gs_call first_failure = *job->call;
    if (gs_retry_library_call(status, make_once_more, job) == CUFFT_SUCCESS)
        return CUFFT_SUCCESS;
    *job->call = first_failure;
    return status;
}

static int make(struct job *job)
{
    int status = make_as_chosen(job);
    if (lacked_memory(job, status))
        status = make_after_reclaim(job, status);
    if (lacked_memory(job, status))
        status = rescue(job, status);
    return lacked_memory(job, status) ? make_at_last(job, status) : status;
}

static int store(struct job *job, int status)
{
    struct gs_library *library = job->call->library;
    struct gs_fft_split *split = job->plan.split;
    job->plan.planned = status == CUFFT_SUCCESS;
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
    if (stored)
        *stored = job->plan;
    if (stored && split) {
        gs_fft_plan_divert(stored);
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
    else if (job->has_schedule && plan->planned)
        gs_fft_report_notice(job->call, plan, "not_split", "its slices could not be planned");
}

static bool is_oversized(uint64_t size)
{
    return size > gs_fft_goal(size).threshold;
}

/* Its size is an array, which a query on a spare handle would not be. */
static int make_for_several_gpus(struct job *job)
{
    int status = forward(job);
    if (status == CUFFT_SUCCESS ? is_oversized(*job->size) : lacked_memory(job, status))
        job->obstacle = job->plan.options.obstacle;
    return status;
}

static int plan(struct job *job)
{
    if (!gs_may_intervene())
        return store(job, forward(job));
    int status =
        store(job, job->plan.options.several_gpus ? make_for_several_gpus(job) : make(job));
    const struct gs_fft_split *split = job->plan.split;
    if (split && job->size)
        *job->size = split->workspace;
    if (split && !gs_fft_is_whole(&job->plan, &split->schedule))
        gs_fft_tell(&job->plan, &split->schedule);
    report_outcome(job);
    return status;
}

/*
 * Only planning gives the exact size, and a size that has been told must never grow. Where planning
 * is unsafe or lacks memory, the queries' sizes stand. False if the split cannot be planned at all.
 */
static bool rehearse(struct job *job)
{
    if (gs_any_capture_is_open())
        return true;
    struct gs_fft_split *split;
    int status = make_sub_plans(job, &split);
    if (status != CUFFT_SUCCESS)
        return was_told(job) || lacked_memory(job, status);
    job->schedule = split->schedule;
    gs_fft_split_destroy(split);
    return true;
}

/* The size calls say what planning will say. */
static int tell_size(struct job *job)
{
    if (!gs_may_intervene() || job->plan.options.obstacle)
        return forward(job);
    int status =
        job->plan.spoiled ? gs_fft_query(&job->plan, &job->plan.shape, job->size) : forward(job);
    if (status != CUFFT_SUCCESS)
        return status;
    if (job->verb == GS_FFT_GET_SIZE)
        job->whole = *job->size;
    if (measure_unless_small(job) && choose(job) && rehearse(job)) {
        gs_fft_tell(&job->plan, &job->schedule);
        *job->size = expected_size(job);
    }
    gs_call_forget_nested(job->call);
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
        job->plan.spoiled = known->spoiled;
    }
    job->plan.has_shape = gs_fft_read_shape(job->request, &job->plan.shape);
    return job->plan.has_shape;
}

/* Whether a plan that passed through would have been worth splitting. */
static bool missed_a_rescue(const struct job *job, int status)
{
    if (status != CUFFT_SUCCESS)
        return lacked_memory(job, status);
    size_t size = job->size ? *job->size : 0;
    if (job->verb == GS_FFT_PLAN)
        gs_fft_forward(job->call->library, GS_FFT_ESTIMATE, job->request, job->handle, &size);
    return is_oversized(size);
}

static int pass_through(struct job *job, struct gs_fft_plan *known)
{
    bool replans_split = job->verb == GS_FFT_MAKE && known && known->split;
    int status = replans_split ? CUFFT_INVALID_PLAN : forward(job);
    bool plans = job->verb == GS_FFT_PLAN || job->verb == GS_FFT_MAKE;
    if (plans && gs_may_intervene() && missed_a_rescue(job, status))
        gs_fft_report_unknown(job->call, job->request);
    if (status != CUFFT_SUCCESS) {
        gs_fft_report_bad_request(job->call, status, job->request);
        return status;
    }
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
    struct job job = {
        call, verb, request, handle, size, .whole = GS_UNLIMITED, .told = GS_UNLIMITED};
    bool has_handle = verb == GS_FFT_MAKE || verb == GS_FFT_GET_SIZE;
    struct gs_fft_plan *known = has_handle ? gs_fft_plan_find(call->library, *handle) : NULL;
    if (gs_fft_is_sub_plan(known))
        return CUFFT_INVALID_PLAN;
    if (!understand(&job, known))
        return pass_through(&job, known);
    int status = verb == GS_FFT_PLAN || verb == GS_FFT_MAKE ? plan(&job) : tell_size(&job);
    if (status != CUFFT_SUCCESS)
        gs_fft_report_failure(call, status, &job.plan);
    else if (!job.plan.split)
        gs_fft_report_success(call, &job.plan);
    return status;
}
