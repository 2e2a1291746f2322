#include "card.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define GRANULE (2 * MIB)
/* An idle card runs at a fraction of its clock, and one short run does not raise it. */
#define WARM_UP_SECONDS 0.3

size_t card_free(void)
{
    size_t available, total;
    MUST(cuMemGetInfo, &available, &total);
    return available;
}

struct ballast card_leave_only(size_t bytes)
{
    struct ballast ballast = {0};
    /* One large block would look like a pool, from which a workspace could come. */
    size_t most = bytes / 2 + 2 * card_free() / COUNT(ballast.blocks) + GRANULE;
    while (ballast.count < COUNT(ballast.blocks)) {
        size_t available = card_free(), excess = available > bytes ? available - bytes : 0;
        size_t piece = (excess < most ? excess : most) / GRANULE * GRANULE;
        if (!piece)
            break;
        if (CUDA(cuMemAlloc)(&ballast.blocks[ballast.count], piece) == CUDA_SUCCESS)
            ballast.count++;
        else
            most = piece / 2;
    }
    return ballast;
}

void card_give_back(const struct ballast *ballast)
{
    for (size_t i = 0; i < ballast->count; i++)
        MUST(cuMemFree, ballast->blocks[i]);
}

static double when_idle(void)
{
    struct timespec now;
    MUST(cuCtxSynchronize);
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void card_time(void (*work)(void *), void *context, long runs)
{
    double *seconds = client_host((size_t)runs, sizeof *seconds);
    work(context);
    for (double start = when_idle(); runs > 1 && when_idle() < start + WARM_UP_SECONDS;)
        work(context);
    for (long run = 0; run < runs; run++) {
        double start = when_idle();
        work(context);
        seconds[run] = when_idle() - start;
    }
    qsort(seconds, (size_t)runs, sizeof *seconds, by_value);
    if (runs)
        printf("seconds %.6g\n", seconds[runs / 2]);
    free(seconds);
}
