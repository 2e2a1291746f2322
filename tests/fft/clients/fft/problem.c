#include "problem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const form_names[] = {"1d", "2d", "3d", "Many", "Many64", "Xt"};
const char *const kind_names[] = {"C2C", "R2C", "C2R"};
const char *const precision_names[] = {"single", "double", "half", "bfloat16"};
const char *const layout_names[] = {"basic",       "packed", "padded",     "gapped",
                                    "interleaved", "tiled",  "overlapping"};

bool problem_is_real(const struct problem *problem, enum side side)
{
    return problem->kind == (side == IN ? R2C : C2R);
}

long long problem_extent(const struct problem *problem, enum side side, int axis)
{
    if (axis >= problem->rank)
        return 1;
    bool halved = axis == problem->rank - 1 && problem_is_real(problem, side == IN ? OUT : IN);
    return halved ? problem->n[axis] / 2 + 1 : problem->n[axis];
}

size_t problem_element_bytes(const struct problem *problem, enum side side)
{
    static const size_t bytes[] = {4, 8, 2, 2};
    return bytes[problem->precision] * (problem_is_real(problem, side) ? 1 : 2);
}

static long long item_elements(const struct problem *problem, const struct embedding *side)
{
    long long elements = side->stride;
    for (int axis = 0; axis < problem->rank; axis++)
        elements *= side->embed[axis];
    return elements;
}

static struct embedding dense(const struct problem *problem, enum side side, bool padded)
{
    struct embedding dense = {.given = true, .stride = 1};
    int last = problem->rank - 1;
    for (int axis = 0; axis <= last; axis++)
        dense.embed[axis] = problem_extent(problem, side, axis);
    if (padded && problem_is_real(problem, side))
        dense.embed[last] = 2 * (problem->n[last] / 2 + 1);
    dense.dist = item_elements(problem, &dense);
    return dense;
}

static void add_gaps(const struct problem *problem, enum side which, struct embedding *side,
                     uint64_t *random)
{
    if (problem->precision < HALF || !problem_is_real(problem, which))
        side->stride += (long long)(client_random(random) % 3);
    for (int axis = 0; axis < problem->rank; axis++)
        side->embed[axis] += (long long)(client_random(random) % 3);
    side->dist = item_elements(problem, side) + (long long)(client_random(random) % 4);
}

static struct embedding embedding_of(const struct problem *problem, enum side which,
                                     uint64_t *random)
{
    struct embedding side =
        dense(problem, which, problem->layout == PADDED || problem->layout == TILED);
    if (problem->layout == BASIC) {
        side = (struct embedding){.stride = 1, .dist = (long long)(client_random(random) % 2)};
    } else if (problem->layout == GAPPED) {
        add_gaps(problem, which, &side, random);
    } else if (problem->layout == INTERLEAVED) {
        side.stride = problem->batch;
        side.dist = 1;
    } else if (problem->layout == TILED) {
        side.dist = side.embed[problem->rank - 1];
        side.embed[problem->rank - 1] *= problem->batch;
    } else if (problem->layout == OVERLAPPING && which == IN) {
        side.dist = 1 + (long long)(client_random(random) % (uint64_t)(side.dist - 1));
    }
    return side;
}

void problem_lay_out(struct problem *problem, uint64_t *random)
{
    problem->sides[IN] = embedding_of(problem, IN, random);
    problem->sides[OUT] = embedding_of(problem, OUT, random);
    if (problem->layout == GAPPED && problem->kind == C2C && client_random(random) % 2)
        problem->sides[OUT] = problem->sides[IN];
}

size_t problem_offset(const struct problem *problem, enum side side, bool in_place, long long item,
                      const long long *index)
{
    struct embedding at =
        problem->sides[side].given ? problem->sides[side] : dense(problem, side, in_place);
    long long element = 0;
    EXPECT(problem->rank <= 3);
    for (int axis = 0; axis < problem->rank; axis++)
        element = element * at.embed[axis] + index[axis];
    return (size_t)(item * at.dist + element * at.stride) * problem_element_bytes(problem, side);
}

size_t problem_span(const struct problem *problem, enum side side, bool in_place)
{
    long long last[3];
    for (int axis = 0; axis < 3; axis++)
        last[axis] = problem_extent(problem, side, axis) - 1;
    return problem_offset(problem, side, in_place, problem->batch - 1, last) +
           problem_element_bytes(problem, side);
}

const char *word_value(char *const *words, const char *prefix)
{
    for (; *words; words++)
        if (strncmp(*words, prefix, strlen(prefix)) == 0)
            return *words + strlen(prefix);
    return NULL;
}

int word_list(char *const *words, const char *prefix, long long *values)
{
    const char *list = word_value(words, prefix);
    int count = 0;
    for (char *end; list && count < 3; list = *end ? end + 1 : NULL)
        values[count++] = strtoll(list, &end, 10);
    return count;
}

int word_choice(char *const *words, const char *const *names, int count, int fallback)
{
    for (; *words; words++)
        for (int i = 0; i < count; i++)
            if (strcmp(*words, names[i]) == 0)
                return i;
    return fallback;
}

struct problem problem_parse(char *const *words)
{
    const char *batch = word_value(words, "batch=");
    struct problem problem = {
        .form = word_choice(words, form_names, FORMS, FORM_MANY),
        .kind = word_choice(words, kind_names, KINDS, C2C),
        .precision = word_choice(words, precision_names, PRECISIONS, SINGLE),
        .layout = word_choice(words, layout_names, LAYOUTS, BASIC),
        .batch = batch ? strtoll(batch, NULL, 10) : 1,
        .one_step = word_value(words, "one-step"),
        .caller_area = word_value(words, "caller-area"),
    };
    problem.rank = word_list(words, "n=", problem.n);
    EXPECT(problem.rank > 0);
    problem.xt_exec = problem.form == FORM_XT;
    problem_lay_out(&problem, &(uint64_t){1});
    if (word_value(words, "lone-embed"))
        problem.sides[OUT].given = false;
    if (word_value(words, "odist="))
        problem.sides[OUT].dist = (long long)client_size(word_value(words, "odist="));
    /* The rows of both sides lie this many elements apart. */
    for (enum side side = IN; side <= OUT && word_value(words, "pitch="); side++) {
        struct embedding *pitched = &problem.sides[side];
        *pitched = dense(&problem, side, false);
        pitched->embed[problem.rank - 1] = (long long)client_size(word_value(words, "pitch="));
        pitched->dist = item_elements(&problem, pitched);
    }
    return problem;
}

void problem_print(const struct problem *problem)
{
    printf("%s %s %s %s batch=%lld n=", form_names[problem->form], kind_names[problem->kind],
           precision_names[problem->precision], layout_names[problem->layout], problem->batch);
    for (int axis = 0; axis < problem->rank; axis++)
        printf("%s%lld", axis ? "x" : "", problem->n[axis]);
    printf("%s%s\n", problem->one_step ? " one-step" : "",
           problem->caller_area ? " caller-area" : "");
}
