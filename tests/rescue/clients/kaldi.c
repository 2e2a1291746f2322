/*
 * Usage: kaldi any|first COMMAND
 * Gets a GPU through the runtime as Kaldi does, or tries only device 0, and keeps it while the
 * command runs. The command finds the device in $DEVICE.
 */
#include "client.h"

#include <cuda_runtime_api.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int try_device(int device)
{
    int status = (int)CUDA(cudaSetDevice)(device);
    return status ? status : (int)CUDA(cudaFree)(NULL);
}

static int try_any(void)
{
    int count, status = (int)CUDA(cudaFree)(NULL);
    MUST(cudaGetDeviceCount, &count);
    for (int device = 0; status && device < count; device++)
        status = try_device(device);
    return status;
}

int main(int argc, char **argv)
{
    EXPECT_EQUAL(argc, 3);
    int device, status = strcmp(argv[1], "any") == 0 ? try_any() : try_device(0);
    if (status)
        errx(1, "failed to create a CUDA context: status %d", status);
    char number[16];
    MUST(cudaGetDevice, &device);
    snprintf(number, sizeof number, "%d", device);
    setenv("DEVICE", number, true);
    return system(argv[2]) != 0;
}
