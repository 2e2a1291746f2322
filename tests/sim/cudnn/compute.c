#include "compute.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum axis {
    DEPTH,
    HEIGHT,
    WIDTH,
    AXES,
};

/*
 * A tensor with exactly three spatial axes. A slab is one step along its first dimension: a sample
 * of x or y, or the filter of one output channel. Slabs are worked on as dense arrays of double.
 */
struct grid {
    char *view;
    enum client_format format;
    int64_t slabs, channels, size[AXES];
    int64_t slab_stride, channel_stride, stride[AXES];
};

struct kernel {
    const struct dnn_job *job;
    char *const *views;
    unsigned notes;
    struct grid grids[DNN_ROLES];
    int64_t pad[AXES], stride[AXES], dilation[AXES];
    double *dense[DNN_ROLES]; /* One sample of x and of y, and all of w. */
    double *spare;            /* One slab of the output. */
};

/* A tensor that is smaller than `shape` along some axis is repeated along it. */
static struct grid grid_of(const struct dnn_tensor *tensor, const struct dnn_tensor *shape,
                           char *view)
{
    int64_t strides[CUDNN_DIM_MAX] = {0};
    for (int axis = 0; axis < tensor->rank; axis++)
        strides[axis] = tensor->dims[axis] > 1 ? tensor->strides[axis] : 0;

    struct grid grid = {
        .view = view,
        .format = dnn_format_of(tensor->type),
        .slabs = shape->dims[0],
        .channels = shape->dims[1],
        .size = {1, 1, 1},
        .slab_stride = strides[0],
        .channel_stride = strides[1],
    };
    for (int axis = tensor->rank - 1, slot = WIDTH; axis >= 2; axis--, slot--) {
        grid.size[slot] = shape->dims[axis];
        grid.stride[slot] = strides[axis];
    }
    return grid;
}

static int64_t slab_rows(const struct grid *grid)
{
    return grid->channels * grid->size[DEPTH] * grid->size[HEIGHT];
}

static int64_t slab_length(const struct grid *grid)
{
    return slab_rows(grid) * grid->size[WIDTH];
}

static char *row_address(const struct grid *grid, int64_t slab, int64_t row)
{
    int64_t plane = row / grid->size[HEIGHT];
    int64_t offset = slab * grid->slab_stride + plane / grid->size[DEPTH] * grid->channel_stride +
                     plane % grid->size[DEPTH] * grid->stride[DEPTH] +
                     row % grid->size[HEIGHT] * grid->stride[HEIGHT];
    return grid->view + (size_t)offset * client_format_bytes(grid->format);
}

static void load_slab(const struct grid *grid, int64_t slab, double *to)
{
    for (int64_t row = 0; row < slab_rows(grid); row++, to += grid->size[WIDTH])
        client_load(grid->format, to, row_address(grid, slab, row), grid->stride[WIDTH],
                    grid->size[WIDTH]);
}

static void store_slab(const struct grid *grid, int64_t slab, const double *from)
{
    for (int64_t row = 0; row < slab_rows(grid); row++, from += grid->size[WIDTH])
        client_store(grid->format, row_address(grid, slab, row), grid->stride[WIDTH], from,
                     grid->size[WIDTH]);
}

static void add_scaled(double *restrict to, int64_t to_step, const double *restrict from,
                       int64_t from_step, double scale, int64_t count)
{
    if (to_step == 1 && from_step == 1) {
        for (int64_t i = 0; i < count; i++)
            to[i] += scale * from[i];
    } else {
        for (int64_t i = 0; i < count; i++)
            to[i * to_step] += scale * from[i * from_step];
    }
}

/* Two sums, since one would wait on its own additions. */
static double dot(const double *x, int64_t x_step, const double *y, int64_t count)
{
    double even = 0, odd = 0;
    int64_t i = 0;
    for (; i + 1 < count; i += 2) {
        even += x[i * x_step] * y[i];
        odd += x[(i + 1) * x_step] * y[i + 1];
    }
    return even + odd + (i < count ? x[i * x_step] * y[i] : 0);
}

/* The position in x that a tap reads for output position 0. */
static int64_t tap_origin(const struct kernel *kernel, enum axis axis, int64_t tap)
{
    if (kernel->job->problem.conv.mode == CUDNN_CONVOLUTION)
        tap = kernel->grids[DNN_W].size[axis] - 1 - tap;
    return tap * kernel->dilation[axis] - kernel->pad[axis];
}

