/* The simulated legacy API's memory model and rules. It is linked against each major. */
#include "cudnn/checks.h"
#include "cudnn/version7.h"

#include <dlfcn.h>
#include <math.h>

#define BAD_PARAM by_release(2000, 3)
#define NOT_SUPPORTED by_release(3000, 9)

struct job {
    struct legacy legacy;
    void *data[3];
    size_t bytes;
};

static struct shape small(enum pass pass, int batch)
{
    return same_size(pass, CUDNN_DATA_FLOAT, false, (int[]){batch, 4, 8, 8}, 4, 3);
}

static size_t workspace_of(struct shape shape, int algo)
{
    struct legacy legacy = describe(shape);
    size_t bytes;
    OK(ask_workspace(&legacy, algo, &bytes));
    return bytes;
}

/* Each tensor has 16 bytes to spare. */
static struct job job_of(struct shape shape)
{
    struct job job = {.legacy = describe(shape), .bytes = workspace_of(shape, 1)};
    for (int role = X; role <= Y; role++) {
        size_t bytes = span_of(&shape, role) * element_bytes(&shape) + 16;
        job.data[role] = device_memory(bytes);
        OK(cuMemsetD8((CUdeviceptr)job.data[role], 0, bytes));
    }
    return job;
}

static float float_at(const void *device, size_t offset)
{
    float value;
    download(&value, (const char *)device + offset, sizeof value);
    return value;
}

static void descriptors(void)
{
    struct legacy l = describe(small(FORWARD, 2));
    int dims[8], strides[8], rank;
    cudnnDataType_t type;
    cudnnConvolutionMode_t mode;
    OK(cudnnGetConvolutionNdForwardOutputDim(l.conv, l.x, l.w, 4, dims));
    OK(memcmp(dims, l.shape.dims[Y], 4 * sizeof *dims));
    EXPECT(cudnnGetConvolutionNdDescriptor(l.conv, 8, &rank, dims, dims, dims, &mode, &type),
           NOT_SUPPORTED);
    OK(cudnnGetConvolutionNdDescriptor(l.conv, 6, &rank, dims, dims, dims, &mode, &type));
    EXPECT(rank, 2);
    EXPECT(cudnnSetConvolutionGroupCount(l.conv, 0), BAD_PARAM);
    OK(cudnnSetConvolutionGroupCount(l.conv, 2));
    EXPECT(cudnnGetConvolutionNdForwardOutputDim(l.conv, l.x, l.w, 4, dims), BAD_PARAM);

    EXPECT(cudnnSetTensorNdDescriptor(l.x, type, 2, (int[]){2, 2}, (int[]){2, 1}),
           by_release(0, 3));
    EXPECT(cudnnSetTensor4dDescriptorEx(l.y, type, 16, 1, 1, 1, 1 << 30, 1, 1, 1), NOT_SUPPORTED);
    OK(cudnnGetTensorNdDescriptor(l.y, 8, &type, &rank, dims, strides));
    EXPECT(dims[0], cudnnGetVersion() < 8000 ? 2 : 16);

    size_t packed, copied;
    OK(cudnnSetTensor4dDescriptor(l.x, CUDNN_TENSOR_NCHW_VECT_C, CUDNN_DATA_INT8x4, 2, 32, 5, 7));
    OK(cudnnGetTensorSizeInBytes(l.x, &packed));
    OK(cudnnGetTensorNdDescriptor(l.x, 8, &type, &rank, dims, strides));
    OK(cudnnSetTensorNdDescriptor(l.x, type, rank, dims, strides));
    OK(cudnnGetTensorSizeInBytes(l.x, &copied));
    CHECK(packed == 2240 && copied == 5600);
}

static void errors(void)
{
    __typeof__(cudnnGetLastErrorString) *last = dlsym(RTLD_DEFAULT, "cudnnGetLastErrorString");
    int (*stub)(void) = dlsym(RTLD_DEFAULT, "cudnnPoolingForward");
    CHECK(stub && stub() == NOT_SUPPORTED);
    OK(strcmp(cudnnGetErrorString(cudnnSetStream(NULL, NULL)), "CUDNN_STATUS_BAD_PARAM"));
    EXPECT(last != NULL, by_release(true, false));
    if (!last)
        return;
    char message[99];
    last(message, sizeof message);
    CHECK(strstr(message, "cudnnSetStream"));
    last(message, sizeof message);
    EXPECT(message[0], '\0');
}

