#include "work.h"

#include <complex.h>
#include <cufft.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static float *random_floats(size_t count, uint64_t seed)
{
    float *values = client_host(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)client_random_unit(&seed);
    return values;
}

static void *on_device(allocator *allocate, const float *values, size_t count)
{
    void *data = allocate(count * sizeof *values);
    client_upload(data, values, count * sizeof *values);
    return data;
}

static double complex fourier_sum(const float *signal, int length, int frequency)
{
    double complex sum = 0, phase = 1, turn = cexp(-2 * M_PI * I * frequency / length);
    for (int t = 0; t < length; t++, phase *= turn)
        sum += signal[t] * phase;
    return sum;
}

void run_fft(allocator *allocate, int length, int batch)
{
    int bins = length / 2 + 1;
    size_t inputs = (size_t)length * batch, outputs = (size_t)bins * batch, work_bytes;
    float *signals = random_floats(inputs, 1);
    float complex *spectra = client_host(outputs, sizeof *spectra);
    void *in = on_device(allocate, signals, inputs), *out = allocate(outputs * sizeof *spectra);

    cufftHandle plan;
    MUST(cufftCreate, &plan);
    MUST(cufftSetAutoAllocation, plan, 0);
    MUST(cufftMakePlanMany, plan, 1, &length, &length, 1, length, &bins, 1, bins, CUFFT_R2C, batch,
         &work_bytes);
    if (work_bytes)
        MUST(cufftSetWorkArea, plan, allocate(work_bytes));
    MUST(cufftExecR2C, plan, in, out);
    client_download(spectra, out, outputs * sizeof *spectra);
    MUST(cufftDestroy, plan);

    for (size_t row = 0; row < (size_t)batch; row++) {
        int frequency = (int)(row * 37 % (size_t)bins);
        double complex wanted = fourier_sum(signals + row * length, length, frequency);
        EXPECT(cabs(spectra[row * bins + frequency] - wanted) < 1e-3);
    }
    printf("checked: a frequency of each of %d spectra matches the direct sum\n", batch);
    free(signals);
    free(spectra);
}

static double convolution_sum(const float *image, int side, const float *filter, int row,
                              int column)
{
    double sum = 0;
    for (int tap = 0; tap < 9; tap++) {
        int y = row + tap / 3 - 1, x = column + tap % 3 - 1;
        if (y >= 0 && y < side && x >= 0 && x < side)
            sum += (double)image[y * side + x] * filter[tap];
    }
    return sum;
}

static void convolve(allocator *allocate, cudnnHandle_t handle, int side, int batch, void *x,
                     void *w, void *y)
{
    cudnnTensorDescriptor_t images;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    MUST(cudnnCreateTensorDescriptor, &images);
    MUST(cudnnSetTensor4dDescriptor, images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, 1, side,
         side);
    MUST(cudnnCreateFilterDescriptor, &filter);
    MUST(cudnnSetFilter4dDescriptor, filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 3, 3);
    MUST(cudnnCreateConvolutionDescriptor, &convolution);
    MUST(cudnnSetConvolution2dDescriptor, convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
         CUDNN_DATA_FLOAT);

    const cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    size_t bytes;
    MUST(cudnnGetConvolutionForwardWorkspaceSize, handle, images, filter, convolution, images,
         algorithm, &bytes);
    MUST(cudnnConvolutionForward, handle, &(float){1}, images, x, filter, w, convolution, algorithm,
         bytes ? allocate(bytes) : NULL, bytes, &(float){0}, images, y);
    MUST(cudnnDestroyConvolutionDescriptor, convolution);
    MUST(cudnnDestroyFilterDescriptor, filter);
    MUST(cudnnDestroyTensorDescriptor, images);
}

void run_convolution(allocator *allocate, cudnnHandle_t handle, int side, int batch)
{
    size_t pixels = (size_t)side * side, count = pixels * batch;
    float *images = random_floats(count, 2), *filter = random_floats(9, 3);
    float *features = client_host(count, sizeof *features);
    void *y = allocate(count * sizeof *features);
    convolve(allocate, handle, side, batch, on_device(allocate, images, count),
             on_device(allocate, filter, 9), y);
    client_download(features, y, count * sizeof *features);

    for (size_t i = 0; i < count; i++) {
        int pixel = (int)(i % pixels);
        double wanted =
            convolution_sum(images + i - pixel, side, filter, pixel / side, pixel % side);
        EXPECT(fabs(features[i] - wanted) < 1e-5);
    }
    printf("checked: all %zu outputs match the direct sum\n", count);
    free(images);
    free(filter);
    free(features);
}
