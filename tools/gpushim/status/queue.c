/* gpushim queue: every user's claims and waiters, from their tickets. */
#include "../commands.h"
#include "../output.h"
#include "../run/ticket.h"

#include <err.h>
#include <jansson.h>
#include <string.h>

struct jobs {
    struct job {
        struct gs_post post;
        struct user_name user;
        int position; /* 0 for a claim, and for a waiter that is stopped */
    } * all;
    size_t count;
    int other_waiters; /* by `wait` alone, which is no queue */
};

static void add_job(const struct gs_posting *posting, void *context)
{
    struct jobs *jobs = context;
    bool waits = false;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        waits |= posting->post.cards[device].is_waiting != 0;
    jobs->other_waiters += waits;
    if (posting->post.kind != GS_POST_OF_WAITER && posting->post.kind != GS_POST_OF_CLAIM)
        return;
    jobs->all = reallocarray(jobs->all, jobs->count + 1, sizeof *jobs->all);
    if (!jobs->all)
        err(1, "cannot list the queue");
    struct job *job = &jobs->all[jobs->count++];
    memcpy(&job->post, &posting->post, sizeof job->post);
    job->user = user_name(posting->user);
    job->position =
        job->post.kind == GS_POST_OF_WAITER && waiter_is_awake(job->post.arrival, job->post.pid);
    if (job->post.kind == GS_POST_OF_CLAIM)
        job->post.pid = (int32_t)claim_holder(posting, job->post.program);
    make_printable(job->post.program);
}

static int claims_first(const void *first, const void *second)
{
    const struct gs_post *a = first, *b = second;
    return a->kind != b->kind ? (int)b->kind - (int)a->kind
                              : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static const char *state_of(const struct job *job)
{
    return job->post.kind == GS_POST_OF_CLAIM ? "running" : job->position ? "waiting" : "stopped";
}

static json_t *cards_of(const struct gs_post *post)
{
    json_t *cards = json_array();
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        if (post->cards[device].is_used)
            json_array_append_new(cards, json_string(gs_uuid_text(&post->cards[device].uuid).text));
    return cards;
}

static void print_json(const struct jobs *jobs)
{
    json_t *array = json_array();
    for (const struct job *job = jobs->all; job < jobs->all + jobs->count; job++)
        json_array_append_new(
            array, json_pack("{so ss ss si ss so sI so}", "position",
                             job->position ? json_integer(job->position) : json_null(), "state",
                             state_of(job), "user", job->user.text, "pid", job->post.pid, "program",
                             job->post.program, "age", size_or_null(seconds_since(job->post.began)),
                             "gpus", (json_int_t)job->post.wanted, "cards", cards_of(&job->post)));
    print_json_line(json_pack("{so}", "jobs", array));
}

static void print_row(const struct job *job)
{
    json_t *cards = cards_of(&job->post);
    printf("%8s  %-7s  %-12s  %7d  %-15s  %5s ", job->position ? FORMAT("%d", job->position) : "-",
           state_of(job), job->user.text, job->post.pid, job->post.program,
           readable_seconds(seconds_since(job->post.began)).text);
    if (json_array_size(cards) > job->post.wanted)
        printf(" any %u of %zu", job->post.wanted, json_array_size(cards));
    else
        for (size_t i = 0; i < json_array_size(cards); i++)
            printf(" %.12s", json_string_value(json_array_get(cards, i)));
    putchar('\n');
    json_decref(cards);
}

static void print_table(const struct jobs *jobs)
{
    if (jobs->count)
        printf("%8s  %-7s  %-12s  %7s  %-15s  %5s  %s\n", "POSITION", "STATE", "USER", "PID",
               "PROGRAM", "AGE", "CARDS");
    else
        puts("Nobody has claimed a GPU, and nobody queues for one.");
    for (size_t i = 0; i < jobs->count; i++)
        print_row(&jobs->all[i]);
    if (jobs->other_waiters)
        printf("Outside the queue, %d more wait%s for memory. See: gpushim status --all\n",
               jobs->other_waiters, jobs->other_waiters == 1 ? "s" : "");
}

int command_queue(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--json") != 0)
            return usage_of(argv[0], argv[i]);
    struct jobs jobs = {0};
    gs_board_read(GS_ALL_POSTS, add_job, &jobs);
    if (jobs.count)
        qsort(jobs.all, jobs.count, sizeof *jobs.all, claims_first);
    for (size_t i = 0, position = 0; i < jobs.count; i++)
        if (jobs.all[i].position)
            jobs.all[i].position = (int)++position;
    (argc > 1 ? print_json : print_table)(&jobs);
    free(jobs.all);
    return 0;
}
