/* The simulated cuDNN's results, against the definition of a convolution. */
#include "cudnn/checks.h"

#include <math.h>

static struct shape random_shape(void)
{
    struct shape shape = {.rank = between(3, 5)};
    shape.pass = between(FORWARD, FILTER);
    shape.type = between(CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE);
    shape.mode = between(CUDNN_CONVOLUTION, CUDNN_CROSS_CORRELATION);
    shape.groups = between(1, 2);
    shape.channels_last = between(0, 1);
    shape.alpha = between(1, 4) / 2.0;
    shape.beta = between(-1, 1) / 2.0;
    shape.dims[X][0] = shape.dims[Y][0] = between(1, 3);
    shape.dims[W][1] = between(1, 3);
    shape.dims[X][1] = shape.dims[W][1] * shape.groups;
    shape.dims[W][0] = shape.dims[Y][1] = between(1, 3) * shape.groups;
    for (int axis = 0; axis < shape.rank - 2; axis++) {
        int taps = shape.dims[W][axis + 2] = between(1, 3);
        shape.stride[axis] = between(1, 3);
        shape.dilation[axis] =
            between(1, cudnnGetVersion() < 8000 && shape.pass != FORWARD ? 1 : 2);
        shape.pad[axis] = between(0, 3);
        int reach = (taps - 1) * shape.dilation[axis] + 1, least = reach - 2 * shape.pad[axis];
        int size = shape.dims[X][axis + 2] = (least > 1 ? least : 1) + between(0, 4);
        shape.dims[Y][axis + 2] = (size + 2 * shape.pad[axis] - reach) / shape.stride[axis] + 1;
    }
    for (int role = X; role <= Y; role++)
        set_strides(&shape, role, role == W ? 0 : between(0, 2));
    return shape;
}

