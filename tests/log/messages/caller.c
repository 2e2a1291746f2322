/* Usage: caller FUNCTION [host|device|odd-size]. Calls it, and prints its status. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef int any_function(void *, size_t, void *, size_t, size_t, size_t);

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1][0] == 'n' ? "libnvidia-ml.so.1" : "libcuda.so.1", RTLD_NOW);
    any_function *function = (any_function *)dlsym(library, argv[1]);
    if (argc < 3)
        return printf("%d\n", function(NULL, 0, NULL, 0, 0, 0)) < 0;

    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type =
        strcmp(argv[2], "host") == 0 ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_DEVICE;
    size_t bytes = (2 << 20) + (strcmp(argv[2], "odd-size") == 0);
    return printf("%d\n", function(&handle, bytes, &properties, 0, 0, 0)) < 0;
}
