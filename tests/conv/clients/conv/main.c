/*
 * Usage: conv CASE [KEY=VALUE]...
 *
 * Convolutions on both of cuDNN's APIs, checked against direct sums. The cases `legacy` and
 * `backend` run one convolution. problem_from_options has the keys of its shape and type, and these
 * steer the program:
 *
 *     algorithm=, engine=   use this one, and ask for no list
 *     by=, ask=, take=      which call gives the list, how long it may be, and which entry is used
 *     given=                the legacy call's workspace, in place of the size that was told
 *     check=0               compare nothing, for a shape that is too large to compute
 *
 * They print:
 *
 *     listed 1 3* 0*        the algorithms or engines in order; * marks one that is not
 * deterministic algorithm 1           the one that was used; `engine 38` on the backend API told
 * 32768            the workspace that the program was told it needs right                 the
 * result matches the reference; `ran` under check=0
 */
#include "cases.h"
#include "problem.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"legacy", run_legacy},
    {"backend", run_backend},
    {"random-legacy", run_random_legacy},
    {"random-backend", run_random_backend},
    {"planner", run_planner},
    {"rounds", run_rounds},
    {"threads", run_threads},
    {"repeats", run_repeats},
    {"lifetimes", run_lifetimes},
    {"misuse", run_misuse},
    {"promise", run_promise},
    {"read-back", run_read_back},
    {"shapes", run_shapes},
    {"pressure", run_pressure},
    {"batches", run_batches},
    {"unasked", run_unasked},
    {"mismatch", run_mismatch},
    {"usable", run_usable},
    {"plan-faults", run_plan_faults},
    {"list-faults", run_list_faults},
    {"error-text", run_error_text},
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc > 1 && i < COUNT(cases); i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            options_use(argv + 2);
            cases[i].run();
            options_finish();
            return 0;
        }
    errx(2, "no such case");
}
