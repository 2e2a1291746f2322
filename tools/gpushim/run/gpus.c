/* gpushim run --gpus N: first come, first served, and all N devices or none. */
#include "base/clock.h"
#include "base/figures.h"
#include "base/proc.h"
#include "cards.h"
#include "group/group.h"
#include "queue.h"
#include "run.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>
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

struct bid {
    int wanted;
    bool was_outrun; /* another took what we chose, at our last turn */
    bool is_waiting;
    uint64_t suitable;
    struct cards cards;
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

static bool survey(struct bid *bid, uint64_t to_probe)
{
    if (!survey_cards(&bid->cards, to_probe))
        gs_say_always("--gpus: the process that asks the driver for its devices has failed");
    else if (bid->cards.status != CUDA_SUCCESS)
        gs_say_always("--gpus: no GPU can be used here: %s (%d)",
                      gs_api_status_name(&gs_driver_api, bid->cards.status), bid->cards.status);
    else
        return true;
    return false;
}

static bool find_suitable(struct bid *bid)
{
    for (int device = 0; device < bid->cards.count; device++) {
        const struct card *card = &bid->cards.of_ordinal[device];
        if (!card->is_prohibited && card->total >= gs_settings()->need)
            bid->suitable |= BIT(device);
    }
    if (count_of(bid->suitable) >= bid->wanted)
        return true;
    gs_say_always("--gpus %d can never be met: %d of the %d visible GPUs could be used%s",
                  bid->wanted, count_of(bid->suitable), bid->cards.count,
                  gs_settings()->need ? " with this `need`" : "");
    return false;
}

static unsigned level_of(const struct card *card)
{
    unsigned level = 0;
    const char *claims = getenv(OUTER_CLAIMS);
    while (claims && level < DEEPEST_QUEUE &&
           (claims = strstr(claims, gs_uuid_text(&card->uuid).text))) {
        level++;
        claims++;
    }
    return level;
}

static bool join_queues(struct bid *bid)
{
    uint64_t ticket = gs_microseconds() + 2;
    EACH(device, bid->suitable) {
        const struct card *card = &bid->cards.of_ordinal[device];
        if (!queue_join(&bid->queues[device], &card->uuid, level_of(card), ticket))
            return false;
        /* Two who came in the same microsecond must stand in the same order everywhere. */
        ticket = bid->queues[device].ticket;
    }
    return true;
}

/* The devices that nobody has claimed, and that nobody who came earlier waits for. */
static uint64_t our_turn(const struct bid *bid)
{
    uint64_t turn = 0;
    EACH(device, bid->suitable) {
        /* In this order, because a waiter claims before it leaves its place. */
        if (queue_waiter_ahead(&bid->queues[device]) == NOBODY &&
            queue_holder(&bid->queues[device]) == NOBODY)
            turn |= BIT(device);
    }
    return turn;
}

static bool is_ready(const struct card *card)
{
    return !(card->is_exclusive && card->is_in_use) && card->free >= gs_settings()->need;
}

/* Then nobody's end can give it more. */
static bool is_idle_and_too_small(const struct card *card)
{
    return !card->is_in_use && card->free < gs_settings()->need &&
           gs_sub_saturating(card->total, card->free) <= gs_overhead(card->total);
}

static bool is_better(const struct card *card, const struct card *other)
{
    if (card->is_in_use != other->is_in_use)
        return other->is_in_use;
    return card->free != UNKNOWN_FREE && other->free != UNKNOWN_FREE &&
           card->total - card->free + 64 * GS_MIB < other->total - other->free;
}

/* 0 if too few are ready. */
static uint64_t choose(const struct bid *bid, uint64_t turn)
{
    const struct card *cards = bid->cards.of_ordinal;
    uint64_t chosen = 0;
    while (count_of(chosen) < bid->wanted) {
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

static bool claim_all(const struct bid *bid, uint64_t chosen)
{
    uint64_t claimed = 0;
    EACH(device, chosen) {
        claimed |= queue_claim(&bid->queues[device]) ? BIT(device) : 0;
    }
    EACH(device, claimed == chosen ? 0 : claimed) {
        queue_unclaim(&bid->queues[device]);
    }
    return chosen && claimed == chosen;
}

static void describe_obstacle(const struct bid *bid, int device, struct gs_text *text)
{
    const struct card *card = &bid->cards.of_ordinal[device];
    long holder = queue_holder(&bid->queues[device]);
    long ahead = queue_waiter_ahead(&bid->queues[device]);
    if (holder == NOBODY && ahead == NOBODY && is_ready(card))
        return;
    gs_text_add(text, "%sdevice %d ", text->length ? ", " : "", device);
    if (holder != NOBODY || ahead != NOBODY) {
        gs_text_add(text, holder != NOBODY ? "is claimed by " : "is promised to ");
        gs_describe_process(text, holder != NOBODY ? holder : ahead, NULL);
    } else if (card->user) {
        gs_text_add(text, "is in use by ");
        gs_describe_process(text, card->user, NULL);
    } else if (is_idle_and_too_small(card)) {
        gs_text_add(text, "has only %s free when idle", gs_readable_size(card->free).text);
    } else {
        gs_text_add(text, "is in use by a job outside the queue");
    }
}

static void say_state(const struct bid *bid, enum gs_verbosity level, const char *state,
                      const char *advice)
{
    struct gs_text obstacles = GS_TEXT(768);
    EACH(device, bid->suitable) {
        describe_obstacle(bid, device, &obstacles);
    }
    gs_say(level, "%s %d GPU%s: %s (%s)", state, bid->wanted, bid->wanted == 1 ? "" : "s",
           obstacles.length ? obstacles.data : "they were taken a moment ago", advice);
}

static void announce_wait(struct bid *bid)
{
    bid->is_waiting = true;
    EACH(device, bid->suitable) {
        queue_settle(&bid->queues[device]);
    }
    int first = __builtin_ctzll(bid->suitable);
    gs_group_prepare(&bid->in_status, first, bid->cards.of_ordinal[first].uuid, GS_UNLIMITED);
    bid->in_status.record.is_waiting = true;
    gs_group_join(&bid->in_status);
    struct gs_text setting = GS_TEXT(64);
    gs_text_add(&setting, "wait=%s", gs_settings()->spelled[GS_SETTING_wait]);
    say_state(bid, GS_NORMAL, "waiting for", setting.data);
}

/* An ancestor of ours will not end while we wait. */
static bool may_come_free(const struct bid *bid, int device)
{
    const struct card *card = &bid->cards.of_ordinal[device];
    return !gs_is_ancestor(queue_holder(&bid->queues[device])) &&
           !(card->is_exclusive && card->has_ancestor) && !is_idle_and_too_small(card) &&
           gs_sub_saturating(card->total, card->held_by_ancestors) >= gs_settings()->need;
}

static bool has_hope(const struct bid *bid)
{
    int possible = 0;
    EACH(device, bid->suitable) {
        possible += may_come_free(bid, device);
    }
    return possible >= bid->wanted;
}

static bool has_newcomer_ahead(const struct bid *bid)
{
    EACH(device, bid->suitable) {
        if (queue_has_newcomer_ahead(&bid->queues[device]))
            return true;
    }
    return false;
}

/* Sets `*chosen` if the devices are ours, and else `*pause`. False after an error. */
static bool take_turn(struct bid *bid, uint64_t *chosen, uint64_t *pause)
{
    EACH(device, bid->suitable) {
        if (!queue_mend(&bid->queues[device]))
            return false;
    }
    uint64_t turn = our_turn(bid), began = milliseconds();
    *pause = PAUSE_MS;
    bid->was_outrun = false;
    if (count_of(turn) < bid->wanted)
        return true;
    if (!survey(bid, turn))
        return false;
    uint64_t best = choose(bid, turn);
    *chosen = claim_all(bid, best) ? best : 0;
    bid->was_outrun = best && !*chosen;
    *pause = gs_min(4 * PAUSE_MS + (milliseconds() - began) * PAUSE_PER_SURVEY, LONGEST_PAUSE_MS);
    return true;
}

static void say_why_not(const struct bid *bid, bool has_time_left)
{
    say_state(bid, GS_QUIET, bid->is_waiting ? "gave up waiting for" : "cannot claim",
              has_time_left         ? "no other job's end can change that"
              : gs_settings()->wait ? "the time is up"
                                    : "add --wait 2h or --wait forever to queue");
}

/* 0 after an error has been printed. */
static uint64_t wait_for_turn(struct bid *bid)
{
    uint64_t began = milliseconds(), chosen = 0, pause;
    for (;;) {
        bool is_contested = has_newcomer_ahead(bid);
        if (!take_turn(bid, &chosen, &pause) || chosen)
            return chosen;
        is_contested = is_contested || bid->was_outrun || has_newcomer_ahead(bid);
        uint64_t waited = milliseconds() - began,
                 left = gs_sub_saturating(gs_settings()->wait, waited);
        if (is_contested && !bid->is_waiting && waited < NEWCOMER_PATIENCE_MS) {
            left = PAUSE_MS;
        } else if (!left || !has_hope(bid)) {
            say_why_not(bid, left);
            return 0;
        } else if (!bid->is_waiting) {
            announce_wait(bid);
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

static void export_choice(const struct bid *bid, uint64_t chosen)
{
    struct gs_text visible = GS_TEXT(8192), claims = GS_TEXT(16384);
    gs_text_add(&claims, "%s", getenv(OUTER_CLAIMS) ? getenv(OUTER_CLAIMS) : "");
    EACH(device, chosen) {
        add_visible_entry(&visible, device);
        gs_text_add(&claims, "%s,", gs_uuid_text(&bid->cards.of_ordinal[device].uuid).text);
    }
    run_export(VISIBLE_DEVICES, visible.data);
    run_export(OUTER_CLAIMS, claims.data);
}

bool run_claim_gpus(const char *count)
{
    static struct bid bid;
    char *end;
    long wanted = strtol(count, &end, 10);
    if (*end || wanted < 1 || wanted > GS_MAX_DEVICES) {
        gs_say_always("bad --gpus \"%s\": it is how many GPUs to claim, from 1 to %d. To choose "
                      "which ones, set " VISIBLE_DEVICES,
                      count, GS_MAX_DEVICES);
        return false;
    }
    bid.wanted = (int)wanted;
    if (!survey(&bid, 0) || !find_suitable(&bid) || !join_queues(&bid))
        return false;
    uint64_t chosen = wait_for_turn(&bid);
    EACH(device, bid.suitable) {
        queue_leave(&bid.queues[device], chosen & BIT(device));
    }
    if (chosen)
        export_choice(&bid, chosen);
    return chosen;
}
