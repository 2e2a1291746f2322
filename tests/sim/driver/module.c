/*
 * Modules and kernels. No image is read and no kernel computes: a launch is traced, takes its place
 * in its stream, and the first one of each function needs memory for the code.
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
    CUmodule prev, next;
};

static void module_delete(CUmodule module)
{
    CUfunction function, next;
    LL_FOREACH_SAFE(module->functions, function, next) {
        if (function->is_loaded)
            capacity_give_back(module->context->device, sim_settings()->kernel_memory);
        handle_delete(function);
    }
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
    CUmodule loaded = handle_new(HANDLE_MODULE, sizeof *loaded);
    loaded->context = context;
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
    TRY(stream_submit(stream,
                      work_new(function->is_loaded ? NULL : run_starved_kernel, NULL, NULL)));
    sim_trace("launch %s", function->name);
    return CUDA_SUCCESS;
}
