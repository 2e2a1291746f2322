/*
 * A wait is a loop of looks and sleeps. Each look asks who holds what is missing, and tries the
 * request. Sleeps grow with the cost of a look. If a look finds nobody who could release enough,
 * the wait ends only after several such looks in a row ("doubts"), since the figures lag behind
 * exits. All waits of a process draw on the one `wait` setting, by one clock that runs while any
 * thread waits.
 */
#include "rescue/wait.h"

#include "base/clock.h"
#include "base/lock.h"
#include "group/holders.h"
#include "logformat/json.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "rescue/give_back.h"
#include "settings/settings.h"
#include "vendor/driver.h"
#include "vendor/nvml.h"

#include <inttypes.h>

#define SHORTEST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 5000
/* A look can cost as much as making a context, so pauses grow to keep to a fiftieth of a core. */
#define PAUSE_PER_LOOK 50
/* They grow with the wait too, since many jobs may wait for hours. */
#define PAUSES_IN_AGE 30
/* Time for the program to act on Ctrl-C before a retry of its own could wait again. */
#define NO_WAIT_AFTER_INTERRUPT_MS 2000
/* With this much more free than was asked for, the driver's reason was not a full card. */
#define AMPLE_SURPLUS (256 * GS_MIB)
#define MOST_SHOWN 8
#define MOST_DOUBTS 10

static _Atomic uint64_t spent, interrupted_at;
static uint64_t counted_until;
static int waiters;

static uint64_t now(void)
{
    return gs_microseconds() / 1000;
}

static uint64_t thread_cpu_microseconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
}

static void forget_parent(void)
{
    waiters = 0;
}

/* Brings `spent` up to date, and then lets a waiter in or out. */
static void count_time(int more_waiters)
{
    gs_lock(GS_LOCK_WAITS);
    gs_reset_after_fork(forget_parent);
    uint64_t moment = now();
    if (waiters)
        spent += moment - counted_until;
    counted_until = moment;
    waiters += more_waiters;
    gs_unlock(GS_LOCK_WAITS);
}

static uint64_t time_left(void)
{
    return gs_sub_saturating(gs_settings()->wait, spent);
}

static bool was_just_interrupted(void)
{
    return interrupted_at && now() - interrupted_at < NO_WAIT_AFTER_INTERRUPT_MS;
}

bool gs_may_wait(void)
{
    return gs_may_intervene() && time_left() && !was_just_interrupted();
}

static void begin(struct gs_wait *wait)
{
    static atomic_uint shown;
    struct gs_text message = GS_TEXT(sizeof wait->purpose + 64);
    gs_text_add(&message, "waiting for %s", wait->purpose);
    wait->has_begun = true;
    gs_listen(&wait->listener);
    gs_account_mark_waiting(wait->device, true);
    gs_record_notice(wait->call, "waiting", message.data, wait->details);
    if (shown++ < MOST_SHOWN || gs_settings()->verbosity == GS_DEBUG)
        gs_say(GS_NORMAL, "%s (wait=%s)", message.data, gs_settings()->spelled[GS_SETTING_wait]);
    wait->began = now();
    count_time(1);
    wait->cpu_mark = thread_cpu_microseconds();
}

static uint64_t next_pause(struct gs_wait *wait)
{
    uint64_t cpu = thread_cpu_microseconds(), look = cpu - wait->cpu_mark;
    wait->cpu_mark = cpu;
    uint64_t pause = gs_max(look * PAUSE_PER_LOOK / 1000, SHORTEST_PAUSE_MS);
    pause = gs_max(pause, (now() - wait->began) / PAUSES_IN_AGE);
    return gs_min(pause, LONGEST_PAUSE_MS);
}

/* The program's handler for the signal that ends a sleep may never return. */
static void abandon(void *argument)
{
    struct gs_wait *wait = argument;
    wait->ending = "wait_interrupted";
    gs_wait_end(wait, false);
}

static bool pause_for(struct gs_wait *wait, uint64_t milliseconds)
{
    count_time(0);
    if (!time_left())
        wait->ending = "wait_timed_out";
    else if (!GS_GUARDED(abandon, wait,
                         gs_sleep(&wait->listener, gs_min(milliseconds, time_left()))))
        interrupted_at = now();
    if (was_just_interrupted())
        wait->ending = "wait_interrupted";
    return !wait->ending;
}

