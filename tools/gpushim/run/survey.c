#include "survey.h"

#include "../launch.h"
#include "base/captures.h"
#include "base/proc.h"
#include "group/promises.h"
#include "vendor/nvml.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LESS_THAN_A_CONTEXT (8 * GS_MIB)

static bool ask_nvml(struct candidate *gpu)
{
    struct gs_card_survey seen;
    if (!gs_nvml_survey(&gpu->uuid, &seen) || !seen.has_processes)
        return false;
    gpu->free = seen.free;
    gpu->is_in_use = seen.process_count > 0;
    gpu->user = seen.process_count ? seen.processes[0].pid : 0;
    for (unsigned i = 0; i < seen.process_count; i++)
        if (gs_is_ancestor(seen.processes[i].pid)) {
            gpu->has_ancestor = true;
            gpu->held_by_ancestors += seen.processes[i].bytes;
        }
    return true;
}

/*
 * Without NVML only a context shows what is free. For an exclusive card a context is also the only
 * sure test: NVML may leave out another container's process, and lists an MPS server that would
 * let us in. So NVML is believed there only if it shows a card that is quite empty.
 */
static struct candidate examine(int device, bool has_nvml, bool may_probe)
{
    struct candidate gpu = {gs_card_of(device), gs_device_uuid(device), .free = UNKNOWN_FREE};
    bool is_known = has_nvml && ask_nvml(&gpu);
    if (gpu.card.is_exclusive)
        is_known &=
            !gpu.is_in_use && gs_sub_saturating(gpu.card.total, gpu.free) <= LESS_THAN_A_CONTEXT;
    if (is_known || !may_probe || gpu.card.is_prohibited)
        return gpu;
    uint64_t free = UNKNOWN_FREE;
    int status = gs_probe_device(device, &free);
    gpu.is_in_use = status != CUDA_SUCCESS;
    if (gpu.free == UNKNOWN_FREE)
        gpu.free = status == CUDA_ERROR_OUT_OF_MEMORY ? 0 : free;
    return gpu;
}

static void note_promise(const struct gs_promise *promise, void *pid)
{
    *(long *)pid = promise->pid;
}

static struct candidate examine_beside_promises(int device, bool has_nvml, bool may_probe)
{
    long promised_to = 0;
    uint64_t bytes = gs_promises_read(&(struct gs_promises_query){
                                          gs_device_uuid(device), .before = UINT64_MAX,
                                          .visit = note_promise, .context = &promised_to})
                         .to_others;
    struct candidate gpu = examine(device, has_nvml, may_probe);
    if (gpu.free != UNKNOWN_FREE)
        gpu.free = gs_sub_saturating(gpu.free, bytes);
    gpu.is_in_use |= bytes > 0;
    gpu.user = gpu.user ? gpu.user : promised_to;
    return gpu;
}

struct survey *survey_new(void)
{
    struct survey *survey =
        mmap(NULL, sizeof *survey, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (survey == MAP_FAILED)
        DIE(EXIT_RUN_FAILED, "--gpus: cannot ask the driver for its devices: %m");
    return survey;
}

/*
 * Asks in a child, so that this process never starts CUDA and can exec the job. This does not use
 * fork_child, which would change the handling of SIGCHLD that the job inherits.
 */
void take_survey(struct survey *survey, uint64_t to_probe)
{
    survey->is_whole = false;
    pid_t child = fork();
    if (child == 0) {
        dlopen(GS_DRIVER->soname, RTLD_LAZY);
        survey->status = gs_real_cuInit(GS_DRIVER, 0);
        survey->count = survey->status == CUDA_SUCCESS ? gs_device_count() : 0;
        bool has_nvml = survey->count && gs_nvml_open();
        for (int device = 0; device < survey->count; device++)
            survey->candidates[device] =
                examine_beside_promises(device, has_nvml, to_probe & GS_DEVICE_BIT(device));
        survey->is_whole = true;
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (!survey->is_whole)
        DIE(EXIT_RUN_FAILED, "--gpus: the process that asks the driver for its devices has failed");
    if (survey->status != CUDA_SUCCESS)
        DIE(EXIT_RUN_FAILED, "--gpus: no GPU can be used here: %s (%d)",
            gs_api_status_name(&gs_driver_api, survey->status), survey->status);
}
