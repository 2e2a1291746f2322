/*
 * gpushim run --gpus N: first come, first served, and all N devices or none.
 *
 * claim_gpus, at the end, surveys the cards and joins the queue of each one that could ever serve.
 * Then it polls. Once it is first in line for N cards, it surveys those again, since a job outside
 * the queue may be on them, and claims the best N. If another job takes one of them first, it gives
 * the rest back, so no job holds a claim while it waits. It gives up early if no other job's end
 * could help.
 *
 * Claims are locks that the job inherits through the exec; queue.h describes them. Any error here
 * ends the process, which releases them.
 */
#include "../launch.h"
#include "base/clock.h"
#include "base/figures.h"
#include "base/proc.h"
#include "group/group.h"
#include "queue.h"
#include "run.h"
#include "vendor/driver.h"
#include "vendor/nvml.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The UUIDs that the runs around this one have claimed, once for each run. */
#define OUTER_CLAIMS GS_OUTER_PREFIX "CLAIMS"
#define VISIBLE_DEVICES "CUDA_VISIBLE_DEVICES"

#define PAUSE_MS UINT64_C(50)
/* A survey starts CUDA in a new process, so pauses after one grow with what it took. */
#define PAUSE_PER_SURVEY 20
#define LONGEST_PAUSE_MS 5000
/* For jobs that came just before us to choose, even with no `wait`. One may have been stopped. */
#define NEWCOMER_PATIENCE_MS 60000

/* Sets of devices are masks of their ordinals. */
#define BIT(device) (UINT64_C(1) << (device))
#define EACH(device, mask)                                                                         \
    for (int(device) = 0; (device) < GS_MAX_DEVICES; (device)++)                                   \
        if ((mask)&BIT(device))

#define UNKNOWN_FREE GS_UNLIMITED
#define LESS_THAN_A_CONTEXT (8 * GS_MIB)

/* A card, and who was on it at the last survey. */
struct candidate {
    struct gs_card card;
    struct gs_uuid uuid;
    uint64_t free; /* or UNKNOWN_FREE */
    bool is_in_use;
    bool has_ancestor; /* of this process */
    uint64_t held_by_ancestors;
    long user; /* the pid of a process on it, or 0 */
};

/* It is in shared memory, where the child that makes a survey fills it in. */
struct survey {
    bool is_whole;
    int status; /* of cuInit */
    int count;
    struct candidate candidates[GS_MAX_DEVICES];
};

struct request {
    int wanted;
    bool was_outrun; /* another job took what we chose, at our last turn */
    bool is_waiting;
    uint64_t suitable;
    struct survey *survey;
    struct queue queues[GS_MAX_DEVICES];
    struct gs_membership in_status;
};

static int count_of(uint64_t mask)
{
    return __builtin_popcountll(mask);
}

static uint64_t milliseconds(void)
{
    return gs_microseconds() / 1000;
}

static bool ask_nvml(struct candidate *gpu)
{
    struct gs_card_survey seen;
    if (!gs_nvml_survey(&gpu->uuid, &seen) || !seen.has_processes)
        return false;
    gpu->free = seen.free;
    gpu->is_in_use = seen.process_count > 0;
    gpu->user = seen.process_count ? seen.processes[0].pid : 0;
    for (unsigned i = 0; i < seen.process_count; i++)
        if (gs_is_ancestor(seen.processes[i].pid)) {
            gpu->has_ancestor = true;
            gpu->held_by_ancestors += seen.processes[i].bytes;
        }
    return true;
}

/*
 * Without NVML only a context shows what is free. For an exclusive card a context is also the only
 * sure test: NVML may leave out another container's process, and lists an MPS server that would
 * let us in. So NVML is believed there only if it shows a card that is quite empty.
 */
static struct candidate examine(int device, bool has_nvml, bool may_probe)
{
    struct candidate gpu = {gs_card_of(device), gs_device_uuid(device), .free = UNKNOWN_FREE};
    bool is_known = has_nvml && ask_nvml(&gpu);
    if (gpu.card.is_exclusive)
        is_known &=
            !gpu.is_in_use && gs_sub_saturating(gpu.card.total, gpu.free) <= LESS_THAN_A_CONTEXT;
    if (is_known || !may_probe || gpu.card.is_prohibited)
        return gpu;
    uint64_t free = UNKNOWN_FREE;
    int status = gs_probe_device(device, &free);
    gpu.is_in_use = status != CUDA_SUCCESS;
    if (gpu.free == UNKNOWN_FREE)
        gpu.free = status == CUDA_ERROR_OUT_OF_MEMORY ? 0 : free;
    return gpu;
}