static void starved_handle(void)
{
    cudnnHandle_t handle;
    size_t before = free_bytes();
    OK(cudnnCreate(&handle));
    EXPECT(before - free_bytes(), 32 * MIB);
    OK(cudnnDestroy(handle));
    EXPECT(free_bytes(), before);

    take_all_but(30 * MIB);
    EXPECT(cudnnCreate(&handle), by_release(4000, 4));
    CHECK(!handle);
    setenv("GPUSIM_DNN_CREATE_STATUS", "alloc-failed", 1);
    EXPECT(cudnnCreate(&handle), by_release(4004, 2));
    setenv("GPUSIM_DNN_HANDLE_MEMORY", "8M", 1);
    OK(cudnnCreate(&handle));
}

static void sizes(void)
{
    const size_t sample = sizeof(float[4][8][8]);
    for (enum pass pass = FORWARD; pass <= FILTER; pass++) {
        EXPECT(workspace_of(small(pass, 5), 0), 0);
        EXPECT(workspace_of(small(pass, 6), 1) - workspace_of(small(pass, 5), 1), 3 * sample);
    }
    EXPECT(workspace_of(small(FORWARD, 2), CUDNN_CONVOLUTION_FWD_ALGO_GEMM), sample * 9 * 2);
    setenv("GPUSIM_DNN_GROWTH", "stepped", 1);
    EXPECT(workspace_of(small(FORWARD, 5), 1), workspace_of(small(FORWARD, 8), 1));
    setenv("GPUSIM_DNN_BASE_WORKSPACE", "1K", 1);
    EXPECT(workspace_of(small(FORWARD, 5), 0), 1024);

    size_t bytes;
    struct legacy legacy = describe(small(FORWARD, 2));
    EXPECT(ask_workspace(&legacy, CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, &bytes), NOT_SUPPORTED);
    setenv("GPUSIM_DNN_LEAST_BATCH", "3", 1);
    EXPECT(ask_workspace(&legacy, 1, &bytes), NOT_SUPPORTED);
}

static void lists(void)
{
    cudnnConvolutionFwdAlgoPerf_t first;
    int count;
    struct legacy l =
        describe(same_size(FORWARD, CUDNN_DATA_FLOAT, false, (int[]){1, 128, 768, 1024}, 64, 7));
    OK(cudnnGetConvolutionForwardAlgorithm_v7(the_handle(), l.x, l.w, l.conv, l.y, 1, &count,
                                              &first));
    CHECK(count == 1 && first.memory >> 30 == 18);
    setenv("GPUSIM_DNN_ORDER", "leanest", 1);
    OK(cudnnGetConvolutionForwardAlgorithm_v7(the_handle(), l.x, l.w, l.conv, l.y, 1, &count,
                                              &first));
    EXPECT(first.memory, 0);
    unsetenv("GPUSIM_DNN_ORDER");

    cudnnConvolutionBwdFilterAlgoPerf_t all[9];
    l = describe(same_size(FILTER, CUDNN_DATA_HALF, false, (int[]){1, 128, 168, 64}, 128, 3));
    OK(cudnnGetConvolutionBackwardFilterAlgorithm_v7(the_handle(), l.x, l.y, l.conv, l.w, 9, &count,
                                                     all));
    CHECK(count == 7 && all[0].memory > 8000000000 && (int)all[6].status == NOT_SUPPORTED);
    for (int i = 0; i < count; i++)
        EXPECT(all[i].determinism, all[i].algo != 0 && all[i].algo != 3);

    OK(cudnnFindConvolutionBackwardFilterAlgorithm(the_handle(), l.x, l.y, l.conv, l.w, 9, &count,
                                                   all));
    CHECK(all[0].algo == 1 && all[4].algo == 2 && (int)all[4].status == by_release(4004, 2));
}

static void trials_spoil_the_output(void)
{
    struct job job = job_of(small(FORWARD, 2));
    struct legacy *l = &job.legacy;
    cudnnConvolutionFwdAlgoPerf_t all[8];
    int count;
    OK(cudnnFindConvolutionForwardAlgorithmEx(the_handle(), l->x, job.data[X], l->w, job.data[W],
                                              l->conv, l->y, job.data[Y], 8, &count, all, NULL, 0));
    CHECK(all[0].algo == 0 && all[0].status == 0 && (int)all[1].status == by_release(4003, 2));
    CHECK(isnan(float_at(job.data[Y], 0)));
}

