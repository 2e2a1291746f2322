/* Seeded random plans. The simulator's trace shows which of them really ran in pieces. */
#include "trace.h"
#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t state;

static int below(int bound)
{
    return (int)(client_random(&state) % (uint64_t)bound);
}

/* The simulator needs no work area up to 64 points, and more for a prime factor above 127. */
static long long long_length(enum precision precision)
{
    static const int primes[] = {131, 137, 149};
    if (precision >= HALF)
        return 128 << below(2);
    return below(8) ? 65 + below(70) : primes[below(COUNT(primes))];
}

static void choose_sizes(struct problem *problem)
{
    int most = problem->rank == 2 ? 20 : 6;
    for (int axis = 0; axis < problem->rank; axis++)
        problem->n[axis] = problem->precision >= HALF ? 1 << below(most / 6 + 2) : 1 + below(most);
    problem->n[below(problem->rank)] = long_length(problem->precision);
    if (problem->form == FORM_2D || problem->form == FORM_3D)
        problem->batch = 1;
    else
        problem->batch = problem->rank == 1 ? 2 + below(40) : 1 + below(5);
}

/* cuFFT has no strided real data in 16 bits, and C2R would destroy a neighbour's input. */
static bool is_valid(const struct problem *problem)
{
    if (problem->layout == INTERLEAVED)
        return problem->precision < HALF || problem->kind == C2C;
    return problem->layout != OVERLAPPING || problem->kind != C2R;
}

static struct problem random_problem(void)
{
    static const enum form forms[] = {FORM_1D,     FORM_2D, FORM_3D, FORM_MANY, FORM_MANY,
                                      FORM_MANY64, FORM_XT, FORM_XT, FORM_XT};
    struct problem problem = {.form = forms[below(COUNT(forms))]};
    problem.kind = below(KINDS);
    problem.precision = below(problem.form == FORM_XT ? PRECISIONS : HALF);
    problem.rank = problem.form < FORM_MANY ? 1 + (int)problem.form : 1 + below(3);
    do
        problem.layout = problem.form < FORM_MANY ? BASIC : below(LAYOUTS);
    while (!is_valid(&problem));
    problem.one_step = problem.form <= FORM_MANY && below(2);
    problem.caller_area = !problem.one_step && below(3);
    problem.xt_exec = problem.precision >= HALF || !below(4);
    choose_sizes(&problem);
    problem_lay_out(&problem, &state);
    return problem;
}

struct seen {
    int execs, plans;
    bool by_axis, has_remainder;
    const char *pairing; /* which two axes of a volume shared a pass, or NULL */
};

/* Whether a 2-D pass has the lengths of a volume's last two axes. */
static bool has_rows(const struct problem *pass, const struct problem *volume)
{
    return pass->kind == volume->kind && pass->n[0] == volume->n[1] && pass->n[1] == volume->n[2];
}

static struct seen read_trace(FILE *trace, const struct problem *problem)
{
    struct seen seen = {0};
    long long first_batch = 0;
    for (struct traced_exec exec; trace_next_exec(trace, &exec, &seen.plans);) {
        seen.by_axis = exec.problem.rank != problem->rank;
        if (seen.by_axis && exec.problem.rank == 2)
            seen.pairing = has_rows(&exec.problem, problem) ? "inner-pair-" : "outer-pair-";
        if (!seen.execs++)
            first_batch = exec.problem.batch;
        seen.has_remainder = !seen.by_axis && exec.problem.batch != first_batch;
    }
    return seen;
}

static struct {
    char name[40];
    int count;
} tally[128];

static void count(const char *first, const char *second)
{
    char name[sizeof tally[0].name];
    snprintf(name, sizeof name, "%s%s", first, second);
    size_t i = 0;
    while (tally[i].count && strcmp(tally[i].name, name) != 0)
        EXPECT(++i < COUNT(tally));
    memcpy(tally[i].name, name, sizeof name);
    tally[i].count++;
}

