/*
 * Modules and kernels. No code is read, so a kernel computes nothing unless known_kernels.c has it:
 * a launch is traced, takes its place in its stream, and the first one of each function needs
 * memory for the code. A module's variable takes its memory when it is first asked for.
 */
#include "driver.h"

#define MAX_BLOCK_THREADS 1024

struct CUfunc_st {
    CUmodule module;
    bool is_loaded;
    CUfunction next;
    char name[];
};

struct CUmod_st {
    CUcontext context;
    CUfunction functions;
    struct variable *variables;
    CUmodule prev, next;
};

static void variables_delete(struct variable *variables)
{
    struct variable *variable, *next;
    LL_FOREACH_SAFE(variables, variable, next) {
        struct region *region =
            variable->address ? region_at(variable->address, REGION_LINEAR) : NULL;
        if (region)
            linear_free(region);
        free(variable->initial);
        free(variable);
    }
}

static void module_delete(CUmodule module)
{
    variables_delete(module->variables);
    CUfunction function, next;
    LL_FOREACH_SAFE(module->functions, function, next) {
        if (function->is_loaded)
            capacity_give_back(module->context->device, sim_settings()->kernel_memory);
        handle_delete(function);
    }
    capacity_give_back(module->context->device, sim_settings()->module_memory);
    DL_DELETE(module->context->modules, module);
    handle_delete(module);
}

void modules_end(CUcontext context)
{
    while (context->modules)
        module_delete(context->modules);
    capacity_give_back(context->device, context->code_bytes);
    context->code_bytes = 0;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(module && image);
    TRY(capture_refuse_unsafe());
    REQUIRE(capacity_take(context->device, sim_settings()->module_memory),
            CUDA_ERROR_OUT_OF_MEMORY);
    CUmodule loaded = handle_new(HANDLE_MODULE, sizeof *loaded);
    loaded->context = context;
    loaded->variables = variables_in_cubin(image);
    DL_APPEND(context->modules, loaded);
    *module = loaded;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int count,
                            CUjit_option *options, void **values)
{
    REQUIRE_VALUE(count == 0 || (options && values));
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER();
    REQUIRE_HANDLE(module, HANDLE_MODULE);
    TRY(free_synchronize(module->context));
    module_delete(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    REQUIRE_VALUE(function && name);
    REQUIRE_HANDLE(module, HANDLE_MODULE);
    CUfunction found = module->functions;
    while (found && strcmp(found->name, name) != 0)
        found = found->next;
    if (!found) {
        found = handle_new(HANDLE_FUNCTION, sizeof *found + strlen(name) + 1);
        found->module = module;
        memcpy(found->name, name, strlen(name) + 1);
        LL_PREPEND(module->functions, found);
    }
    *function = found;
    return CUDA_SUCCESS;
}

static CUresult place_variable(struct variable *variable, CUmodule module)
{
    REQUIRE(context_current() == module->context, CUDA_ERROR_INVALID_CONTEXT);
    TRY(linear_allocate(&variable->address, variable->bytes, false));
    if (sim_settings()->computes)
        memcpy(region_resolve(variable->address, variable->bytes, NULL), variable->initial,
               variable->bytes);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name)
{
    ENTER();
    REQUIRE_VALUE(name && (address || bytes));
    REQUIRE_HANDLE(module, HANDLE_MODULE);
    struct variable *found = module->variables;
    while (found && strcmp(found->name, name) != 0)
        found = found->next;
    REQUIRE(found, CUDA_ERROR_NOT_FOUND);
    if (!found->address)
        TRY(place_variable(found, module));
    if (address)
        *address = found->address;
    if (bytes)
        *bytes = found->bytes;
    return CUDA_SUCCESS;
}

/* A kernel has no code, so it needs no registers or memory, and suits the card that it is on. */
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER();
    REQUIRE_VALUE(value);
    REQUIRE_HANDLE(function, HANDLE_FUNCTION);
    const struct settings *settings = sim_settings();
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        *value = MAX_BLOCK_THREADS;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        *value = 0;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        *value = 10 * settings->capability_major + settings->capability_minor;
        return CUDA_SUCCESS;
    default:
        sim_trace("unsupported cuFuncGetAttribute %d", attribute);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

static int run_starved_kernel(void *work)
{
    (void)work;
    return CUDA_ERROR_LAUNCH_FAILED;
}

CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                        unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                        unsigned int block_z, unsigned int shared_bytes, CUstream stream,
                        void **arguments, void **extra)
{
    (void)shared_bytes;
    ENTER_STREAM(stream);
    REQUIRE_HANDLE(function, HANDLE_FUNCTION);
    REQUIRE(function->module->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    size_t threads = saturating_product((size_t)block_x * block_y, block_z);
    REQUIRE_VALUE(grid_x && grid_y && grid_z && threads > 0 && threads <= MAX_BLOCK_THREADS);
    REQUIRE_VALUE(!arguments || !extra);

    const struct settings *settings = sim_settings();
    if (!function->is_loaded)
        function->is_loaded = capacity_take(stream->context->device, settings->kernel_memory);
    REQUIRE(function->is_loaded || settings->kernel_status == CUDA_ERROR_LAUNCH_FAILED,
            CUDA_ERROR_OUT_OF_MEMORY);
    struct work *known = function->is_loaded ? known_kernel(function->name, arguments) : NULL;
    const char *verb = known ? "compute" : "launch";
    int (*run)(void *) = function->is_loaded ? NULL : run_starved_kernel;
    TRY(stream_submit(stream, known ? known : work_new(run, NULL, NULL)));
    sim_trace("%s %s", verb, function->name);
    return CUDA_SUCCESS;
}
