/*
 * The donor's thread sleeps on the bell of its post. Anybody can ring that, so it then reads the
 * board to see who asks. It empties the cache as a reclaim does, which frees nothing that is live.
 *
 * A busy job fills its cache again at once. So the donor rests after each gift, and for twice as
 * long each time that it has something to give again soon after its rest.
 */
#include "rescue/give_back.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/proc.h"
#include "frameworks/frameworks.h"
#include "frameworks/python.h"
#include "frameworks/watcher.h"
#include "logformat/json.h"
#include "memory/account.h"
#include "memory/post.h"
#include "record/log.h"
#include "rescue/emptying.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <unistd.h>

#define SECOND UINT64_C(1000000000)
#define BETWEEN_ASKS (SECOND / 2)
#define ASK_LASTS (5 * SECOND)
#define BETWEEN_LOOKS_US 250000
#define SHORTEST_REST (5 * SECOND)
#define LONGEST_REST (320 * SECOND)
#define MOST_SHOWN 8

void gs_ask_to_give_back(struct gs_call *call, const struct gs_details *details, int device,
                         bool *has_said)
{
    struct gs_post_card *card = &gs_own_post->cards[device];
    uint64_t now = gs_nanoseconds(CLOCK_REALTIME);
    if (now - card->asked_at < BETWEEN_ASKS)
        return;
    card->asked_at = now;
    struct gs_text names = GS_TEXT(160), message = GS_TEXT(256);
    gs_board_ask(&card->uuid, gs_own_post, &names);
    if (!names.length || *has_said)
        return;
    *has_said = true;
    gs_text_add(&message, "asked %s to give back idle memory on device %d", names.data, device);
    gs_record_notice(call, "asked_to_give_back", message.data, details);
    gs_say(GS_NORMAL, "%s (give_back)", message.data);
}

struct ask {
    int device; /* or -1 */
    struct gs_text asker;
};

static void find_ask(const struct gs_posting *posting, void *context)
{
    struct ask *ask = context;
    const struct gs_post *post = &posting->post;
    if (post->pid == gs_own_post->pid && post->began == gs_own_post->began)
        return;
    for (int device = 0; device < GS_MAX_DEVICES && ask->device < 0; device++) {
        const struct gs_post_card *own = &gs_own_post->cards[device];
        const struct gs_post_card *card =
            own->held > own->promised ? gs_post_card_of(post, &own->uuid) : NULL;
        /* A job that was there before our promise would not leave us that much. */
        if (card &&
            !(own->promised && card->arrived_since_boot &&
              card->arrived_since_boot < own->promised_since_boot) &&
            gs_nanoseconds(CLOCK_REALTIME) - card->asked_at < ASK_LASTS) {
            ask->device = device;
            gs_describe_process(&ask->asker, post->pid, post->program);
        }
    }
}

static void announce(const struct ask *ask, uint64_t freed)
{
    static unsigned shown;
    struct gs_text message = GS_TEXT(192), json = GS_TEXT(512);
    gs_text_add(&message, "gave back %s of idle cache on device %d, which %s waits for",
                gs_readable_size(freed).text, ask->device, ask->asker.data);
    gs_json_string(&json, "reason", "gave_back");
    gs_json_string(&json, "message", message.data);
    gs_json_size(&json, "freed", freed);
    gs_log_write(GS_EVENT_NOTICE, &json);
    if (shown++ < MOST_SHOWN)
        gs_say(GS_NORMAL, "%s (give_back)", message.data);
}

enum answer {
    DECLINED,
    FREED_NOTHING, /* what is idle lies between live blocks */
    GAVE
};

static enum answer give(const struct ask *ask)
{
    uint64_t idle = 0;
    const struct gs_post_card *card = &gs_own_post->cards[ask->device];
    if (gs_look_at_caches(ask->device, &idle) != GS_CACHE_FOUND || idle < GS_PAGE_BYTES)
        return DECLINED;
    uint64_t held = card->held;
    if (gs_empty_caches_safely(ask->device, false))
        return DECLINED;
    uint64_t freed = gs_sub_saturating(held, card->held);
    if (freed)
        announce(ask, freed);
    return freed ? GAVE : FREED_NOTHING;
}

static enum answer answer_ask(void)
{
    struct ask ask = {-1, GS_TEXT(64)};
    gs_board_read(GS_ALL_POSTS, find_ask, &ask);
    if (ask.device < 0 || !gs_python_visit_begins())
        return DECLINED;
    void *context = gs_active_primary(ask.device);
    struct gs_context_visit visit;
    enum answer answer = DECLINED;
    if (context && gs_context_enter(&visit, context) == CUDA_SUCCESS) {
        answer = give(&ask);
        gs_context_leave(&visit);
    }
    gs_python_visit_ends();
    return answer;
}

static void *serve(void *unused)
{
    uint64_t rest = 0, rested_at = 0;
    pthread_setname_np(pthread_self(), "gpushim");
    for (;;) {
        gs_board_listen(gs_own_post);
        enum answer answer = answer_ask();
        if (answer != GAVE) {
            usleep(answer == DECLINED ? BETWEEN_LOOKS_US : SHORTEST_REST / 1000);
            continue;
        }
        bool is_busy = gs_nanoseconds(CLOCK_MONOTONIC) - rested_at < rest;
        rest = is_busy ? gs_min(2 * rest, LONGEST_REST) : SHORTEST_REST;
        sleep((unsigned)(rest / SECOND));
        rested_at = gs_nanoseconds(CLOCK_MONOTONIC);
    }
    return unused;
}

void gs_offer_to_give_back(void)
{
    if (gs_settings()->give_back && gs_may_intervene() && gs_post_is_public() &&
        gs_python_is_running() && !atomic_exchange(&gs_own_post->gives_back, true))
        gs_own_post->gives_back = gs_start_thread(serve, NULL);
}
