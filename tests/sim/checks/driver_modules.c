/* A module's variables, a kernel's attributes, and the one kernel that computes. */
#include "common/check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

int words_with_values[3] = {7, 8, 9};
int word_without_a_value;

/* A cubin is an ELF file, and so is this program. */
static CUmodule load_this_program(void)
{
    struct stat status;
    int file = open("/proc/self/exe", O_RDONLY);
    OK(fstat(file, &status));
    void *image = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    CUmodule module;
    OK(cuModuleLoadData(&module, image));
    OK(munmap(image, status.st_size));
    return module;
}

static CUfunction function_named(const char *name)
{
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadFatBinary(&module, ""));
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

CASE(a_variable_has_its_size_and_value_until_its_module_goes)
{
    start();
    CUmodule module = load_this_program();
    CUdeviceptr address, again;
    size_t bytes;
    EQUAL(cuModuleGetGlobal(&address, &bytes, module, "no_such_word"), CUDA_ERROR_NOT_FOUND);
    EQUAL(taken_mib(), 0);

    OK(cuModuleGetGlobal(&address, &bytes, module, "words_with_values"));
    EQUAL(bytes, sizeof words_with_values);
    EQUAL(read_word(address + 2 * sizeof(int)), 9);
    EQUAL(cuMemsetD8(address, 0, bytes + 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuModuleGetGlobal(&again, NULL, module, "words_with_values"));
    EQUAL(again, address);
    OK(cuModuleGetGlobal(&address, NULL, module, "word_without_a_value"));
    EQUAL(read_word(address), 0);

    EQUAL(taken_mib(), 2);
    OK(cuModuleUnload(module));
    EQUAL(taken_mib(), 0);
}

CASE(a_kernel_suits_its_card)
{
    set("GPUSIM_CAPABILITY", "7.5");
    start();
    int value;
    OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function_named("scale")));
    EQUAL(value, 75);
    EQUAL(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, NULL), CUDA_ERROR_INVALID_HANDLE);
}

CASE(the_axes_of_a_filter_are_reversed_within_bounds)
{
    start();
    CUfunction reverse = function_named("_ZN10tensorflow7functor22ShuffleInTensor3Simple"
                                        "IfLi2ELi1ELi0ELb0EEEviPKT_NS0_9DimensionILi3EEEPS2_");
    const float before[2][1][3] = {{{1, 2, 3}}, {{4, 5, 6}}}, right[] = {1, 4, 2, 5, 3, 6};
    float after[6];
    int count = 6, sizes[] = {2, 1, 3};
    CUdeviceptr from = allocate(sizeof before), to = allocate(sizeof after);
    void *arguments[] = {&count, &from, sizes, &to};
    OK(cuMemcpyHtoD(from, before, sizeof before));
    OK(cuLaunchKernel(reverse, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    OK(cuMemcpyDtoH(after, to, sizeof after));
    for (int i = 0; i < count; i++)
        EQUAL(after[i], right[i]);

    sizes[1] = 2;
    OK(cuLaunchKernel(reverse, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}
