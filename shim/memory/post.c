#include "memory/post.h"

#include "base/lock.h"
#include "group/runs.h"
#include "settings/settings.h"
#include "settings/values.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct gs_post unposted;
struct gs_post *_Atomic gs_own_post = &unposted;
atomic_bool gs_is_bound_by_promises[GS_MAX_DEVICES];

/* The child does not inherit the mapping. */
static void forget_parent(void)
{
    memset(&unposted, 0, sizeof unposted);
    gs_own_post = &unposted;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        gs_is_bound_by_promises[device] = false;
}

static void begin(void)
{
    struct gs_job_id job = gs_job_id();
    const char *token = gs_getenv(GS_PROMISE_TOKEN), *id = token && *token ? token : job.text;
    struct gs_text name = GS_TEXT(64);
    gs_text_add(&name, "%d-%" PRIu64 GS_POST_SUFFIX, getpid(), gs_nanoseconds_since_boot());
    snprintf(unposted.program, sizeof unposted.program, "%s", program_invocation_short_name);
    unposted.kind = GS_POST_OF_PROCESS;
    unposted.job = gs_hash(GS_HASH_SEED, id, strlen(id));
    gs_reset_after_fork(forget_parent);
    gs_lock(GS_LOCK_ROSTER);
    struct gs_post *post = gs_board_post(name.data, &unposted, NULL);
    int error = errno;
    gs_unlock(GS_LOCK_ROSTER);
    if (post)
        gs_own_post = post;
    else if ((gs_settings()->need || gs_settings()->give_back) && gs_may_intervene())
        gs_say(GS_NORMAL,
               "other jobs cannot know of this one's `need` or `give_back`: %s. Set %s to a local "
               "folder that all users can write to",
               strerror(error), gs_setting_variable(GS_SETTING_queue_dir).text);
}

struct gs_post_card *gs_post_card(int device, struct gs_uuid uuid)
{
    if (!unposted.kind)
        begin();
    gs_own_post->cards[device].uuid = uuid;
    return &gs_own_post->cards[device];
}

bool gs_post_is_public(void)
{
    return gs_own_post != &unposted;
}

struct gs_promises_query gs_promises_to_others(int device)
{
    uint64_t arrival = gs_own_post->cards[device].arrived_since_boot;
    bool may_be_bound = gs_may_intervene() && (!arrival || gs_is_bound_by_promises[device]);
    return (struct gs_promises_query){gs_own_post->cards[device].uuid, gs_own_post->job,
                                      .before = !may_be_bound ? 0
                                                : arrival     ? arrival
                                                              : UINT64_MAX};
}

static void note_promise(const struct gs_promise *promise, void *is_any)
{
    (void)promise;
    *(bool *)is_any = true;
}

struct gs_promises gs_promises_on(int device)
{
    bool is_any = false;
    struct gs_promises_query query = gs_promises_to_others(device);
    query.visit = note_promise;
    query.context = &is_any;
    struct gs_promises found =
        query.before ? gs_promises_read(&query) : (struct gs_promises){.is_whole = true};
    if (query.before != UINT64_MAX && !is_any && found.is_whole)
        gs_is_bound_by_promises[device] = false;
    return found;
}

void gs_post_promise(int device, uint64_t bytes)
{
    gs_own_post->cards[device].promised_since_boot = gs_nanoseconds_since_boot();
    gs_own_post->cards[device].promised = bytes;
}

/* One that has a promise of its own arrived with that. */
void gs_post_arrival(int device)
{
    struct gs_post_card *card = &gs_own_post->cards[device];
    if (atomic_exchange(&card->is_used, true))
        return;
    gs_is_bound_by_promises[device] = true;
    card->arrived_since_boot =
        card->promised ? card->promised_since_boot : gs_nanoseconds_since_boot();
    gs_promises_on(device);
}
