#include "group/promises.h"

#include "base/proc.h"
#include "group/board.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_JOBS 512

struct jobs {
    const struct gs_promises_query *query;
    struct gs_promises found;
    size_t count;
    struct job {
        uid_t user;
        uint64_t id, held;
        bool is_earlier;
        struct gs_promise promise;
    } all[MOST_JOBS];
};

static void add_process(const struct gs_posting *posting, void *context)
{
    struct jobs *jobs = context;
    const struct gs_post *post = &posting->post;
    const struct gs_post_card *card = gs_post_card_of(post, &jobs->query->card);
    if (!card || !(card->promised || card->held))
        return;
    if (posting->user == geteuid() && post->job == jobs->query->own_job) {
        jobs->found.held_by_own_job += card->held;
        if (jobs->query->before == UINT64_MAX && gs_is_ancestor(post->pid))
            jobs->found.held_by_own_ancestors += card->held;
        return;
    }
    struct job *job = jobs->all;
    while (job < jobs->all + jobs->count && (job->user != posting->user || job->id != post->job))
        job++;
    if (job == jobs->all + MOST_JOBS)
        return;
    if (job == jobs->all + jobs->count)
        jobs->all[jobs->count++] = (struct job){posting->user, .id = post->job};
    job->held = gs_add_saturating(job->held, card->held);
    job->is_earlier |= card->promised && card->promised_since_boot < jobs->query->before;
    if (card->promised > job->promise.bytes) {
        job->promise = (struct gs_promise){post->pid, .bytes = card->promised};
        memcpy(job->promise.program, post->program, sizeof post->program);
    }
}

struct gs_promises gs_promises_read(const struct gs_promises_query *query)
{
    struct jobs *jobs = malloc(sizeof *jobs);
    if (!jobs)
        return (struct gs_promises){0};
    jobs->query = query;
    jobs->count = 0;
    jobs->found = (struct gs_promises){0};
    bool is_whole = gs_board_read(GS_POSTS_OF_PROCESSES, add_process, jobs);
    struct gs_promises found = jobs->found;
    found.is_whole = is_whole;
    for (struct job *job = jobs->all; job < jobs->all + jobs->count; job++) {
        if (!job->is_earlier)
            continue;
        job->promise.bytes = gs_sub_saturating(job->promise.bytes, job->held);
        found.to_others = gs_add_saturating(found.to_others, job->promise.bytes);
        if (query->visit)
            query->visit(&job->promise, query->context);
    }
    free(jobs);
    return found;
}