/* Every product that joins one row of x, one of the filter and one of y. */
static void join_rows(const struct kernel *kernel, double *x, double *w, double *y)
{
    int64_t step = kernel->stride[WIDTH], x_width = kernel->grids[DNN_X].size[WIDTH];
    for (int64_t tap = 0; tap < kernel->grids[DNN_W].size[WIDTH]; tap++) {
        int64_t origin = tap_origin(kernel, WIDTH, tap);
        int64_t first = origin < 0 ? (step - 1 - origin) / step : 0;
        int64_t end = (x_width - origin + step - 1) / step;
        if (end > kernel->grids[DNN_Y].size[WIDTH])
            end = kernel->grids[DNN_Y].size[WIDTH];
        if (end <= first)
            continue;

        double *x_run = x + origin + first * step;
        if (kernel->job->problem.pass == DNN_FORWARD)
            add_scaled(y + first, 1, x_run, step, w[tap], end - first);
        else if (kernel->job->problem.pass == DNN_BACKWARD_DATA)
            add_scaled(x_run, step, y + first, 1, w[tap], end - first);
        else
            w[tap] += dot(x_run, step, y + first, end - first);
    }
}

static double *dense_row(const struct kernel *kernel, enum dnn_role role, int64_t channel,
                         int64_t depth, int64_t height)
{
    const int64_t *size = kernel->grids[role].size;
    return kernel->dense[role] +
           ((channel * size[DEPTH] + depth) * size[HEIGHT] + height) * size[WIDTH];
}

/* Joins one row of each output channel to the rows of x that lie under one row of its filter. */
static void join_channels(const struct kernel *kernel, const int64_t *x_at, const int64_t *w_at,
                          const int64_t *y_at)
{
    const struct grid *w = &kernel->grids[DNN_W];
    int64_t outputs_per_group = w->slabs / kernel->job->problem.conv.groups;
    for (int64_t k = 0; k < w->slabs; k++) {
        int64_t first_input = k / outputs_per_group * w->channels;
        for (int64_t c = 0; c < w->channels; c++)
            join_rows(kernel, dense_row(kernel, DNN_X, first_input + c, x_at[DEPTH], x_at[HEIGHT]),
                      dense_row(kernel, DNN_W, k * w->channels + c, w_at[DEPTH], w_at[HEIGHT]),
                      dense_row(kernel, DNN_Y, k, y_at[DEPTH], y_at[HEIGHT]));
    }
}

static void convolve_sample(const struct kernel *kernel)
{
    const int64_t *x_size = kernel->grids[DNN_X].size, *w_size = kernel->grids[DNN_W].size,
                  *y_size = kernel->grids[DNN_Y].size;
    for (int64_t row = 0; row < y_size[DEPTH] * y_size[HEIGHT]; row++) {
        for (int64_t tap = 0; tap < w_size[DEPTH] * w_size[HEIGHT]; tap++) {
            int64_t y_at[] = {row / y_size[HEIGHT], row % y_size[HEIGHT]};
            int64_t w_at[] = {tap / w_size[HEIGHT], tap % w_size[HEIGHT]};
            int64_t x_at[2];
            bool inside = true;
            for (enum axis axis = DEPTH; axis <= HEIGHT; axis++) {
                x_at[axis] =
                    y_at[axis] * kernel->stride[axis] + tap_origin(kernel, axis, w_at[axis]);
                inside = inside && x_at[axis] >= 0 && x_at[axis] < x_size[axis];
            }
            if (inside)
                join_channels(kernel, x_at, w_at, y_at);
        }
    }
}

static void add_slab(const struct kernel *kernel, const struct grid *grid, int64_t slab,
                     double scale, double *to)
{
    if (scale == 0)
        return;
    load_slab(grid, slab, kernel->spare);
    add_scaled(to, 1, kernel->spare, 1, scale, slab_length(grid));
}

