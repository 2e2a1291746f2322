/* The next thing to type. A log's text never goes into a command, which may be pasted. */
#include "diagnosis.h"

#include <inttypes.h>
#include <string.h>

#define RUN "gpushim run "
#define JOB " -- COMMAND"
#define NEARLY_FULL_PERCENT 85

/* A size as a setting takes it, rounded up. */
static struct gs_short_text setting_size(uint64_t bytes)
{
    struct gs_short_text size = {""};
    bool is_large = bytes > 8 * GS_GIB || (bytes && bytes % GS_GIB == 0);
    gs_text_add(&(struct gs_text){.data = size.text, .capacity = sizeof size.text}, "%" PRIu64 "%c",
                gs_sub_saturating(bytes, 1) / (is_large ? GS_GIB : GS_MIB) + 1,
                is_large ? 'G' : 'M');
    return size;
}

static bool status_has(const struct diagnosis *diagnosis, const char *part)
{
    return strstr(diagnosis->failure->own.status_name, part) ||
           strstr(diagnosis->failure->driver.status_name, part);
}

static void advise_spilling(struct diagnosis *diagnosis)
{
    const struct record *failure = diagnosis->failure;
    uint64_t bytes =
        gs_max(gs_mul_saturating(failure->driver.bytes, 2), gs_budget(&failure->memory) / 2);
    if (failure->driver.bytes && failure->memory.total && bytes < 1024 * GS_GIB)
        say(&diagnosis->advice, "Or finish slowly, in host memory: " RUN "--spill %s" JOB,
            setting_size(gs_round_up(bytes, GS_GIB)).text);
}

static void advise_reserve(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    const struct card *card = inventory_card(&diagnosis->process->inventory, memory->device);
    uint64_t budget = gs_min(memory->total || !card ? memory->total : card->total, memory->limit);
    uint64_t wanted = gs_max(gs_mul_saturating(memory->reserve, 2), gs_min(budget / 4, 2 * GS_GIB));
    if (diagnosis->process->only_observes)
        say(&diagnosis->advice, "mode=observe kept gpushim from holding memory back for the "
                                "libraries. Let it: " RUN "--mode on" JOB);
    else
        say(&diagnosis->advice,
            "If the framework takes a pool at its start, leave more outside it: " RUN
            "--reserve %s" JOB,
            setting_size(gs_min(wanted, budget / 2)).text);
}

static void advise_on_limit(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    uint64_t needed = gs_add_saturating(gs_group_used(memory), diagnosis->failure->driver.bytes);
    if (needed <= memory->total)
        say(&diagnosis->advice,
            "Use a smaller batch, or raise the limit to at least what this "
            "request needed: " RUN "--limit %s" JOB,
            setting_size(needed).text);
    else
        say(&diagnosis->advice, "Use a smaller batch or model; a higher limit alone will not do.");
    if (memory->others)
        say(&diagnosis->advice, "Or wait for the group to free memory: " RUN "--wait 30m" JOB);
    advise_spilling(diagnosis);
}

static void advise_on_full_card(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Use a smaller batch or model, or a larger card.");
    advise_spilling(diagnosis);
    if (!diagnosis->failure->driver.bytes)
        advise_reserve(diagnosis);
}

static void advise_on_neighbours(struct diagnosis *diagnosis)
{
    const struct record *failure = diagnosis->failure;
    uint64_t needed = gs_add_saturating(failure->memory.used, failure->driver.bytes);
    say(&diagnosis->advice, "See who holds it: nvidia-smi");
    say(&diagnosis->advice, "Wait for the memory: " RUN "--wait 30m%s%s" JOB,
        needed ? " --need " : "", needed ? setting_size(needed).text : "");
    say(&diagnosis->advice, "Or queue for a card of your own: " RUN "--gpus 1 --wait 2h" JOB);
}

static void advise_on_starvation(struct diagnosis *diagnosis)
{
    advise_reserve(diagnosis);
    if (diagnosis->failure->driver.refused_by == GS_REFUSED_BY_LIMIT)
        advise_on_limit(diagnosis);
    else
        say(&diagnosis->advice, "If the job's own data fills the card, use a smaller batch.");
}

static void advise_on_poison(struct diagnosis *diagnosis)
{
    if (status_has(diagnosis, "_UNCORRECTABLE")) {
        say(&diagnosis->advice,
            "The card reported a hardware fault. Check it: nvidia-smi -q -d ECC");
        return;
    }
    if (percent_held(diagnosis) >= NEARLY_FULL_PERCENT && status_has(diagnosis, "LAUNCH_FAILED")) {
        say(&diagnosis->advice, "The card was nearly full, which may have made the launch fail.");
        advise_reserve(diagnosis);
    }
    say(&diagnosis->advice, "The fault is in earlier work than the call that reported it. Find "
                            "that: CUDA_LAUNCH_BLOCKING=1 COMMAND, or compute-sanitizer COMMAND");
}

