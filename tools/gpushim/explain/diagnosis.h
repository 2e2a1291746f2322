/*
 * The cause of a run's failure, with its evidence and advice. `explain`, `report` and `doctor` all
 * show it.
 *
 * To add a cause, work in this folder:
 * 1. Add a row to CAUSES.
 * 2. Recognise it in cause.c. If a status name is enough, that is one row of `plain_signs`.
 *    Otherwise it is a rule in cause_of, or in one of the functions that it calls.
 * 3. Write the row's functions in diagnosis.c and advice.c, unless existing ones serve.
 * Evidence that is not read yet needs a field in ../logs/record.h, or for a notice
 * ../logs/digest.c. Then give it a section in docs/troubleshooting.md, which a test checks, and a
 * test in tests/command/explain_rules.bats.
 */
#ifndef GPUSHIM_EXPLAIN_DIAGNOSIS_H
#define GPUSHIM_EXPLAIN_DIAGNOSIS_H

#include "../logs/digest.h"

/* X(name, the function that adds its evidence or NULL, the function that advises, its meaning) */
#define CAUSES(X)                                                                                  \
    X(none, NULL, advise_on_success, "The job did not fail on the GPU")                            \
    X(limit_reached, show_memory, advise_on_limit, "The limit refused the memory")                 \
    X(device_full, show_memory, advise_on_full_card,                                               \
      "The card had no room for what the job asked")                                               \
    X(other_process, show_neighbours, advise_on_neighbours,                                        \
      "Other processes hold the card's memory")                                                    \
    X(library_starved, show_memory, advise_on_starvation,                                          \
      "A library lacked memory, because this process had taken most of it")                        \
    X(pool_exhausted, show_pool, advise_on_pool,                                                   \
      "The framework ran out of memory inside its own pool")                                       \
    X(host_memory, NULL, advise_on_host_memory, "Host memory ran out, not the card's")             \
    X(device_busy, show_holders, advise_on_busy_card,                                              \
      "The card is in exclusive mode, and another process has it")                                 \
    X(context_poisoned, show_memory, advise_on_poison,                                             \
      "A fault killed the CUDA context, and later errors are its echo")                            \
    X(arch_mismatch, show_mismatch, advise_on_mismatch,                                            \
      "A library has no working code for this card")                                               \
    X(driver_missing, show_driver, advise_on_no_driver, "There is no usable driver or card")       \
    X(driver_mismatch, show_driver, advise_on_driver_mismatch,                                     \
      "The driver's library and the kernel's module differ")                                       \
    X(library_missing, NULL, advise_on_missing_library,                                            \
      "A library that the job needs could not be loaded")                                          \
    X(killed, show_kill, advise_on_kill, "The process was killed, or crashed")                     \
    X(driver_too_old, show_driver, advise_on_old_driver,                                           \
      "The driver is too old for these libraries")                                                 \
    X(bad_argument, NULL, advise_on_argument, "The library rejected the call itself")              \
    X(unknown, show_memory, advise_on_unknown, "A call failed, and the evidence does not say why")

#define CAUSE_ID(name, ...) CAUSE_##name,
enum cause {
    CAUSES(CAUSE_ID)
};

#define NEARLY_FULL_PERCENT 85

/* Why the memory was short. X(name, its meaning) */
#define PATTERNS(X)                                                                                \
    X(fragmentation, "The tensors would fit, but the free memory lies in pieces between them")     \
    X(leak, "Live memory grew steadily, as in a leak")                                             \
    X(growing_request, "One request grows from step to step")                                      \
    X(too_large, "The job's live data is too large")                                               \
    X(stray_rank, "Two ranks of this job have memory on one card")

#define PATTERN_ID(name, ...) PATTERN_##name,
enum pattern {
    NO_PATTERN,
    PATTERNS(PATTERN_ID)
};

/* A steady rise of live memory up to the failure. */
struct growth {
    int64_t since;
    uint64_t from, bytes, each_second;
};

/* Something to type that should let the job finish: flags for `gpushim run`, and a variable. */
struct suggestion {
    char flags[96];
    const char *variable, *value; /* or NULL */
};

struct diagnosis {
    enum cause cause;
    const char *name, *meaning; /* of the cause */
    enum pattern pattern;
    const char *pattern_name, *pattern_meaning; /* or NULL */
    struct growth growth;
    struct sentences evidence, advice, rescued;
    size_t suggestion_count;
    struct suggestion suggestions[4]; /* the best first */

    /* Those of the failure, or empty. For a job that gave up with none, they have who is there now.
     */
    struct circumstances circumstances;
    uint64_t peak, outside;
    bool is_waiting; /* it has not failed, and waits for a card or for memory */

    /* What the sentences are made from. The pointers are NULL if nothing failed. */
    const struct process *process;
    const struct record *failure;
    const struct gs_card *card; /* NULL too if the log does not show it */
    uint64_t card_total;        /* or 0 */
    int percent_held;           /* of the card, by this process at the failure; or -1 */
};

/* The diagnosis points into the digest, which this sorts. */
void diagnose(struct diagnosis *diagnosis, struct digest *digest);

/* The name of a holder's user, or the number if it has none here, or NULL. */
const char *holder_user(const struct holder *holder, struct gs_text *text);

/* What to do about a driver that gives the status of this name, or is not there. */
const char *advice_for_driver_status(const char *name);

/* In advice.c. */
void advise(struct diagnosis *diagnosis);

/* In pattern.c. It sets the pattern and the growth, once the cause is known. */
void find_pattern(struct diagnosis *diagnosis);

/* The size of the request as the program made it, or 0. */
uint64_t requested_bytes(const struct diagnosis *diagnosis);

bool uses_framework(const struct diagnosis *diagnosis, const char *name);

/* What the holders of that relation have, or those of any with NULL. */
uint64_t held_by(const struct diagnosis *diagnosis, const char *relation);

/* The rest is in cause.c. This is the cause of one failure. */
enum cause cause_of(const struct process *process, const struct record *failure);

/* What the card holds that is not this process's: other processes, and every context. */
uint64_t held_by_others(const struct gs_memory *memory);

/* The library of the failed call if it does not fit the card, or the driver; else NULL. */
const struct library *unfit_for_card(const struct process *process, const struct record *failure);
const struct library *unfit_for_driver(const struct process *process, const struct record *failure);

#endif
