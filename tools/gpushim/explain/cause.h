/* The cause of one failure, from its record and what is known of its process. */
#ifndef GPUSHIM_CAUSE_H
#define GPUSHIM_CAUSE_H

#include "../logs/story.h"

/* X(name, what it means) */
#define CAUSES(X)                                                                                  \
    X(none, "No call failed for good")                                                             \
    X(limit_reached, "The limit refused the memory")                                               \
    X(device_full, "The job needs more memory than the card has")                                  \
    X(other_process, "Other processes hold the card's memory")                                     \
    X(library_starved, "A library lacked memory, because this process had taken most of it")       \
    X(host_memory, "Host memory ran out, not the card's")                                          \
    X(device_busy, "The card is in exclusive mode, and another process has it")                    \
    X(context_poisoned, "A fault killed the CUDA context, and later errors are its echo")          \
    X(arch_mismatch, "A library has no working code for this card")                                \
    X(driver_missing, "There is no usable driver or card")                                         \
    X(driver_too_old, "The driver is too old for these libraries")                                 \
    X(bad_argument, "The library rejected the call itself")                                        \
    X(unknown, "A call failed, and the evidence does not say why")

#define CAUSE_ID(name, meaning) CAUSE_##name,
enum cause {
    CAUSES(CAUSE_ID)
};

const char *cause_name(enum cause cause);
const char *cause_meaning(enum cause cause);

enum cause cause_of(const struct process *process, const struct record *failure);

bool is_refused_allocation(const struct record *failure);

/* A driver call inside it ran out of memory, or its status is vague and the card nearly full. */
bool is_starved_library(const struct record *failure);

bool is_refused_context(const struct record *failure);
bool asks_for_host_memory(const struct outcome *outcome);

/* What the card holds that is not this process's: other processes, and every context. */
uint64_t held_by_others(const struct gs_memory *memory);

/* The library of the failed call if it does not fit the card, or the driver; else NULL. */
const struct library *unfit_for_card(const struct process *process, const struct record *failure);
const struct library *unfit_for_driver(const struct process *process, const struct record *failure);

#endif
