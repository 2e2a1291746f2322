/* All three passes are sums over the same triples of x, w and y. They differ in which is written.
 */
#include "data.h"

#include <math.h>
#include <stdlib.h>

/* Steps the axes from `first` as an odometer does. False once they have all wrapped. */
static bool advance(int64_t *index, const struct tensor *tensor, int first, int rank)
{
    for (int axis = rank - 1; axis >= first; axis--) {
        if (++index[axis] < tensor->dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

static int64_t offset(const struct problem *problem, enum role role, const int64_t *index)
{
    int64_t sum = 0;
    for (int axis = 0; axis < problem->rank; axis++)
        sum += index[axis] * problem->tensors[role].strides[axis];
    return sum;
}

/* The element of x that an element of w meets on its way to one of y. False in the padding. */
static bool locate(const struct problem *problem, const int64_t *y, const int64_t *w, int64_t *x)
{
    const int64_t *taps = problem->tensors[W].dims;
    x[0] = y[0];
    x[1] = y[1] / (taps[0] / problem->groups) * taps[1] + w[1];
    for (int axis = 2; axis < problem->rank; axis++) {
        int64_t tap = problem->flips ? taps[axis] - 1 - w[axis] : w[axis];
        x[axis] = y[axis] * problem->stride[axis - 2] + tap * problem->dilation[axis - 2] -
                  problem->before[axis - 2];
        if (x[axis] < 0 || x[axis] >= problem->tensors[X].dims[axis])
            return false;
    }
    return true;
}

static void add_products(const struct problem *problem, double *const *inputs, double *sums,
                         double *bounds)
{
    enum role output = problem_output(problem), a = (output + 1) % 3, b = (output + 2) % 3;
    int64_t y[MAX_RANK] = {0}, x[MAX_RANK] = {0};
    do {
        int64_t w[MAX_RANK] = {y[1]};
        do {
            if (!locate(problem, y, w, x))
                continue;
            int64_t at[] = {offset(problem, X, x), offset(problem, W, w), offset(problem, Y, y)};
            double product = problem->alpha * inputs[a][at[a]] * inputs[b][at[b]];
            sums[at[output]] += product;
            bounds[at[output]] += fabs(product);
        } while (advance(w, &problem->tensors[W], 1, problem->rank));
    } while (advance(y, &problem->tensors[Y], 0, problem->rank));
}

void reference(const struct problem *problem, double *const *inputs, double *output, double *bounds)
{
    enum role role = problem_output(problem);
    double *sums = client_host(problem->tensors[role].span, sizeof *sums);
    add_products(problem, inputs, sums, bounds);
    int64_t index[MAX_RANK] = {0};
    do {
        int64_t at = offset(problem, role, index);
        if (problem->pass == FUSED)
            output[at] = fmax(0, sums[at] + problem->beta * inputs[Z][offset(problem, Z, index)] +
                                     inputs[BIAS][index[1]]);
        else
            output[at] = sums[at] + (problem->beta == 0 ? 0 : problem->beta * output[at]);
        if (problem->rectifies)
            output[at] = fmax(0, output[at]);
        bounds[at] += fabs(problem->beta) + 1;
    } while (advance(index, &problem->tensors[role], 0, problem->rank));
    free(sums);
}
