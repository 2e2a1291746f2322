/*
 * Chooses the failure that a process ended of, from those that nothing has made good.
 *
 * Failures come in episodes. One leads to the next, as when a refused allocation leaves a null
 * pointer, so within an episode the first is the cause. Only the last episode counts, and not even
 * that if the process went on working afterwards. Where Python has said what ended the job, that
 * decides.
 */
#include "digest.h"

/* A process that works so long after a failure has outlived it. */
#define OUTLIVED_US 2000000

static bool is_shortage(const struct record *failure)
{
    return failure->driver.status == CUDA_ERROR_OUT_OF_MEMORY || is_starved_library(failure) ||
           is_notice_of_pool(failure);
}

/* Another call's failure does not make memory run out. */
static bool begins_episode(const struct record *before, const struct record *failure)
{
    return failure->time - before->time > OUTLIVED_US || is_of_nvml(before) ||
           (is_shortage(failure) && !is_shortage(before));
}

/* NVML's failures come last, because a monitor's failed query is seldom what stopped a job. */
static const struct record *of_last_episode(const struct process *process)
{
    const struct record *first = process->failures, *end = first + process->failure_count;
    const struct record *chosen = NULL, *before = NULL;
    for (const struct record *failure = first; failure < end; failure++) {
        if (failure->is_sticky &&
            !(chosen && before && !begins_episode(before, failure) && is_shortage(chosen)))
            return failure;
        if (chosen && is_of_nvml(failure))
            continue;
        /* A program that goes on after a refusal ends of the next shortage. */
        bool goes_on = chosen == before && chosen && is_refused_allocation(chosen) &&
                       !asks_for_host_memory(&chosen->own) && is_shortage(failure);
        if (!chosen || goes_on || begins_episode(before, failure))
            chosen = failure;
        before = failure;
    }
    return chosen;
}

static bool was_outlived(const struct process *process, const struct record *failure)
{
    if (process->is_live || failure->is_sticky || record_is(failure, "notice") ||
        (process->python_ending == ENDED_OF_GPU_ERROR && !is_refused_allocation(failure)))
        return false;
    if (process->worked_until - failure->time > OUTLIVED_US)
        return true;
    bool ended_otherwise =
        process->exit_status == 0 || process->python_ending == ENDED_OF_OTHER_ERROR;
    /* A framework raises an error at its last refusal, so the program has caught that. */
    return ended_otherwise && (is_shortage(failure) ? process->usages.count > 0
                                                    : process->worked_until > failure->time);
}

/* A small allocation on the way out, as in a `finally` block, has made the refusal look recovered.
 */
static const struct record *despite_recovery(const struct process *process)
{
    if (process->is_live)
        return process->raised.count ? &process->raised : NULL;
    const struct record *failure =
        process->raised.count && process->raised.time >= process->last_refusal.time
            ? &process->raised
            : &process->last_refusal;
    bool has_failed = process->exit_status > 0 && process->python_ending == PYTHON_SAID_NOTHING;
    return failure->count && has_failed && process->worked_until - failure->time <= OUTLIVED_US
               ? failure
               : NULL;
}

const struct record *process_fatal_failure(const struct process *process)
{
    const struct record *failure = of_last_episode(process);
    bool is_sticky = failure && failure->is_sticky;
    if (!is_sticky && (process->python_ending == ENDED_OF_MEMORY ||
                       (process->is_live && process->raised.count &&
                        (!failure || process->raised.time >= failure->time))))
        return &process->raised;
    if (failure && !was_outlived(process, failure) &&
        !(is_of_nvml(failure) && process->death.count))
        return failure;
    failure = despite_recovery(process);
    return failure ? failure : process->death.count ? &process->death : NULL;
}