/* Counts through every index below `dims`. False once it has wrapped round. */
static bool advance(int *index, const int *dims, int first_axis, int rank)
{
    for (int axis = rank - 1; axis >= first_axis; axis--) {
        if (++index[axis] < dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

static int offset_of(const struct shape *shape, int role, const int *index)
{
    int offset = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        offset += index[axis] * shape->strides[role][axis];
    return offset;
}

static bool find_input(const struct shape *shape, const int *y, const int *w, int *x)
{
    x[0] = y[0];
    x[1] = y[1] / (shape->dims[W][0] / shape->groups) * shape->dims[W][1] + w[1];
    for (int axis = 2; axis < shape->rank; axis++) {
        int tap = shape->mode == CUDNN_CONVOLUTION ? shape->dims[W][axis] - 1 - w[axis] : w[axis];
        x[axis] = y[axis] * shape->stride[axis - 2] + tap * shape->dilation[axis - 2] -
                  shape->pad[axis - 2];
        if (x[axis] < 0 || x[axis] >= shape->dims[X][axis])
            return false;
    }
    return true;
}

static int output_role(const struct shape *shape)
{
    return shape->pass == FORWARD ? Y : shape->pass == DATA ? X : W;
}

static void add_products(const struct shape *shape, double *const *values)
{
    int output = output_role(shape), y[5] = {0};
    do {
        int w[5] = {y[1]}, x[5] = {0};
        do {
            if (!find_input(shape, y, w, x))
                continue;
            double *at[] = {values[X] + offset_of(shape, X, x), values[W] + offset_of(shape, W, w),
                            values[Y] + offset_of(shape, Y, y)};
            *at[output] += shape->alpha * *at[(output + 1) % 3] * *at[(output + 2) % 3];
        } while (advance(w, shape->dims[W], 1, shape->rank));
    } while (advance(y, shape->dims[Y], 0, shape->rank));
}

static void scale_output(const struct shape *shape, double *values, double factor)
{
    int role = output_role(shape), index[5] = {0};
    do {
        double *at = values + offset_of(shape, role, index);
        *at = factor == 0 ? 0 : *at * factor;
    } while (advance(index, shape->dims[role], 0, shape->rank));
}

static void *encode(const struct shape *shape, int role, const double *values)
{
    void *bytes = host_memory(span_of(shape, role) * element_bytes(shape));
    for (size_t i = 0; i < span_of(shape, role); i++)
        if (shape->type == CUDNN_DATA_DOUBLE)
            ((double *)bytes)[i] = values[i];
        else
            ((float *)bytes)[i] = (float)values[i];
    return bytes;
}

static void expect_tensor(const struct shape *shape, int role, const double *values, void *device)
{
    size_t count = span_of(shape, role);
    void *actual = host_memory(count * element_bytes(shape));
    download(actual, device, count * element_bytes(shape));
    for (size_t i = 0; i < count; i++)
        CHECK(values[i] ==
              (shape->type == CUDNN_DATA_DOUBLE ? ((double *)actual)[i] : ((float *)actual)[i]));
    free(actual);
}

/* The values are small integers, so every result is exact. */
static void run_trial(void)
{
    struct shape shape = random_shape();
    struct legacy legacy = describe(shape);
    double *values[3];
    void *data[3];
    for (int role = X; role <= Y; role++) {
        values[role] = host_memory(span_of(&shape, role) * sizeof(double));
        for (size_t i = 0; i < span_of(&shape, role); i++)
            values[role][i] = between(-9, 9);
        if (role == output_role(&shape) && shape.beta == 0)
            scale_output(&shape, values[role], NAN);
        void *bytes = encode(&shape, role, values[role]);
        data[role] = upload(bytes, span_of(&shape, role) * element_bytes(&shape));
        free(bytes);
    }

    size_t bytes;
    OK(ask_workspace(&legacy, 1, &bytes));
    void *workspace = device_memory(bytes);
    OK(convolve(&legacy, 1, data, workspace, bytes));
    scale_output(&shape, values[output_role(&shape)], shape.beta);
    add_products(&shape, values);
    for (int role = X; role <= Y; role++) {
        expect_tensor(&shape, role, values[role], data[role]);
        device_free(data[role]);
        free(values[role]);
    }
    device_free(workspace);
}

static void random_convolutions(void)
{
    for (int i = 0; i < 300; i++)
        run_trial();
}

static void fused(void)
{
    struct legacy l =
        describe(same_size(FORWARD, CUDNN_DATA_FLOAT, false, (int[]){2, 1, 1, 1}, 2, 1));
    cudnnTensorDescriptor_t bias_desc;
    cudnnActivationDescriptor_t activation;
    OK(cudnnCreateTensorDescriptor(&bias_desc));
    OK(cudnnSetTensor4dDescriptor(bias_desc, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 2, 1, 1));
    OK(cudnnCreateActivationDescriptor(&activation));

    float y[] = {2, 4, 6, 8}, alpha = 2, z_scale = 0.5F;
    void *x = upload((float[]){1, 2}, 8), *w = upload((float[]){3, -5}, 8);
    void *bias = upload((float[]){100, 10}, 8), *out = upload(y, sizeof y);
    for (int relu = 0; relu <= 1; relu++) {
        OK(cudnnSetActivationDescriptor(activation,
                                        relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
                                        CUDNN_PROPAGATE_NAN, 0));
        EXPECT(cudnnConvolutionBiasActivationForward(the_handle(), &alpha, l.x, x, l.w, w, l.conv,
                                                     0, NULL, 0, &z_scale, l.y, out, bias_desc,
                                                     bias, activation, l.y, out),
               relu ? 0 : by_release(3000, 9));
    }
    download(y, out, sizeof y);
    CHECK(y[0] == 107 && y[1] == 2 && y[2] == 115 && y[3] == 0);
}

static uint16_t half_filter_gradient(int algo)
{
    struct legacy legacy =
        describe(same_size(FILTER, CUDNN_DATA_HALF, false, (int[]){3, 1, 1, 1}, 2, 1));
    uint16_t one = 0x3c00, x[] = {0x6800, one, one}, dy[] = {one, one, one, one, one, one}, dw[2];
    void *data[] = {upload(x, sizeof x), device_memory(sizeof dw), upload(dy, sizeof dy)};
    OK(convolve(&legacy, algo, data, device_memory(512), 512));
    download(dw, data[W], sizeof dw);
    return dw[0];
}

/* 2048 + 1 + 1 is 2050 if it is rounded once, and 2048 if each sum is. */
static void half_sums(void)
{
    EXPECT(half_filter_gradient(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1), 0x6801);
    EXPECT(half_filter_gradient(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0), 0x6800);
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {CASE(random_convolutions), CASE(fused),
                                              CASE(half_sums)};
    return run_case(argc, argv, cases, COUNT(cases));
}
