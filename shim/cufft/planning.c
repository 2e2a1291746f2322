/*
 * Frameworks allocate the work area themselves, so that failure never reaches cuFFT. The time to
 * act is when the plan is made, by answering with a smaller size.
 */
#include "cufft/planning.h"

#include "budget/memory.h"
#include "cufft/choose.h"
#include "cufft/report.h"
#include "cufft/split.h"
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
    const char *obstacle;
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

static void measure(struct job *job)
{
    size_t size = 0;
    if (job->whole == GS_UNLIMITED &&
        gs_fft_query(&job->plan, job->plan.form, &job->plan.shape, &size) == CUFFT_SUCCESS)
        job->whole = size;
}

/* A size query can cost as much as planning, so small plans are spared it. */
static bool may_be_oversized(const struct job *job)
{
    return gs_fft_worst_workspace(&job->plan.shape) >
           gs_lowest_threshold(gs_settings()->fft_workspace);
}

static bool choose(struct job *job, struct gs_fft_goal *goal, struct gs_fft_schedule *schedule)
{
    *goal = gs_fft_goal(job->whole);
    bool told = gs_fft_told(&job->plan, schedule);
    if (told && gs_fft_schedule_workspace(schedule) <= goal->threshold) {
        goal->threshold = gs_fft_schedule_workspace(schedule);
        return true;
    }
    if (job->whole == GS_UNLIMITED || job->whole <= goal->threshold)
        return told;

    struct gs_fft_schedule fresh;
    job->obstacle = gs_fft_choose(&job->plan, goal, &fresh);
    if (!job->obstacle &&
        (!told || gs_fft_schedule_workspace(&fresh) < gs_fft_schedule_workspace(schedule)))
        *schedule = fresh;
    return told || !job->obstacle;
}

static int adopt(struct job *job, struct gs_fft_split *split)
{
    int status = gs_fft_split_provide_area(job->call, &job->plan, split);
    if (status == CUFFT_SUCCESS)
        job->plan.split = split;
    else
        gs_fft_split_destroy(split);
    return status;
}

static bool shrink(const struct job *job, struct gs_fft_goal *goal, uint64_t threshold,
                   struct gs_fft_schedule *schedule)
{
    goal->threshold = threshold;
    struct gs_fft_schedule smaller;
    if (gs_fft_choose(&job->plan, goal, &smaller) ||
        (gs_fft_exec_count(&smaller) == gs_fft_exec_count(schedule) &&
         gs_fft_schedule_workspace(&smaller) >= gs_fft_schedule_workspace(schedule)))
        return false;
    *schedule = smaller;
    return true;
}

/* A size query may understate what planning then says. Smaller slices make up for that. */
static int make_within(struct job *job, struct gs_fft_goal *goal, struct gs_fft_schedule *schedule)
{
    uint64_t promised = gs_max(goal->threshold, gs_fft_schedule_workspace(schedule));
    for (int tries = 1;; tries++) {
        uint64_t expected = gs_fft_schedule_workspace(schedule);
        struct gs_fft_split *split;
        int status = gs_fft_split_make(&job->plan, schedule, &split);
        if (status != CUFFT_SUCCESS)
            return status;
        if (split->workspace <= promised || tries == MOST_TRIES ||
            !shrink(job, goal, expected - expected / 4, schedule))
            return adopt(job, split);
        gs_fft_split_destroy(split);
    }
}

/* Tries `schedule`, and smaller ones for as long as it is memory that is lacking. */
static int make_split(struct job *job, struct gs_fft_goal *goal, struct gs_fft_schedule *schedule)
{
    int first = make_within(job, goal, schedule), status = first;
    for (int tries = 2; tries <= MOST_TRIES && lacked_memory(job, status); tries++) {
        uint64_t smaller = tries < MOST_TRIES ? gs_fft_schedule_workspace(schedule) / 4 : 0;
        goal->axis_floor = 0;
        if (!shrink(job, goal, smaller, schedule))
            break;
        job->call->starved = false;
        status = make_within(job, goal, schedule);
    }
    return status == CUFFT_SUCCESS ? status : first;
}

/* A plan needs the library's own tables too, so the work area gets only part of what is free. */
static bool split_after_failure(struct job *job)
{
    measure(job);
    struct gs_memory memory;
    if (job->whole == GS_UNLIMITED || job->whole == 0 || !gs_memory_now(&memory))
        return false;
    struct gs_fft_goal goal = {job->whole, gs_min(job->whole, gs_room(&memory)) / 2, 0};
    struct gs_fft_schedule schedule;
    return !gs_fft_choose(&job->plan, &goal, &schedule) &&
           make_split(job, &goal, &schedule) == CUFFT_SUCCESS;
}

static int make_whole_afresh(struct job *job)
{
    struct gs_fft_schedule schedule = gs_fft_schedule_batch(&job->plan.shape);
    struct gs_fft_split *split;
    gs_call_forget_nested(job->call);
    int status = gs_fft_split_make(&job->plan, &schedule, &split);
    return status == CUFFT_SUCCESS ? adopt(job, split) : status;
}

