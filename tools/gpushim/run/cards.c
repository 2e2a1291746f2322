#include "cards.h"

#include "base/proc.h"
#include "vendor/driver.h"
#include "vendor/nvml.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_DRIVER 34
#define LESS_THAN_A_CONTEXT (8 * GS_MIB)

static void probe(struct card *card, int device)
{
    uint64_t free = UNKNOWN_FREE;
    int status = gs_probe_device(device, &free);
    card->is_in_use = status != CUDA_SUCCESS;
    if (card->free == UNKNOWN_FREE)
        card->free = status == CUDA_ERROR_OUT_OF_MEMORY ? 0 : free;
}

static bool ask_nvml(struct card *card)
{
    struct gs_card_survey seen;
    if (!gs_nvml_survey(&card->uuid, &seen) || !seen.has_processes)
        return false;
    card->free = seen.free;
    card->is_in_use = seen.process_count > 0;
    card->user = seen.process_count ? seen.processes[0].pid : 0;
    for (unsigned i = 0; i < seen.process_count; i++)
        if (gs_is_ancestor(seen.processes[i].pid)) {
            card->has_ancestor = true;
            card->held_by_ancestors += seen.processes[i].bytes;
        }
    return true;
}

/* NVML may leave out another container's process, and lists an MPS server that would let us in. */
static void survey(struct card *card, int device, bool has_nvml, bool may_probe)
{
    int mode = gs_device_compute_mode(device);
    *card = (struct card){gs_device_uuid(device), gs_device_total(device), UNKNOWN_FREE,
                          mode == CU_COMPUTEMODE_PROHIBITED,
                          .is_exclusive = mode != CU_COMPUTEMODE_DEFAULT};
    bool is_known = has_nvml && ask_nvml(card);
    if (card->is_exclusive)
        is_known &=
            !card->is_in_use && gs_sub_saturating(card->total, card->free) <= LESS_THAN_A_CONTEXT;
    if (!is_known && may_probe && !card->is_prohibited)
        probe(card, device);
}

static void survey_all(struct cards *cards, uint64_t to_probe)
{
    cards->status =
        dlopen(gs_driver()->soname, RTLD_LAZY) ? gs_real_cuInit(gs_driver(), 0) : NO_DRIVER;
    cards->count = cards->status == CUDA_SUCCESS ? gs_device_count() : 0;
    bool has_nvml = cards->count && gs_nvml_open();
    for (int device = 0; device < cards->count; device++)
        survey(&cards->of_ordinal[device], device, has_nvml, to_probe >> device & 1);
}

bool survey_cards(struct cards *cards, uint64_t to_probe)
{
    struct answer {
        struct cards cards;
        bool is_whole;
    } *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    pid_t child = fork();
    if (child == 0) {
        survey_all(&shared->cards, to_probe);
        shared->is_whole = true;
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    *cards = shared->cards;
    bool is_whole = shared->is_whole;
    munmap(shared, sizeof *shared);
    return is_whole;
}
