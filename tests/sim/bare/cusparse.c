/* JAX will not start without the version of cuSPARSE. This is CUDA 12.9's. */
#include <library_types.h>

enum {
    CUSPARSE_STATUS_SUCCESS = 0,
    CUSPARSE_STATUS_INVALID_VALUE = 3
};

int cusparseGetProperty(libraryPropertyType type, int *value);

int cusparseGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {12, 5, 10};
    if (!value || (unsigned)type > PATCH_LEVEL)
        return CUSPARSE_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUSPARSE_STATUS_SUCCESS;
}