/*
 * Asks in a child, so that this process never starts CUDA and can exec the job. A context is made
 * only on the devices in `to_probe`. This does not use fork_child, which would change the handling
 * of SIGCHLD that the job inherits.
 */
static void take_survey(struct survey *survey, uint64_t to_probe)
{
    survey->is_whole = false;
    pid_t child = fork();
    if (child == 0) {
        dlopen(GS_DRIVER->soname, RTLD_LAZY);
        survey->status = gs_real_cuInit(GS_DRIVER, 0);
        survey->count = survey->status == CUDA_SUCCESS ? gs_device_count() : 0;
        bool has_nvml = survey->count && gs_nvml_open();
        for (int device = 0; device < survey->count; device++)
            survey->candidates[device] = examine(device, has_nvml, to_probe & BIT(device));
        survey->is_whole = true;
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    if (!survey->is_whole)
        DIE(EXIT_RUN_FAILED, "--gpus: the process that asks the driver for its devices has failed");
    if (survey->status != CUDA_SUCCESS)
        DIE(EXIT_RUN_FAILED, "--gpus: no GPU can be used here: %s (%d)",
            gs_api_status_name(&gs_driver_api, survey->status), survey->status);
}

static void find_suitable(struct request *request)
{
    for (int device = 0; device < request->survey->count; device++) {
        const struct gs_card *card = &request->survey->candidates[device].card;
        if (!card->is_prohibited && card->total >= gs_settings()->need)
            request->suitable |= BIT(device);
    }
    if (count_of(request->suitable) < request->wanted)
        DIE(EXIT_RUN_FAILED,
            "--gpus %d can never be met: %d of the %d visible GPUs could be used%s",
            request->wanted, count_of(request->suitable), request->survey->count,
            gs_settings()->need ? " with this `need`" : "");
}

/* How many of the runs around this one have claimed the card. */
static unsigned level_of(const struct candidate *gpu)
{
    unsigned level = 0;
    const char *claims = getenv(OUTER_CLAIMS);
    while (claims && level < DEEPEST_QUEUE &&
           (claims = strstr(claims, gs_uuid_text(&gpu->uuid).text))) {
        level++;
        claims++;
    }
    return level;
}

static void join_queues(struct request *request)
{
    /* Byte 0 of a queue is the claim, and the range of waiters ahead must not be empty. */
    uint64_t arrival = gs_microseconds() + 2;
    EACH(device, request->suitable) {
        const struct candidate *gpu = &request->survey->candidates[device];
        queue_join(&request->queues[device], &gpu->uuid, level_of(gpu), arrival);
        /* Two jobs that came in the same microsecond must stand in the same order everywhere. */
        arrival = request->queues[device].arrival;
    }
}

/* The devices that nobody has claimed, and that nobody who came earlier waits for. */
static uint64_t our_turn(const struct request *request)
{
    uint64_t turn = 0;
    EACH(device, request->suitable) {
        /* In this order, because a waiter claims before it leaves its place. */
        if (queue_waiter_ahead(&request->queues[device]) == NOBODY &&
            queue_holder(&request->queues[device]) == NOBODY)
            turn |= BIT(device);
    }
    return turn;
}

static bool is_ready(const struct candidate *gpu)
{
    return !(gpu->card.is_exclusive && gpu->is_in_use) && gpu->free >= gs_settings()->need;
}

/* Such a card will never have enough, since no job is there whose end could free more. */
static bool is_idle_and_too_small(const struct candidate *gpu)
{
    return !gpu->is_in_use && gpu->free < gs_settings()->need &&
           gs_sub_saturating(gpu->card.total, gpu->free) <= gs_overhead(gpu->card.total);
}

/* An idle card is better than one in use, and then one on which clearly less memory is taken. */
static bool is_better(const struct candidate *gpu, const struct candidate *other)
{
    if (gpu->is_in_use != other->is_in_use)
        return other->is_in_use;
    return gpu->free != UNKNOWN_FREE && other->free != UNKNOWN_FREE &&
           gpu->card.total - gpu->free + 64 * GS_MIB < other->card.total - other->free;
}

/* 0 if too few are ready. */
static uint64_t choose(const struct request *request, uint64_t turn)
{
    const struct candidate *cards = request->survey->candidates;
    uint64_t chosen = 0;
    while (count_of(chosen) < request->wanted) {
        int best = -1;
        EACH(device, turn & ~chosen) {
            if (is_ready(&cards[device]) && (best < 0 || is_better(&cards[device], &cards[best])))
                best = device;
        }
        if (best < 0)
            return 0;
        chosen |= BIT(best);
    }
    return chosen;
}

static bool claim_all(const struct request *request, uint64_t chosen)
{
    uint64_t claimed = 0;
    EACH(device, chosen) {
        claimed |= queue_claim(&request->queues[device]) ? BIT(device) : 0;
    }
    EACH(device, claimed == chosen ? 0 : claimed) {
        queue_unclaim(&request->queues[device]);
    }
    return chosen && claimed == chosen;
}

static void describe_obstacle(const struct request *request, int device, struct gs_text *text)
{
    const struct candidate *gpu = &request->survey->candidates[device];
    long holder = queue_holder(&request->queues[device]);
    long ahead = queue_waiter_ahead(&request->queues[device]);
    if (holder == NOBODY && ahead == NOBODY && is_ready(gpu))
        return;
    gs_text_add(text, "%sdevice %d ", text->length ? ", " : "", device);
    if (holder != NOBODY || ahead != NOBODY) {
        gs_text_add(text, holder != NOBODY ? "is claimed by " : "is promised to ");
        gs_describe_process(text, holder != NOBODY ? holder : ahead, NULL);
    } else if (gpu->user) {
        gs_text_add(text, "is in use by ");
        gs_describe_process(text, gpu->user, NULL);
    } else if (is_idle_and_too_small(gpu)) {
        gs_text_add(text, "has only %s free when idle", SIZE(gpu->free));
    } else {
        gs_text_add(text, "is in use by a job outside the queue");
    }
}

static void say_state(const struct request *request, enum gs_verbosity level, const char *state,
                      const char *advice)
{
    struct gs_text obstacles = GS_TEXT(768);
    EACH(device, request->suitable) {
        describe_obstacle(request, device, &obstacles);
    }
    gs_say(level, "%s %d GPU%s: %s (%s)", state, request->wanted, PLURAL(request->wanted),
           obstacles.length ? obstacles.data : "they were taken a moment ago", advice);
}

static void announce_wait(struct request *request)
{
    request->is_waiting = true;
    EACH(device, request->suitable) {
        queue_settle(&request->queues[device]);
    }
    int first = __builtin_ctzll(request->suitable);
    gs_group_prepare(&request->in_status, first, request->survey->candidates[first].uuid,
                     GS_UNLIMITED);
    request->in_status.record.is_waiting = true;
    gs_group_join(&request->in_status);
    say_state(request, GS_NORMAL, "waiting for",
              FORMAT("wait=%s", gs_settings()->spelled[GS_SETTING_wait]));
}

/* An ancestor of ours will not end while we wait. */
static bool may_come_free(const struct request *request, int device)
{
    const struct candidate *gpu = &request->survey->candidates[device];
    return !gs_is_ancestor(queue_holder(&request->queues[device])) &&
           !(gpu->card.is_exclusive && gpu->has_ancestor) && !is_idle_and_too_small(gpu) &&
           gs_sub_saturating(gpu->card.total, gpu->held_by_ancestors) >= gs_settings()->need;
}

static bool has_hope(const struct request *request)
{
    int possible = 0;
    EACH(device, request->suitable) {
        possible += may_come_free(request, device);
    }
    return possible >= request->wanted;
}

static bool has_newcomer_ahead(const struct request *request)
{
    EACH(device, request->suitable) {
        if (queue_has_newcomer_ahead(&request->queues[device]))
            return true;
    }
    return false;
}

/* Returns the devices if they are now ours. Otherwise it returns 0, and says how long to pause. */
static uint64_t try_to_claim(struct request *request, uint64_t *pause)
{
    EACH(device, request->suitable) {
        queue_mend(&request->queues[device]);
    }
    uint64_t turn = our_turn(request), began = milliseconds();
    *pause = PAUSE_MS;
    request->was_outrun = false;
    if (count_of(turn) < request->wanted)
        return 0;
    take_survey(request->survey, turn);
    uint64_t best = choose(request, turn), chosen = claim_all(request, best) ? best : 0;
    request->was_outrun = best && !chosen;
    *pause = gs_min(4 * PAUSE_MS + (milliseconds() - began) * PAUSE_PER_SURVEY, LONGEST_PAUSE_MS);
    return chosen;
}

static _Noreturn void give_up(const struct request *request, bool has_time_left)
{
    say_state(request, GS_QUIET, request->is_waiting ? "gave up waiting for" : "cannot claim",
              has_time_left         ? "no other job's end can change that"
              : gs_settings()->wait ? "the time is up"
                                    : "add --wait 2h or --wait forever to queue");
    exit(EXIT_RUN_FAILED);
}

/* While other jobs are still choosing, this tries again without counting it as a wait. */
static uint64_t wait_for_turn(struct request *request)
{
    uint64_t began = milliseconds(), pause;
    for (;;) {
        bool is_contested = has_newcomer_ahead(request);
        uint64_t chosen = try_to_claim(request, &pause);
        if (chosen)
            return chosen;
        is_contested = is_contested || request->was_outrun || has_newcomer_ahead(request);
        uint64_t waited = milliseconds() - began,
                 left = gs_sub_saturating(gs_settings()->wait, waited);
        if (is_contested && !request->is_waiting && waited < NEWCOMER_PATIENCE_MS) {
            left = PAUSE_MS;
        } else if (!left || !has_hope(request)) {
            give_up(request, left);
        } else if (!request->is_waiting) {
            announce_wait(request);
        }
        usleep((useconds_t)gs_min(pause, left) * 1000);
    }
}

/* In the spelling that the job was given, so that a MIG name or a plain number stays one. */
static void add_visible_entry(struct gs_text *list, int ordinal)
{
    const char *entry = getenv(VISIBLE_DEVICES);
    for (int i = 0; entry && i < ordinal; i++)
        entry = strchr(entry, ',') ? strchr(entry, ',') + 1 : NULL;
    gs_text_add(list, "%s", list->length ? "," : "");
    if (entry)
        gs_text_add(list, "%.*s", (int)strcspn(entry, ","), entry);
    else
        gs_text_add(list, "%d", ordinal);
}

static void export_choice(const struct request *request, uint64_t chosen)
{
    struct gs_text visible = GS_TEXT(8192), claims = GS_TEXT(16384);
    gs_text_add(&claims, "%s", getenv(OUTER_CLAIMS) ? getenv(OUTER_CLAIMS) : "");
    EACH(device, chosen) {
        add_visible_entry(&visible, device);
        gs_text_add(&claims, "%s,", gs_uuid_text(&request->survey->candidates[device].uuid).text);
    }
    export_variable(VISIBLE_DEVICES, visible.data);
    export_variable(OUTER_CLAIMS, claims.data);
}

void claim_gpus(const char *count)
{
    static struct request request;
    char *end;
    long wanted = strtol(count, &end, 10);
    if (*end || wanted < 1 || wanted > GS_MAX_DEVICES)
        DIE(EXIT_RUN_FAILED,
            "bad --gpus \"%s\": it is how many GPUs to claim, from 1 to %d. To choose "
            "which ones, set " VISIBLE_DEVICES,
            count, GS_MAX_DEVICES);
    request.wanted = (int)wanted;
    request.survey = mmap(NULL, sizeof *request.survey, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (request.survey == MAP_FAILED)
        DIE(EXIT_RUN_FAILED, "--gpus: cannot ask the driver for its devices: %m");
    take_survey(request.survey, 0);
    find_suitable(&request);
    join_queues(&request);
    uint64_t chosen = wait_for_turn(&request);
    EACH(device, request.suitable) {
        queue_leave(&request.queues[device], chosen & BIT(device));
    }
    export_choice(&request, chosen);
}
