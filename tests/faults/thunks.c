#include "thunks.h"

#include <stdatomic.h>
#include <stdlib.h>

#define PARAMETERS                                                                                 \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k,        \
        long l, long m, long n, long o, long p, long q, long r, double x, double y

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n)                                                                           \
    EIGHT(X, n##0)                                                                                 \
    EIGHT(X, n##1)                                                                                 \
    EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_IN_OCTAL(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01)
#define THUNK_COUNT 128

static struct thunk_target targets[THUNK_COUNT];
static atomic_int target_count;

#define DEFINE(index)                                                                              \
    static long thunk_##index(PARAMETERS)                                                          \
    {                                                                                              \
        return thunk_called(&(struct thunk_call){                                                  \
            &targets[index], {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r}, {x, y}});     \
    }
EACH_IN_OCTAL(DEFINE)

#define ADDRESS(index) thunk_##index,
static void *const thunks[THUNK_COUNT] = {EACH_IN_OCTAL(ADDRESS)};

void *thunk_for(struct thunk_target target)
{
    for (int i = 0; i < target_count; i++)
        if (targets[i].function == target.function || thunks[i] == target.function)
            return thunks[i];
    int index = target_count++;
    if (index >= THUNK_COUNT)
        abort();
    targets[index] = target;
    return thunks[index];
}

long thunk_forward(const struct thunk_call *call)
{
    long (*function)(PARAMETERS) = call->target->function;
    const long *w = call->words;
    return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
                    w[13], w[14], w[15], w[16], w[17], call->reals[0], call->reals[1]);
}
