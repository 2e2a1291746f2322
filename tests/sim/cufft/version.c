#include "version.h"

#include "client/switches.h"

#include <cufft.h>

int fft_version(void)
{
    return (int)client_switch_number("GPUSIM_FFT_VERSION", (size_t)fft_release_version);
}

cufftResult cufftGetVersion(int *version)
{
    if (version)
        *version = fft_version();
    return CUFFT_SUCCESS;
}

cufftResult cufftGetProperty(libraryPropertyType type, int *value)
{
    int version = fft_version();
    const int parts[] = {version / 1000, version / 100 % 10, version % 100};
    if (!value)
        return CUFFT_INVALID_VALUE;
    if ((unsigned)type > PATCH_LEVEL)
        return CUFFT_INVALID_TYPE;
    *value = parts[type];
    return CUFFT_SUCCESS;
}
