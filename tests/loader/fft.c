#include "loader.h"

#include <cufft.h>

int fft_version(void)
{
    int version = 0;
    cufftGetVersion(&version);
    return version;
}

/* The plan is kept, so that the majors hold plans with the same number at once. */
long fft_work_area(void)
{
    cufftHandle plan;
    size_t bytes;
    if (cufftPlan1d(&plan, 1024, CUFFT_C2C, 8192) || cufftGetSize(plan, &bytes))
        return -1;
    return (long)bytes;
}
