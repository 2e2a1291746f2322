#include "group/promises.h"

#include "group/board.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_JOBS 512

struct jobs {
    const struct gs_promises_query *query;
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
    if (post->kind != GS_POST_OF_PROCESS || !card || !(card->promised || card->held) ||
        (posting->user == geteuid() && post->job == jobs->query->own_job))
        return;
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

uint64_t gs_promises_read(const struct gs_promises_query *query)
{
    struct jobs *jobs = malloc(sizeof *jobs);
    if (!jobs)
        return 0;
    jobs->query = query;
    jobs->count = 0;
    gs_board_read(add_process, jobs);
    uint64_t sum = 0;
    for (struct job *job = jobs->all; job < jobs->all + jobs->count; job++) {
        if (!job->is_earlier)
            continue;
        job->promise.bytes = gs_sub_saturating(job->promise.bytes, job->held);
        sum = gs_add_saturating(sum, job->promise.bytes);
        if (query->visit)
            query->visit(&job->promise, query->context);
    }
    free(jobs);
    return sum;
}