static void count_plan(const struct trial *trial, struct seen seen)
{
    static const char *const ranks[] = {"", "1", "2", "3"};
    const struct problem *problem = &trial->problem;
    const char *method = seen.by_axis ? "axis-" : "batch-";
    count("split", "");
    count(problem->one_step ? "Plan" : "MakePlan", form_names[problem->form]);
    count(method, precision_names[problem->precision]);
    count(method, layout_names[problem->layout]);
    count(method, problem->caller_area ? "caller-area" : "auto-area");
    count(seen.by_axis ? "axis-rank" : "batch-rank", ranks[problem->rank]);
    count(problem->xt_exec               ? "XtExec-"
          : problem->precision == DOUBLE ? "double-"
                                         : "single-",
          kind_names[problem->kind]);
    if (problem->kind != C2C && problem->n[problem->rank - 1] % 2)
        count(method, "odd-real");
    if (seen.pairing)
        count(seen.pairing, kind_names[problem->kind]);
    if (seen.has_remainder)
        count("remainder", "");
    if (trial->captured)
        count(method, "captured");
}

static struct seen run_once(struct trial *trial, enum placement placement, FILE *trace)
{
    static const char *const prefixes[2][2] = {{"batch-apart-", "batch-in-place-"},
                                               {"axis-apart-", "axis-in-place-"}};
    trial->direction = below(2) ? CUFFT_FORWARD : CUFFT_INVERSE;
    read_trace(trace, &trial->problem);
    trial_run_placed(trial, placement);
    struct seen seen = read_trace(trace, &trial->problem);
    EXPECT_EQUAL(seen.plans, 0);
    if (seen.execs > 1 && placement != SHIFTED)
        count(prefixes[seen.by_axis][placement], kind_names[trial->problem.kind]);
    return seen;
}

/* Asks for a size first, as some programs do. SIZE_MAX if it does not. */
static size_t ask_size(struct trial *trial)
{
    size_t size = SIZE_MAX;
    enum verb verb = trial->problem.form <= FORM_MANY && (trial->problem.one_step || below(2))
                         ? ESTIMATE
                         : GET_SIZE;
    if (below(2))
        client_must("cufft size query", problem_call(&trial->problem, verb, &trial->handle, &size));
    return size;
}

static void try_plan(FILE *trace, bool sizes_are_exact)
{
    struct trial trial = trial_begin(random_problem());
    trial.random = client_random(&state);
    problem_print(&trial.problem);
    size_t asked = ask_size(&trial);
    if (!trial.problem.one_step && !below(3))
        trial_use_stream(&trial);
    client_must("cufft planning", trial_plan(&trial));
    EXPECT(!sizes_are_exact || asked == SIZE_MAX || asked == trial.told);
    if (!trial.stream && below(2))
        trial_use_stream(&trial);
    trial.captured = trial.stream && below(2);

    struct seen apart = run_once(&trial, APART, trace);
    if (apart.execs > 1)
        count_plan(&trial, apart);
    if (run_once(&trial, IN_PLACE, trace).execs == 1 && apart.execs > 1)
        count(trial.captured ? "captured-" : "", "whole-in-place");
    if (!below(4) && run_once(&trial, SHIFTED, trace).execs > 1)
        count(trial.captured ? "captured-" : "", "sliced-overlap");
    trial_end(&trial);
}

/* random SEED COUNT */
void random_plans(char **arguments)
{
    const char *estimates = getenv("GPUSIM_FFT_ESTIMATES");
    FILE *trace = trace_open();
    state = client_size(arguments[0]);
    client_start(0);
    size_t free = 0;
    for (size_t i = 0, plans = client_size(arguments[1]); i < plans; i++) {
        try_plan(trace, !estimates || strcmp(estimates, "exact") == 0);
        /* cuFFT keeps what it takes to start, and nothing else may stay. */
        free = i ? free : free_memory();
        EXPECT_EQUAL(free_memory(), free);
        count("plans", "");
    }
    for (size_t i = 0; tally[i].count; i++)
        printf("tally %s %d\n", tally[i].name, tally[i].count);
    fclose(trace);
}
