/* Time for bounded waits. */
#ifndef GS_BASE_CLOCK_H
#define GS_BASE_CLOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t gs_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* CLOCK_REALTIME_COARSE may be some milliseconds behind, and is several times as fast to read. */
static inline uint64_t gs_nanoseconds(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Polling for something that is usually a moment away. */
struct gs_poll {
    uint64_t milliseconds;
    uint64_t deadline;
    long pause;
};

/* Sleeps a little longer each time, up to 2.5 ms. False once the time is up. */
static inline bool gs_poll_again(struct gs_poll *poll)
{
    uint64_t now = gs_microseconds();
    if (!poll->pause) {
        poll->deadline = now + poll->milliseconds * 1000;
        poll->pause = 20;
    }
    if (now >= poll->deadline)
        return false;
    /* A CUDA call is no cancellation point, and we must not make it one. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    nanosleep(&(struct timespec){.tv_nsec = poll->pause * 1000}, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    poll->pause *= poll->pause < 2000 ? 2 : 1;
    return true;
}

/* Polls until `condition` is false, or the time is up. base/lock.h lists the bounds. */
#define GS_WAIT_WHILE(condition, bound)                                                            \
    for (struct gs_poll wait_ = {.milliseconds = (bound)}; (condition) && gs_poll_again(&wait_);)

#endif
