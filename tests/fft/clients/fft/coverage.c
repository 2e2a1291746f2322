/*
 * Any FFT is a set of 1-D transforms of lines, and a split must have the same set as the whole.
 * Millions of lines are compared as a count and a sum of hashes.
 */
#include "coverage.h"

struct lines {
    uint64_t count, sum;
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash ^= value;
    return client_random(&hash);
}

static size_t address(const struct traced_exec *exec, enum side side, long long item,
                      const long long *index)
{
    bool in_place = exec->start[IN] == exec->start[OUT];
    return exec->start[side] + problem_offset(&exec->problem, side, in_place, item, index);
}

/* Rows go from the input to the output. The other axes stay on the complex side. */
static enum side side_of(const struct problem *problem, int axis, enum side role)
{
    return axis == problem->rank - 1 ? role : problem->kind == C2R ? IN : OUT;
}

/* A side's first byte, and the steps from it to the next item and along each axis. */
struct geometry {
    size_t first, item, index[3];
};

static struct geometry geometry_of(const struct traced_exec *exec, enum side side)
{
    struct geometry geometry = {.first = address(exec, side, 0, (long long[3]){0})};
    geometry.item = address(exec, side, 1, (long long[3]){0}) - geometry.first;
    for (int axis = 0; axis < 3; axis++) {
        long long index[3] = {axis == 0, axis == 1, axis == 2};
        geometry.index[axis] = address(exec, side, 0, index) - geometry.first;
    }
    return geometry;
}

/* A line is known by its length, and by its strides and starts where it reads and writes. */
static void add_axis(struct lines *lines, const struct traced_exec *exec, int axis)
{
    const struct problem *problem = &exec->problem;
    struct geometry from = geometry_of(exec, side_of(problem, axis, IN));
    struct geometry to = geometry_of(exec, side_of(problem, axis, OUT));
    uint64_t sort = mix(mix(mix(0, (uint64_t)problem->n[axis]), from.index[axis]), to.index[axis]);
    int a = (axis + 1) % 3, b = (axis + 2) % 3;
    size_t along_a = (size_t)problem_extent(problem, side_of(problem, axis, OUT), a);
    size_t along_b = (size_t)problem_extent(problem, side_of(problem, axis, OUT), b);
    for (size_t item = 0; item < (size_t)problem->batch; item++)
        for (size_t i = 0; i < along_a; i++)
            for (size_t j = 0; j < along_b; j++) {
                size_t in = from.first + item * from.item + i * from.index[a] + j * from.index[b];
                size_t out = to.first + item * to.item + i * to.index[a] + j * to.index[b];
                lines->sum += mix(mix(sort, in), out);
                lines->count++;
            }
}

static void add_exec(struct lines *lines, const struct traced_exec *exec)
{
    for (int axis = 0; axis < exec->problem.rank; axis++)
        if (exec->problem.n[axis] > 1)
            add_axis(lines, exec, axis);
}

void coverage_check(FILE *trace, const struct data *data)
{
    struct lines wanted = {0}, seen = {0};
    struct traced_exec exec = {*data->problem, {data->start[IN], data->start[OUT]}};
    add_exec(&wanted, &exec);
    int plans = 0;
    while (trace_next_exec(trace, &exec, &plans))
        add_exec(&seen, &exec);
    EXPECT_EQUAL(seen.count, wanted.count);
    EXPECT_EQUAL(seen.sum, wanted.sum);
    printf("covered %llu lines\n", (unsigned long long)seen.count);
}
