#include "problem.h"

#include <stdlib.h>
#include <string.h>

static const cudnnDataType_t types[] = {CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE, CUDNN_DATA_HALF,
                                        CUDNN_DATA_BFLOAT16};

size_t problem_element_bytes(const struct problem *problem)
{
    return problem->type == CUDNN_DATA_DOUBLE ? 8 : problem->type == CUDNN_DATA_FLOAT ? 4 : 2;
}

enum role problem_output(const struct problem *problem)
{
    return problem->pass == DATA ? X : problem->pass == FILTER ? W : Y;
}

cudnnDataType_t problem_compute_type(const struct problem *problem)
{
    return problem->type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

static void set_strides(const struct problem *problem, struct tensor *tensor, int64_t gap)
{
    int64_t stride = problem->channels_last ? tensor->dims[1] : 1;
    for (int axis = problem->rank - 1; axis >= 2; axis--) {
        tensor->strides[axis] = stride;
        stride *= tensor->dims[axis];
    }
    tensor->strides[1] = problem->channels_last ? 1 : stride;
    tensor->strides[0] = (problem->channels_last ? stride : stride * tensor->dims[1]) + gap;
    tensor->span = (size_t)(tensor->dims[0] * tensor->strides[0] - gap);
}

static void move_batch_inside(const struct problem *problem, struct tensor *tensor)
{
    for (int axis = 1; axis < problem->rank; axis++)
        tensor->strides[axis] *= tensor->dims[0];
    tensor->strides[0] = 1;
}

void problem_lay_out(struct problem *problem)
{
    struct tensor *x = &problem->tensors[X], *w = &problem->tensors[W], *y = &problem->tensors[Y];
    struct tensor *bias = &problem->tensors[BIAS];
    w->dims[1] = x->dims[1] / problem->groups;
    y->dims[0] = x->dims[0];
    y->dims[1] = bias->dims[1] = w->dims[0];
    bias->dims[0] = 1;
    for (int axis = 0; axis < problem->rank - 2; axis++) {
        int64_t padded = x->dims[axis + 2] + problem->before[axis] + problem->after[axis];
        int64_t reach = (w->dims[axis + 2] - 1) * problem->dilation[axis] + 1;
        y->dims[axis + 2] = (padded - reach) / problem->stride[axis] + 1;
        bias->dims[axis + 2] = 1;
    }
    problem->tensors[Z] = *y;
    for (enum role role = X; role < ROLES; role++)
        set_strides(problem, &problem->tensors[role],
                    role == X || (role == Z && !problem->in_place) ? problem->gap : 0);
    if (problem->batch_inside) {
        move_batch_inside(problem, x);
        move_batch_inside(problem, y);
    }
}

/* Reads "8x4x10x10", and returns how many sizes there are. */
static int read_dims(const char *text, int64_t *dims)
{
    int count = 0;
    for (char *end; *text && count < MAX_RANK; text = end + (*end != '\0'))
        dims[count++] = strtoll(text, &end, 10);
    return count;
}

struct problem problem_from_options(void)
{
    int layout = option_choice("layout", "nchw|nhwc|chwn");
    struct problem problem = {
        .pass = option_choice("pass", "forward|data|filter|fused"),
        .type = types[option_choice("type", "float|double|half|bfloat16")],
        .channels_last = layout == 1,
        .batch_inside = layout == 2,
        .rectifies = option_number("relu", 0),
        .math = option_choice("math", "default|tensor|converting|fma"),
        .groups = option_number("groups", 1),
        .gap = option_number("gap", 0),
        .alignment = option_number("alignment", 16),
        .in_place = option_number("in_place", 0),
        .alpha = strtod(option("alpha", "1"), NULL),
        .beta = strtod(option("beta", "0"), NULL),
        .tolerance = strtod(option("tolerance", "0"), NULL),
    };
    problem.rank = read_dims(option("x", "13x4x12x12"), problem.tensors[X].dims);
    problem.tensors[W].dims[0] = option_number("filters", problem.tensors[X].dims[1]);
    long taps = option_number("taps", 3);
    for (int axis = 0; axis < problem.rank - 2; axis++) {
        problem.tensors[W].dims[axis + 2] = taps;
        problem.before[axis] = problem.after[axis] = taps / 2;
        problem.stride[axis] = problem.dilation[axis] = 1;
    }
    problem_lay_out(&problem);
    return problem;
}

int random_between(uint64_t *seed, int least, int most)
{
    return least + (int)(client_random(seed) % (uint64_t)(most - least + 1));
}

static bool one_in(uint64_t *seed, int count)
{
    return random_between(seed, 1, count) == 1;
}

static void draw_axis(uint64_t *seed, struct problem *problem, int axis, bool may_be_uneven)
{
    static const int most_extra[] = {40, 8, 3};
    int64_t taps = one_in(seed, 2) ? 3 : random_between(seed, 1, 4);
    problem->stride[axis] = one_in(seed, 5) ? 2 : 1;
    problem->dilation[axis] = one_in(seed, 6) ? 2 : 1;
    problem->before[axis] = random_between(seed, 0, 1);
    problem->after[axis] = may_be_uneven ? random_between(seed, 0, 1) : problem->before[axis];
    problem->tensors[W].dims[axis + 2] = taps;
    problem->tensors[X].dims[axis + 2] = (taps - 1) * problem->dilation[axis] +
                                         random_between(seed, 2, most_extra[problem->rank - 3]);
}

struct problem problem_at_random(uint64_t *seed, bool for_backend)
{
    static const double scales[] = {0, 0, 1, -0.5, 1.75};
    struct problem problem = {0};
    problem.pass = random_between(seed, FORWARD, for_backend ? FILTER : FUSED);
    problem.type = types[random_between(seed, 0, for_backend ? 3 : 2)];
    problem.rank = one_in(seed, 3) ? 4 : random_between(seed, 3, 5);
    problem.groups = one_in(seed, 3) ? random_between(seed, 2, 3) : 1;
    problem.gap = one_in(seed, 4) ? random_between(seed, 1, 9) : 0;
    problem.alignment = 8L << random_between(seed, 0, 3);
    problem.channels_last = one_in(seed, 3);
    problem.flips = one_in(seed, 4);
    problem.in_place = problem.pass == FUSED && one_in(seed, 3);
    problem.math = random_between(seed, CUDNN_DEFAULT_MATH, CUDNN_TENSOR_OP_MATH);
    problem.alpha = scales[random_between(seed, 2, 4)];
    problem.beta = scales[random_between(seed, 0, 4)];
    problem.tensors[X].dims[0] = one_in(seed, 12) ? 1 : random_between(seed, 2, 37);
    problem.tensors[X].dims[1] = problem.groups * random_between(seed, 1, 3);
    problem.tensors[W].dims[0] = problem.groups * random_between(seed, 1, 3);
    for (int axis = 0; axis < problem.rank - 2; axis++)
        draw_axis(seed, &problem, axis, for_backend);
    problem_lay_out(&problem);
    return problem;
}
