/* JAX will not start without the version of CUPTI. This is CUDA 12.9's. */
#include <stdint.h>

enum {
    CUPTI_SUCCESS = 0,
    CUPTI_ERROR_INVALID_PARAMETER = 1
};

int cuptiGetVersion(uint32_t *version);

int cuptiGetVersion(uint32_t *version)
{
    if (!version)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *version = 28;
    return CUPTI_SUCCESS;
}
