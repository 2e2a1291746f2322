#include "handle.h"

#include "common/report.h"
#include "common/settings.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static struct {
    __typeof__(cuInit) *init;
    __typeof__(cuCtxGetCurrent) *get_current;
    __typeof__(cuCtxSetCurrent) *set_current;
    __typeof__(cuDevicePrimaryCtxRetain) *retain;
    __typeof__(cuMemAlloc) *allocate;
    __typeof__(cuMemFree) *free;
} driver;

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return;
    driver.init = dlsym(library, "cuInit");
    driver.get_current = dlsym(library, "cuCtxGetCurrent");
    driver.set_current = dlsym(library, "cuCtxSetCurrent");
    driver.retain = dlsym(library, "cuDevicePrimaryCtxRetain");
    driver.allocate = dlsym(library, "cuMemAlloc_v2");
    driver.free = dlsym(library, "cuMemFree_v2");
}

static CUresult ensure_context(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    CUcontext context = NULL;
    CUresult status = driver.init ? driver.init(0) : CUDA_ERROR_NOT_INITIALIZED;
    if (status == CUDA_SUCCESS)
        status = driver.get_current(&context);
    if (status != CUDA_SUCCESS || context)
        return status;
    status = driver.retain(&context, 0);
    return status == CUDA_SUCCESS ? driver.set_current(context) : status;
}

CUresult handle_create(void **handle)
{
    CUdeviceptr memory = 0;
    CUresult status = ensure_context();
    if (status == CUDA_SUCCESS && sim_settings()->handle_memory > 0)
        status = driver.allocate(&memory, sim_settings()->handle_memory);
    if (status != CUDA_SUCCESS)
        return status;
    struct cublasContext *created = sim_calloc(1, sizeof *created);
    created->memory = memory;
    *handle = created;
    return CUDA_SUCCESS;
}

void handle_destroy(void *handle)
{
    driver.free(((struct cublasContext *)handle)->memory);
    free(handle);
}
