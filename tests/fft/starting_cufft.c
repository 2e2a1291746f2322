/* A cuFFT that loads its code at its first size call, where no hook sees it. */
#include "gpusim.h"

int cufftEstimate1d(int length, int type, int batch, size_t *size);
int cufftEstimate1d(int length, int type, int batch, size_t *size)
{
    (void)type;
    *size = (size_t)length * (size_t)batch;
    return gpusim_load_code(24 << 20) ? 5 : 0;
}
