/* Each call that the library forwards to CUDA, or makes itself, goes through a thunk. */
#include "../faults.h"
#include "../thunks.h"
#include "base/text.h"
#include "vendor/library.h"

#include <fnmatch.h>
#include <string.h>

static const struct api_faults {
    const char *name;
    enum fault_kind kind;
    int no_memory, other;
} apis[] = {
    {"driver", FAULT_DRIVER, 2, 999},
    {"nvml", FAULT_DRIVER, 20, 999},
    {"cufft", FAULT_CUFFT, 2, 5},
    {"cudnn", FAULT_CUDNN, 4003, 4000},
};

static const char ACQUIRING[] = "@(*Create*|cuMemAlloc*|cuMemHostAlloc|cufftPlan*|*Instantiate*|"
                                "cuMemRetain*|cuMemMap|nvmlInit*)";

/* These return no status, but for the last, without which the simulator frees nothing. */
static const char SPARED[] = "@(cudnnGet@(Version|CudartVersion|LastErrorString)|cuCtxGetId)";

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

long thunk_called(const struct thunk_call *call)
{
    const struct api_faults *api = &apis[call->target->api];
    const char *name = call->target->name;
    static __thread int releasing; /* what CUDA calls inside a free or a destroy is part of it */
    struct faults *faults = faults_state();
    bool releases = call->target->releases;
    if (faults_strike(api->kind, name, releases || releasing))
        return faults->manner == FAULT_ONCE_OTHERWISE ? api->other : api->no_memory;
    releasing += releases;
    int status = (int)thunk_forward(call);
    releasing -= releases;
    if (status == 0)
        faults->held += call->target->acquires - releases;
    else
        faults->bad_releases += releases;
    return status;
}

static void *stand_in(const struct gs_library *library, int function, void *address)
{
    const char *name = gs_api_function_name(library->api, function);
    for (size_t i = 0; address && i < GS_COUNT(apis); i++)
        if (strcmp(apis[i].name, library->api->name) == 0 && !matches(SPARED, name))
            return thunk_for((struct thunk_target){name, address, faults_is_release(name),
                                                   matches(ACQUIRING, name), (int)i});
    return address;
}

__typeof__(gs_library_adopt) __real_gs_library_adopt, __wrap_gs_library_adopt;
void __wrap_gs_library_adopt(struct gs_library *library, int function, void *address)
{
    __real_gs_library_adopt(library, function, stand_in(library, function, address));
}

__typeof__(gs_library_bind) __real_gs_library_bind, __wrap_gs_library_bind;
void *__wrap_gs_library_bind(struct gs_library *library, int function, bool linked)
{
    void *address = stand_in(library, function, __real_gs_library_bind(library, function, linked));
    if (library->slots[function])
        library->slots[function] = address;
    return address;
}
