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

static inline uint64_t gs_epoch_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The processor's own counter, which costs one instruction, and how far it goes in a few ms. */
#if defined(__x86_64__)
static inline uint64_t gs_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline uint64_t gs_ticks_in_a_moment(void)
{
    return 1 << 24;
}
#else
static inline uint64_t gs_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline uint64_t gs_ticks_in_a_moment(void)
{
    uint64_t in_a_second;
    __asm__("mrs %0, cntfrq_el0" : "=r"(in_a_second));
    return in_a_second / 200;
}
#endif

/* Polling for something that is usually a moment away. */
struct gs_patience {
    uint64_t milliseconds;
    uint64_t deadline;
    long pause;
};

/* Sleeps a little longer each time, up to 2.5 ms. False once the time is up. */
static inline bool gs_keep_waiting(struct gs_patience *patience)
{
    uint64_t now = gs_microseconds();
    if (!patience->pause) {
        patience->deadline = now + patience->milliseconds * 1000;
        patience->pause = 20;
    }
    if (now >= patience->deadline)
        return false;
    /* A CUDA call is no cancellation point, and we must not make it one. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    nanosleep(&(struct timespec){.tv_nsec = patience->pause * 1000}, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    patience->pause *= patience->pause < 2000 ? 2 : 1;
    return true;
}

#endif
