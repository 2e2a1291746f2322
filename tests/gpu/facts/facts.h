/* Questions that only a card can answer. Each prints what it saw; only assumptions.c and kernels.c
 * judge. */
#ifndef GPU_FACTS_H
#define GPU_FACTS_H

#include "../card.h"

/* X(name), for the function ask_NAME and the case of that name. */
#define QUESTIONS(X)                                                                               \
    X(rounding)                                                                                    \
    X(host_virtual)                                                                                \
    X(addresses)                                                                                   \
    X(costs)                                                                                       \
    X(fft_sizes)                                                                                   \
    X(fft_lone_embed)                                                                              \
    X(fft_half_alignment)                                                                          \
    X(fft_refusals)                                                                                \
    X(conv_algorithms)                                                                             \
    X(conv_short_workspace)                                                                        \
    X(conv_refusals)                                                                               \
    X(beside_capture)                                                                              \
    X(upload)                                                                                      \
    X(ptx)                                                                                         \
    X(seam)                                                                                        \
    X(refused_launch)                                                                              \
    X(pass)                                                                                        \
    X(idle)

#define DECLARE_QUESTION(name) void ask_##name(char **arguments);
QUESTIONS(DECLARE_QUESTION)

/* What the card has lost since `before` was free. */
static inline long long taken_since(size_t before)
{
    return (long long)before - (long long)card_free();
}

#endif
