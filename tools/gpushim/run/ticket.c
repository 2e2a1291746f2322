#include "ticket.h"

#include "../launch.h"
#include "base/clock.h"
#include "base/proc.h"
#include "group/claims.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* It is ignored by default, so one that is still pending at the exec does no harm. */
#define BEAT_SIGNAL SIGURG
#define MISSED_BEATS 3
#define MOST_TRIES 1000
/* A look at each of many cards finds the same waiters. */
#define REMEMBERED_US 20000
/* Shells and programs put files of their own at low numbers, which would close ours. */
#define LOWEST_DESCRIPTOR 500

#define NAME_OF(arrival) FORMAT("ticket-%" PRIu64 GS_POST_SUFFIX, arrival)

static struct gs_post unposted, *_Atomic ticket = &unposted;
static int descriptor = -1;

static struct {
    timer_t timer;
    struct sigaction action;
    sigset_t mask;
} before;

static void beat(int number)
{
    (void)number;
    ticket->active_at = gs_nanoseconds(CLOCK_REALTIME);
}

static void start_beating(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, BEAT_SIGNAL);
    sigaction(BEAT_SIGNAL, &(struct sigaction){.sa_handler = beat}, &before.action);
    sigprocmask(SIG_UNBLOCK, &only, &before.mask);
    struct timespec period = {BEAT_MS / 1000, 0};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = BEAT_SIGNAL};
    if (timer_create(CLOCK_MONOTONIC, &event, &before.timer) != 0)
        DIE(EXIT_RUN_FAILED, "--gpus: cannot make a timer: %m");
    timer_settime(before.timer, 0, &(struct itimerspec){period, period}, NULL);
}

static void stop_beating(void)
{
    timer_delete(before.timer);
    sigprocmask(SIG_SETMASK, &before.mask, NULL);
    sigaction(BEAT_SIGNAL, &before.action, NULL);
}

static bool post(void)
{
    struct gs_post *posted = gs_board_post(NAME_OF(unposted.arrival), &unposted, &descriptor);
    ticket = posted ? posted : &unposted;
    return posted;
}

struct gs_post *ticket_take(const struct gs_post *first)
{
    memcpy(&unposted, first, sizeof unposted);
    for (int tries = 1; !post() && errno == EEXIST && tries < MOST_TRIES; tries++)
        unposted.arrival++;
    start_beating();
    return ticket;
}

struct gs_post *ticket_mend(void)
{
    struct stat status;
    struct gs_post *deleted = ticket;
    if (deleted == &unposted || fstat(descriptor, &status) != 0 || status.st_nlink)
        return ticket;
    close(descriptor);
    post();
    munmap(deleted, sizeof *deleted);
    return ticket;
}

int hand_down(int low)
{
    int moved = fcntl(low, F_DUPFD, LOWEST_DESCRIPTOR);
    if (moved >= 0)
        close(low);
    else
        fcntl(low, F_SETFD, 0);
    return moved < 0 ? low : moved;
}

void ticket_claim(uint64_t chosen, struct gs_text *locks)
{
    stop_beating();
    if (ticket == &unposted)
        return;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        ticket->cards[device].is_used = chosen >> device & 1;
    ticket->began = gs_nanoseconds(CLOCK_REALTIME);
    ticket->kind = GS_POST_OF_CLAIM;
    hand_down(descriptor);
    struct gs_text folder = GS_TEXT(PATH_MAX);
    DIR *board = gs_board_open(&folder, false);
    if (board)
        closedir(board);
    gs_text_add(locks, "post %s/%s\n", folder.data, NAME_OF(ticket->arrival));
}

static void check_beat(const struct gs_posting *posting, void *is_awake)
{
    uint64_t silence = gs_sub_saturating(gs_nanoseconds(CLOCK_REALTIME), posting->post.active_at);
    *(bool *)is_awake = silence / 1000000 <= (uint64_t)MISSED_BEATS * BEAT_MS;
}

bool waiter_is_awake(uint64_t arrival, long pid)
{
    static struct answer {
        uint64_t arrival, time;
        bool is_awake;
    } answers[61];
    struct answer *answer = &answers[arrival % GS_COUNT(answers)];
    if (answer->arrival == arrival && gs_microseconds() - answer->time < REMEMBERED_US)
        return answer->is_awake;
    *answer = (struct answer){arrival, gs_microseconds(), !pid || !gs_process_is_stopped(pid)};
    if (answer->is_awake)
        gs_board_read_one(NAME_OF(arrival), check_beat, &answer->is_awake);
    return answer->is_awake;
}

long claim_holder(const struct gs_posting *claim, char program[static 32])
{
    struct flock first = {.l_type = F_RDLCK,
                          .l_start = (off_t)gs_min((uint32_t)claim->post.pid, INT32_MAX)
                                     << GS_PID_SHIFT,
                          .l_len = 1 << GS_PID_SHIFT};
    struct flock other = {.l_type = F_RDLCK, .l_start = 1 << GS_PID_SHIFT};
    memcpy(program, claim->post.program, sizeof claim->post.program);
    fcntl(claim->descriptor, F_OFD_GETLK, &first);
    fcntl(claim->descriptor, F_OFD_GETLK, &other);
    if (first.l_type != F_UNLCK || other.l_type == F_UNLCK)
        return claim->post.pid;
    long pid = (long)gs_min((uint64_t)other.l_start >> GS_PID_SHIFT, INT32_MAX);
    char name[sizeof claim->post.program];
    if (gs_read_about(pid, "comm", name, sizeof name)) {
        name[strcspn(name, "\n")] = '\0';
        memcpy(program, gs_without_controls(name), sizeof name);
    }
    return pid;
}