static void choice_by_limit(void)
{
    __typeof__(cudnnGetConvolutionForwardAlgorithm) *pick =
        dlsym(RTLD_DEFAULT, "cudnnGetConvolutionForwardAlgorithm");
    EXPECT(pick != NULL, cudnnGetVersion() < 8000);
    struct job job = job_of(small(FORWARD, 2));
    struct legacy *l = &job.legacy;
    cudnnConvolutionFwdAlgo_t algo;
    for (size_t lack = 0; pick && lack <= 1; lack++) {
        OK(pick(the_handle(), l->x, l->w, l->conv, l->y, DNN_SPECIFY_WORKSPACE_LIMIT,
                job.bytes - lack, &algo));
        EXPECT(algo, !lack);
    }
}

static void workspace_rules(void)
{
    struct job job = job_of(small(FORWARD, 2));
    size_t given = job.bytes + 64;
    void *workspace = device_memory(given);
    EXPECT(convolve(&job.legacy, 1, job.data, workspace, job.bytes - 1), by_release(2006, 3));
    setenv("GPUSIM_DNN_SHORT_WORKSPACE", "not-supported", 1);
    EXPECT(convolve(&job.legacy, 1, job.data, workspace, job.bytes - 1), NOT_SUPPORTED);

    OK(cuMemsetD8((CUdeviceptr)workspace, 0, given));
    OK(convolve(&job.legacy, 1, job.data, workspace, given));
    CHECK(isnan(float_at(workspace, 0)) && isnan(float_at(workspace, given - 4)));

    setenv("GPUSIM_DNN_CALL_MEMORY", "1G", 1);
    EXPECT(convolve(&job.legacy, 1, job.data, workspace, given), by_release(4004, 2));
    setenv("GPUSIM_DNN_NEWEST_ARCH", "75", 1);
    EXPECT(convolve(&job.legacy, 1, job.data, workspace, given), by_release(5000, 8));
}

static void tensor_core_alignment(void)
{
    struct job job = job_of(same_size(FORWARD, CUDNN_DATA_HALF, true, (int[]){2, 8, 4, 4}, 8, 3));
    void *workspace = device_memory(job.bytes);
    job.data[X] = (char *)job.data[X] + 8;
    OK(convolve(&job.legacy, 1, job.data, workspace, job.bytes));
    OK(cudnnSetConvolutionMathType(job.legacy.conv, CUDNN_TENSOR_OP_MATH));
    EXPECT(convolve(&job.legacy, 1, job.data, workspace, job.bytes), by_release(2003, 3));
    job.data[X] = (char *)job.data[X] + 8;
    OK(convolve(&job.legacy, 1, job.data, workspace, job.bytes));
}

static void runs_on_its_stream(void)
{
    CUstream stream;
    struct job job = job_of(small(FORWARD, 2));
    OK(cuMemsetD8((CUdeviceptr)job.data[Y], 0xff, 4));
    OK(cuCtxSynchronize());
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cudnnSetStream(the_handle(), stream));
    OK(convolve(&job.legacy, 0, job.data, NULL, 0));
    CHECK(isnan(float_at(job.data[Y], 0)));
    OK(cuStreamSynchronize(stream));
    CHECK(float_at(job.data[Y], 0) == 0);
}

/* The cases from here on end in a violation. */

static void overstated_workspace(void)
{
    struct job job = job_of(small(FORWARD, 2));
    OK(convolve(&job.legacy, 1, job.data, device_memory(job.bytes - 16), job.bytes));
}

static void overlapping_workspace(void)
{
    struct job job = job_of(small(FORWARD, 2));
    OK(convolve(&job.legacy, 0, job.data, job.data[X], 16));
}

static void short_tensor(void)
{
    struct job job = job_of(small(FORWARD, 2));
    job.data[Y] = (char *)job.data[Y] + 20;
    OK(convolve(&job.legacy, 0, job.data, NULL, 0));
}

static void destroyed_descriptor(void)
{
    struct job job = job_of(small(FORWARD, 2));
    OK(cudnnDestroyTensorDescriptor(job.legacy.x));
    convolve(&job.legacy, 0, job.data, NULL, 0);
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {
        CASE(descriptors),
        CASE(errors),
        CASE(starved_handle),
        CASE(sizes),
        CASE(lists),
        CASE(trials_spoil_the_output),
        CASE(choice_by_limit),
        CASE(workspace_rules),
        CASE(tensor_core_alignment),
        CASE(runs_on_its_stream),
        CASE(overstated_workspace),
        CASE(overlapping_workspace),
        CASE(short_tensor),
        CASE(destroyed_descriptor),
    };
    return run_case(argc, argv, cases, COUNT(cases));
}