static void advise_on_mismatch(struct diagnosis *diagnosis)
{
    const struct library *library = unfit_for_card(diagnosis->process, diagnosis->failure);
    const struct card *card =
        inventory_card(&diagnosis->process->inventory, diagnosis->failure->memory.device);
    struct gs_text cure = GS_TEXT(256);
    if (library && card) {
        struct gs_release release = library_release(library);
        gs_describe_cure(&cure, &release, card->capability);
    } else {
        gs_text_add(&cure, "Install or compile a build that has code for this card");
    }
    say(&diagnosis->advice, "%s. Then check it: gpushim doctor" JOB, cure.data);
}

const char *advice_for_driver_status(const char *name)
{
    if (strstr(name, "STUB_LIBRARY"))
        return "That libcuda is the toolkit's stub. Take its folder, stubs, out of "
               "LD_LIBRARY_PATH.";
    if (strstr(name, "NO_DEVICE"))
        return "No card is visible. Check CUDA_VISIBLE_DEVICES, and that the job was given a GPU.";
    if (strstr(name, "DRIVER_MISMATCH"))
        return "libcuda and the kernel's module differ, as after an update. Reboot the machine.";
    return "Install NVIDIA's driver, or pass it into the container: docker run --gpus all";
}

static void advise_on_no_driver(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "%s", advice_for_driver_status(diagnosis->failure->driver.status_name));
    say(&diagnosis->advice, "Then check it: gpushim doctor");
}

static void advise_on_argument(struct diagnosis *diagnosis)
{
    if (strcmp(diagnosis->failure->own.call, "cuInit") == 0)
        say(&diagnosis->advice,
            "gpushim refuses cuInit for a bad setting, or a group that it cannot join. The job's "
            "stderr says which. Check the settings: gpushim config");
    else
        say(&diagnosis->advice,
            "Check that call's sizes, types and handles. To rule gpushim out: " RUN
            "--mode observe" JOB);
}

static void advise_on_unknown(struct diagnosis *diagnosis)
{
    if (status_has(diagnosis, "CUDA_ERROR_NOT_INITIALIZED"))
        say(&diagnosis->advice, "A child that was forked after CUDA had started gets this status. "
                                "If this is one, start workers with spawn.");
    if (percent_held(diagnosis) >= NEARLY_FULL_PERCENT) {
        say(&diagnosis->advice, "The card was nearly full, though no allocation was seen to fail.");
        advise_reserve(diagnosis);
    }
    say(&diagnosis->advice, "Check the installation: gpushim doctor" JOB);
    say(&diagnosis->advice, "Record the calls that lead up to it: " RUN "--trace on" JOB);
}

void advise_without_log(struct sentences *advice)
{
    say(advice, "A job leaves no log if no CUDA call fails. If it ran out of memory inside its "
                "framework's own pool, give the pool all of the card: " RUN "--reserve 0" JOB);
    say(advice, "To see whether gpushim reached the job at all: gpushim doctor" JOB);
}

void give_advice(struct diagnosis *diagnosis)
{
    struct sentences *advice = &diagnosis->advice;
    switch (diagnosis->cause) {
    case CAUSE_none:
        return say(advice, "Nothing, if the job finished. If it ran out of memory inside its "
                           "framework's own pool, try: " RUN "--reserve 0" JOB);
    case CAUSE_limit_reached:
        return advise_on_limit(diagnosis);
    case CAUSE_device_full:
        return advise_on_full_card(diagnosis);
    case CAUSE_other_process:
        return advise_on_neighbours(diagnosis);
    case CAUSE_library_starved:
        return advise_on_starvation(diagnosis);
    case CAUSE_host_memory:
        return say(advice, "Pin less, with fewer loader workers or pin_memory=False. See what the "
                           "host or container has left: free -h");
    case CAUSE_device_busy:
        say(advice, "Wait for it: " RUN "--wait 30m" JOB);
        return say(advice, "Or queue for whichever card is free: " RUN "--gpus 1 --wait 2h" JOB);
    case CAUSE_context_poisoned:
        return advise_on_poison(diagnosis);
    case CAUSE_arch_mismatch:
        return advise_on_mismatch(diagnosis);
    case CAUSE_driver_missing:
        return advise_on_no_driver(diagnosis);
    case CAUSE_driver_too_old:
        return say(advice, "Update the driver, or install a build for the CUDA version that it "
                           "supports. Then check it: gpushim doctor" JOB);
    case CAUSE_bad_argument:
        return advise_on_argument(diagnosis);
    case CAUSE_unknown:
        return advise_on_unknown(diagnosis);
    }
}