/* The caller's own plan; and if memory is lacking for it, a split one. */
static int make_whole_or_smaller(struct job *job, int *rescued_from)
{
    bool replaceable = !job->plan.options.obstacle;
    int status = job->plan.spoiled && replaceable ? make_whole_afresh(job) : forward(job);
    if (!lacked_memory(job, status) || !replaceable)
        return status;

    job->plan.spoiled = true;
    struct gs_call first_failure = *job->call;
    bool may_split = gs_settings()->fft_workspace != GS_UNLIMITED;
    if (may_split && split_after_failure(job))
        *rescued_from = status;
    *job->call = first_failure;
    return job->plan.split ? CUFFT_SUCCESS : status;
}

/* Returns whether the call is settled, with `status`. */
static bool split_if_oversized(struct job *job, int *status)
{
    struct gs_fft_goal goal;
    struct gs_fft_schedule schedule;
    if (!choose(job, &goal, &schedule))
        return false;
    gs_call_forget_nested(job->call);
    *status = make_split(job, &goal, &schedule);
    /* Whoever was told a smaller size for this shape would overrun with the whole plan. */
    return *status == CUFFT_SUCCESS || gs_fft_told(&job->plan, &schedule);
}

static int make(struct job *job, int *rescued_from)
{
    int status;
    if (may_be_oversized(job))
        measure(job);
    if (split_if_oversized(job, &status))
        return status;
    status = make_whole_or_smaller(job, rescued_from);

    /* Only planning gives the exact size, and a caller that allocates has not yet done so. */
    if (status == CUFFT_SUCCESS && !job->plan.split && job->plan.options.caller_allocates &&
        *job->size > gs_lowest_threshold(gs_settings()->fft_workspace) &&
        *job->size != job->whole) {
        int split_status;
        job->whole = *job->size;
        split_if_oversized(job, &split_status);
    }
    return status;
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
    else if (split)
        gs_fft_split_destroy(split);
    return status;
}

static int plan(struct job *job)
{
    int rescued_from = CUFFT_SUCCESS;
    bool may_act = gs_may_intervene() && !job->plan.options.several_gpus;
    int status = store(job, may_act ? make(job, &rescued_from) : forward(job));
    if (status != CUFFT_SUCCESS)
        return status;

    const struct gs_fft_split *split = job->plan.split;
    if (split && job->size)
        *job->size = split->workspace;
    if (split && gs_fft_exec_count(&split->schedule) > 1) {
        gs_fft_tell(&job->plan, &split->schedule);
        gs_fft_report_split(job->call, &job->plan, job->whole, rescued_from);
    } else if (job->obstacle) {
        gs_fft_report_notice(job->call, &job->plan, "not_split", job->obstacle);
    } else if (gs_may_intervene() && !may_act && *job->size > gs_fft_goal(*job->size).threshold) {
        gs_fft_report_notice(job->call, &job->plan, "not_split", job->plan.options.obstacle);
    }
    return status;
}

/* The size calls say what planning will say. */
static int tell_size(struct job *job)
{
    int status = forward(job);
    if (status != CUFFT_SUCCESS || !gs_may_intervene() || job->plan.options.obstacle)
        return status;
    if (job->verb == GS_FFT_GET_SIZE)
        job->whole = *job->size;
    else if (may_be_oversized(job))
        measure(job);

    struct gs_fft_goal goal;
    struct gs_fft_schedule schedule;
    if (choose(job, &goal, &schedule)) {
        gs_fft_tell(&job->plan, &schedule);
        *job->size = gs_fft_schedule_workspace(&schedule);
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

static int pass_through(struct job *job, struct gs_fft_plan *known)
{
    bool replans_split = job->verb == GS_FFT_MAKE && known && known->split;
    int status = replans_split ? CUFFT_INVALID_PLAN : forward(job);
    if (status != CUFFT_SUCCESS) {
        gs_fft_report_bad_request(job->call, status, job->request);
        return status;
    }
    if (job->verb == GS_FFT_PLAN && job->handle)
        known = gs_fft_plan_add(job->call->library, *job->handle);
    if (known && (job->verb == GS_FFT_PLAN || job->verb == GS_FFT_MAKE)) {
        known->planned = true;
        known->has_shape = false;
    }
    if (job->verb == GS_FFT_MAKE && job->size && gs_may_intervene() &&
        *job->size > gs_fft_goal(*job->size).threshold)
        gs_fft_report_unknown(job->call, job->request);
    return status;
}

int gs_fft_serve(struct gs_call *call, enum gs_fft_verb verb, const struct gs_fft_request *request,
                 cufftHandle *handle, size_t *size)
{
    struct job job = {call, verb, request, handle, size, .whole = GS_UNLIMITED};
    bool has_handle = verb == GS_FFT_MAKE || verb == GS_FFT_GET_SIZE;
    struct gs_fft_plan *known = has_handle ? gs_fft_plan_find(call->library, *handle) : NULL;
    if (!understand(&job, known))
        return pass_through(&job, known);
    int status = verb == GS_FFT_PLAN || verb == GS_FFT_MAKE ? plan(&job) : tell_size(&job);
    if (status != CUFFT_SUCCESS)
        gs_fft_report_failure(call, status, &job.plan);
    return status;
}