static void blend_and_store(const struct kernel *kernel, int64_t slab, double *result)
{
    const struct dnn_job *job = kernel->job;
    enum dnn_role role = dnn_output_role(job->problem.pass);
    const struct grid *output = &kernel->grids[role];
    int64_t length = slab_length(output);

    for (int64_t i = 0; job->blend.alpha != 1 && i < length; i++)
        result[i] *= job->blend.alpha;
    add_slab(kernel, output, slab, job->blend.beta, result);
    for (int i = 0; i < job->blend.addend_count; i++) {
        const struct dnn_addend *addend = &job->blend.addends[i];
        struct grid grid =
            grid_of(&addend->tensor, &job->problem.tensors[role], kernel->views[DNN_ROLES + i]);
        add_slab(kernel, &grid, slab, addend->scale, result);
    }
    for (int64_t i = 0; job->blend.relu && i < length; i++)
        result[i] = result[i] < 0 ? 0 : result[i];
    store_slab(output, slab, result);
}

static void load_input(const struct kernel *kernel, enum dnn_role role, int64_t slab, double *to)
{
    load_slab(&kernel->grids[role], slab, to);
    if (kernel->notes & DNN_NOTE(DOWN_CONVERT_INPUTS))
        client_round(CLIENT_HALF, to, slab_length(&kernel->grids[role]));
}

static void compute_samples(const struct kernel *kernel, enum dnn_role source, enum dnn_role output)
{
    const struct grid *w = &kernel->grids[DNN_W];
    for (int64_t k = 0; k < w->slabs; k++)
        load_input(kernel, DNN_W, k, kernel->dense[DNN_W] + k * slab_length(w));

    for (int64_t n = 0; n < kernel->grids[DNN_X].slabs; n++) {
        load_input(kernel, source, n, kernel->dense[source]);
        memset(kernel->dense[output], 0,
               (size_t)slab_length(&kernel->grids[output]) * sizeof(double));
        convolve_sample(kernel);
        blend_and_store(kernel, n, kernel->dense[output]);
    }
}

static void compute_filter_gradient(const struct kernel *kernel)
{
    const struct grid *w = &kernel->grids[DNN_W];
    for (int64_t n = 0; n < kernel->grids[DNN_X].slabs; n++) {
        load_input(kernel, DNN_X, n, kernel->dense[DNN_X]);
        load_input(kernel, DNN_Y, n, kernel->dense[DNN_Y]);
        convolve_sample(kernel);
        if (kernel->notes & DNN_NOTE(REDUCED_PRECISION_REDUCTION))
            client_round(w->format, kernel->dense[DNN_W], w->slabs * slab_length(w));
    }
    for (int64_t k = 0; k < w->slabs; k++)
        blend_and_store(kernel, k, kernel->dense[DNN_W] + k * slab_length(w));
}

static void spoil_output(const struct kernel *kernel, const struct grid *output)
{
    for (int64_t i = 0; i < slab_length(output); i++)
        kernel->spare[i] = NAN;
    for (int64_t slab = 0; slab < output->slabs; slab++)
        store_slab(output, slab, kernel->spare);
}

static double *new_doubles(int64_t count)
{
    return client_scratch((size_t)count * sizeof(double));
}

static struct kernel open_kernel(const struct dnn_job *job, char *const *views)
{
    const struct dnn_problem *problem = &job->problem;
    struct kernel kernel = {
        .job = job,
        .views = views,
        .notes = dnn_method_notes(job->method, problem),
        .stride = {1, 1, 1},
        .dilation = {1, 1, 1},
    };
    for (int axis = problem->conv.rank - 1, slot = WIDTH; axis >= 0; axis--, slot--) {
        kernel.pad[slot] = problem->conv.pre_pads[axis];
        kernel.stride[slot] = problem->conv.strides[axis];
        kernel.dilation[slot] = problem->conv.dilations[axis];
    }
    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++) {
        const struct dnn_tensor *tensor = &problem->tensors[role];
        kernel.grids[role] = grid_of(tensor, tensor, views[role]);
        kernel.dense[role] = new_doubles(dnn_tensor_elements(tensor, role == DNN_W ? 0 : 1));
    }
    kernel.spare = new_doubles(slab_length(&kernel.grids[dnn_output_role(problem->pass)]));
    return kernel;
}

void dnn_compute(const struct dnn_job *job, char *const *views)
{
    struct kernel kernel = open_kernel(job, views);
    enum dnn_role output = dnn_output_role(job->problem.pass);
    if (job->is_trial)
        spoil_output(&kernel, &kernel.grids[output]);
    else if (output == DNN_W)
        compute_filter_gradient(&kernel);
    else
        compute_samples(&kernel, output == DNN_Y ? DNN_X : DNN_Y, output);

    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++)
        free(kernel.dense[role]);
    free(kernel.spare);
}