bool gs_wait_for(struct gs_wait *wait, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    gs_text_add_list(&(struct gs_text){.data = wait->purpose, .capacity = sizeof wait->purpose},
                     format, arguments);
    va_end(arguments);
    if (!wait->has_begun)
        begin(wait);
    wait->doubts = 0;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        if (device == wait->device || wait->devices >> device & 1)
            gs_ask_to_give_back(wait->call, wait->details, device, &wait->has_asked);
    return pause_for(wait, next_pause(wait));
}

bool gs_wait_in_doubt(struct gs_wait *wait)
{
    wait->doubts++;
    if (!wait->has_begun)
        return wait->doubts == 1;
    return wait->doubts <= MOST_DOUBTS && pause_for(wait, SHORTEST_PAUSE_MS);
}

void gs_wait_end(struct gs_wait *wait, bool succeeded)
{
    if (!wait->has_begun)
        return;
    count_time(-1);
    gs_account_mark_waiting(wait->device, false);
    gs_stop_listening(&wait->listener);

    uint64_t waited = now() - wait->began;
    struct gs_text message = GS_TEXT(sizeof wait->purpose + 64), outcome = GS_TEXT(48);
    gs_text_add(&message, "%s %" PRIu64 ".%" PRIu64 " s for %s",
                succeeded ? "waited" : "gave up after waiting", waited / 1000, waited % 1000 / 100,
                wait->purpose);
    if (!succeeded) {
        gs_record_notice(wait->call, wait->ending ? wait->ending : "wait_is_hopeless", message.data,
                         wait->details);
        gs_say(GS_NORMAL, "%s", message.data);
        return;
    }
    gs_json_size(&outcome, "waited_ms", waited);
    struct gs_details details = *wait->details;
    details.outcome = outcome.data;
    gs_record_rescue(wait->call, GS_WAIT, message.data, &details);
}

/* Whether processes that can still finish hold what is missing. */
static bool others_hold_it(const struct gs_allocation *allocation, struct gs_holders_query *query,
                           struct gs_holders *holders)
{
    uint64_t bytes = allocation->block.bytes;
    struct gs_memory memory = gs_memory_on(allocation->block.device);
    memory.total = memory.total ? memory.total : gs_device_total(memory.device);
    if (gs_add_saturating(memory.used, bytes) > gs_budget(&memory))
        return false;
    query->memory = &memory;
    query->only_group = allocation->refused_by == GS_REFUSED_BY_LIMIT;
    gs_find_holders(query, holders);
    query->memory = NULL;
    uint64_t room =
        query->only_group ? gs_sub_saturating(memory.limit, gs_group_used(&memory)) : memory.free;
    bool is_short = room < gs_add_saturating(bytes, gs_min(AMPLE_SURPLUS, memory.total / 8));
    return is_short && holders->releasable > 0 &&
           gs_add_saturating(room, holders->releasable) >= bytes;
}

/* The holder may have gone between the refusal and our look, so a try always comes last. */
int gs_wait_for_memory(struct gs_call *call, struct gs_allocation *allocation,
                       const struct gs_details *details)
{
    struct gs_wait wait = {call, details, .device = allocation->block.device};
    struct gs_holders_query query = gs_account_neighbours(wait.device);
    query.has_nvml = gs_nvml_open();
    struct gs_holders holders;
    int status;
    bool goes_on;
    do {
        query.is_waiting = wait.has_begun;
        if (others_hold_it(allocation, &query, &holders))
            goes_on =
                gs_wait_for(&wait, "%s on device %d, %s %s", details->brief, wait.device,
                            query.only_group ? "whose limit is taken up by" : "which is held by",
                            holders.names);
        else
            goes_on = gs_wait_in_doubt(&wait);
        /* Another thread may have begun a capture meanwhile, which the try must not spoil. */
        int mode = gs_relax_capture_mode();
        status = gs_allocate(allocation);
        gs_restore_capture_mode(mode);
    } while (status == CUDA_ERROR_OUT_OF_MEMORY && goes_on);
    if (query.has_nvml)
        gs_nvml_close();
    gs_wait_end(&wait, status == CUDA_SUCCESS);
    return status;
}
