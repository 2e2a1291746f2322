#include "compute.h"

#include "client/memory.h"

#include <fftw3.h>
#include <pthread.h>

#define CALLBACK_OFFSET_SCALE 1024.0

/*
 * Items wait in `values` in FFTW's in-place layout. Every item has the same alignment and gets the
 * same FFTW plan, so its result does not depend on the batch around it.
 */
struct stage {
    double *values;
    int64_t row_length;
    int64_t item_length;
    fftw_plan plan;
};

/* One line of an operand along its last axis. */
struct row {
    char *view;
    int64_t offset;
};

static int64_t row_count(const struct fft_layout *layout)
{
    return layout->extent[0] * layout->extent[1];
}

static struct row row_of(const struct fft_operand *operand, int64_t item, int64_t index)
{
    const struct fft_layout *layout = &operand->layout;
    int64_t offset = item * layout->distance + index / layout->extent[1] * layout->step[0] +
                     index % layout->extent[1] * layout->step[1];
    return (struct row){operand->view + (size_t)offset * layout->element_bytes, offset};
}

/* Stands for any callback that uses its offset, which counts from the exec's base pointer. */
static void apply_callback(const struct fft_layout *layout, struct row row, double *values)
{
    for (int64_t i = 0; i < layout->extent[2]; i++)
        for (int part = 0; part < layout->components; part++)
            *values++ *= 1 + (double)(row.offset + i * layout->step[2]) / CALLBACK_OFFSET_SCALE;
}

/* A row is moved in runs of adjacent numbers: all at once, or an element at a time. */
static int64_t run_length(const struct fft_layout *layout)
{
    return layout->step[2] == 1 ? layout->extent[2] : 1;
}

static char *element_of(const struct fft_layout *layout, struct row row, int64_t i)
{
    return row.view + (size_t)(i * layout->step[2]) * layout->element_bytes;
}

static void gather(const struct fft_job *job, const struct stage *stage, int64_t item, double *to)
{
    const struct fft_layout *layout = &job->input.layout;
    int64_t run = run_length(layout);
    for (int64_t index = 0; index < row_count(layout); index++, to += stage->row_length) {
        struct row row = row_of(&job->input, item, index);
        for (int64_t i = 0; i < layout->extent[2]; i += run)
            client_load(job->shape->type.format, to + i * layout->components,
                        element_of(layout, row, i), 1, run * layout->components);
        if (job->input.has_callback)
            apply_callback(layout, row, to);
    }
}

static void scatter(const struct fft_job *job, const struct stage *stage, int64_t item,
                    double *from)
{
    const struct fft_layout *layout = &job->output.layout;
    int64_t run = run_length(layout);
    for (int64_t index = 0; index < row_count(layout); index++, from += stage->row_length) {
        struct row row = row_of(&job->output, item, index);
        if (job->output.has_callback)
            apply_callback(layout, row, from);
        for (int64_t i = 0; i < layout->extent[2]; i += run)
            client_store(job->shape->type.format, element_of(layout, row, i), 1,
                         from + i * layout->components, run * layout->components);
    }
}

static void destroy_input(const struct fft_job *job)
{
    const struct fft_layout *layout = &job->input.layout;
    int64_t run = run_length(layout);
    for (int64_t item = 0; item < job->shape->batch; item++)
        for (int64_t index = 0; index < row_count(layout); index++)
            for (int64_t i = 0; i < layout->extent[2]; i += run)
                client_scribble(element_of(layout, row_of(&job->input, item, index), i),
                                (size_t)run * layout->element_bytes);
}

static fftw_plan plan_one_item(const struct fft_job *job, double *values)
{
    /* FFTW's planner is shared by every cuFFT major in the process, so no lock of ours would do. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fftw_make_planner_thread_safe);

    const struct fft_shape *shape = job->shape;
    fftw_complex *pairs = (fftw_complex *)values;
    int n[FFT_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->n[axis] > INT32_MAX)
            return NULL;
        n[axis] = (int)shape->n[axis];
    }
    if (shape->type.kind == FFT_R2C)
        return fftw_plan_dft_r2c(shape->rank, n, values, pairs, FFTW_ESTIMATE);
    if (shape->type.kind == FFT_C2R)
        return fftw_plan_dft_c2r(shape->rank, n, pairs, values, FFTW_ESTIMATE);
    return fftw_plan_dft(shape->rank, n, pairs, pairs, job->direction, FFTW_ESTIMATE);
}

static struct stage open_stage(const struct fft_job *job, int64_t items)
{
    enum {
        DOUBLES_PER_CACHE_LINE = 8
    };
    const struct fft_layout *complex_side =
        job->shape->type.kind == FFT_R2C ? &job->output.layout : &job->input.layout;
    struct stage stage = {.row_length = 2 * complex_side->extent[2]};
    stage.item_length = row_count(complex_side) * stage.row_length;
    stage.item_length += -stage.item_length & (DOUBLES_PER_CACHE_LINE - 1);
    stage.values = fftw_alloc_real((size_t)(items * stage.item_length));
    stage.plan = stage.values ? plan_one_item(job, stage.values) : NULL;
    if (!stage.plan)
        client_violation("this transform is too large to compute; set GPUSIM_COMPUTE=off");
    return stage;
}

static void finish_item(const struct fft_job *job, const struct stage *stage, int64_t item,
                        double *values)
{
    fftw_complex *pairs = (fftw_complex *)values;
    if (job->shape->type.kind == FFT_R2C)
        fftw_execute_dft_r2c(stage->plan, values, pairs);
    else if (job->shape->type.kind == FFT_C2R)
        fftw_execute_dft_c2r(stage->plan, pairs, values);
    else
        fftw_execute_dft(stage->plan, pairs, pairs);
    scatter(job, stage, item, values);
}

/* One item's output may lie on another's input, so every input is read first. */
static void compute_all_at_once(const struct fft_job *job, const struct stage *stage)
{
    for (int64_t item = 0; item < job->shape->batch; item++)
        gather(job, stage, item, stage->values + item * stage->item_length);
    if (job->destroys_input)
        destroy_input(job);
    for (int64_t item = 0; item < job->shape->batch; item++)
        finish_item(job, stage, item, stage->values + item * stage->item_length);
}

static void compute_in_turn(const struct fft_job *job, const struct stage *stage)
{
    for (int64_t item = 0; item < job->shape->batch; item++) {
        gather(job, stage, item, stage->values);
        finish_item(job, stage, item, stage->values);
    }
    if (job->destroys_input)
        destroy_input(job);
}

void fft_compute(const struct fft_job *job)
{
    struct stage stage = open_stage(job, job->overlapping ? job->shape->batch : 1);
    if (job->overlapping)
        compute_all_at_once(job, &stage);
    else
        compute_in_turn(job, &stage);
    fftw_destroy_plan(stage.plan);
    fftw_free(stage.values);
}
