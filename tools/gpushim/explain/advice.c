/*
 * The next thing to type. CAUSES in diagnosis.h names the function for each cause.
 *
 * A suggestion is made only where it applies to this job: its framework, its allocator, the
 * settings that it ran with, and this host's memory. What the job would need to finish is not
 * known, only what it was refused, so a size is never the least that would have got it past that
 * request.
 *
 * Advice may be pasted into a shell, so text from the log never goes into it. What follows its last
 * colon is the command, which the HTML report sets as code.
 */
#include "base/proc.h"
#include "diagnosis.h"
#include "settings/sources.h"

#include <inttypes.h>
#include <string.h>

#define RUN "gpushim run "
#define JOB " -- COMMAND"

/* A size as a setting takes it, rounded down. */
static struct gs_short_text setting_size(uint64_t bytes)
{
    struct gs_short_text size = {""};
    bool is_large = bytes > 16 * GS_GIB || (bytes && bytes % GS_GIB == 0);
    gs_text_add(&TEXT_OVER(size.text), "%" PRIu64 "%c", bytes / (is_large ? GS_GIB : GS_MIB),
                is_large ? 'G' : 'M');
    return size;
}
#define SETTING(bytes) setting_size(bytes).text

static void suggest(struct diagnosis *diagnosis, const char *why, struct suggestion suggestion)
{
    if (diagnosis->suggestion_count == GS_COUNT(diagnosis->suggestions))
        return;
    diagnosis->suggestions[diagnosis->suggestion_count++] = suggestion;
    say(&diagnosis->advice, "%s: %s" RUN "%s%s-- COMMAND", why,
        suggestion.variable ? FORMAT("%s=%s ", suggestion.variable, suggestion.value) : "",
        suggestion.flags, *suggestion.flags ? " " : "");
}

/* No flag has any effect on a job that only observes. */
static void suggest_flags(struct diagnosis *diagnosis, const char *why, const char *flags)
{
    struct suggestion suggestion = {.flags = ""};
    gs_text_add(&TEXT_OVER(suggestion.flags), "%s%s%s",
                diagnosis->process->settings.only_observes ? "--mode on" : "",
                diagnosis->process->settings.only_observes && *flags ? " " : "", flags);
    suggest(diagnosis, why, suggestion);
}

static bool status_has(const struct diagnosis *diagnosis, const char *part)
{
    return strstr(diagnosis->failure->own.status_name, part) ||
           strstr(diagnosis->failure->driver.status_name, part);
}

static bool has_cache(const struct diagnosis *diagnosis)
{
    return uses_framework(diagnosis, "PyTorch") || uses_framework(diagnosis, "CuPy");
}

static bool has_pool(const struct diagnosis *diagnosis)
{
    return uses_framework(diagnosis, "TensorFlow") || uses_framework(diagnosis, "JAX");
}

static uint64_t budget_of(const struct diagnosis *diagnosis)
{
    return gs_min(diagnosis->card_total, diagnosis->failure->memory.limit);
}

/* Whether the memory that was refused can itself be on the host. */
static bool can_spill(const struct diagnosis *diagnosis)
{
    static const char *const calls[] = {"cuMemAlloc_v2", "cuMemCreate", "Async", NULL};
    static const char *const communicators[] = {"libnccl", "libmpi", "libnvshmem", "libuct", NULL};
    const struct record *failure = diagnosis->failure;
    return is_notice_of_pool(failure) ||
           (has_any(failure->driver.call, calls) && !has_any(failure->caller, communicators) &&
            !diagnosis->process->cannot_spill);
}

/*
 * The bound costs nothing until it is used, so it is generous. What cannot spill, such as code,
 * gets room where a framework's tensors go to the host in its place.
 */
static void suggest_spilling(struct diagnosis *diagnosis)
{
    const struct job_settings *settings = &diagnosis->process->settings;
    const struct gs_memory *memory = &diagnosis->failure->memory;
    uint64_t bytes = requested_bytes(diagnosis), budget = budget_of(diagnosis);
    uint64_t wanted = gs_mul_saturating(gs_max(gs_max(bytes, budget), settings->spill), 4);
    uint64_t host = gs_min(gs_host_memory_available(), gs_host_memory_total(&(bool){0})) / 4 * 3;
    uint64_t bound =
        gs_min(gs_round_up(wanted, GS_GIB), host > 4 * GS_GIB ? host / GS_GIB * GS_GIB : host);
    uint64_t shortfall =
        gs_add_saturating(settings->spill, gs_sub_saturating(bytes, gs_room(memory)));
    bool makes_room = !can_spill(diagnosis) && has_cache(diagnosis) &&
                      diagnosis->failure->driver.refused_by != GS_REFUSED_BY_LIMIT;
    if ((diagnosis->card && diagnosis->card->is_integrated) || !memory->total ||
        uses_framework(diagnosis, "ONNX") || bound / 3 * 2 < shortfall ||
        !(can_spill(diagnosis) || makes_room))
        return;
    uint64_t reserve =
        gs_max(gs_min(budget / 8, GS_GIB), gs_mul_saturating(gs_min(bytes, budget / 8), 2));
    reserve = settings->reserve == GS_AUTO
                  ? reserve
                  : gs_max(reserve, gs_mul_saturating(settings->reserve, 2));
    suggest_flags(diagnosis,
                  diagnosis->suggestion_count
                      ? "Or finish slowly, with only what does not fit in host memory"
                      : "To finish slowly, with only what does not fit in host memory",
                  FORMAT("--spill %s%s%s", SETTING(bound), makes_room ? " --reserve " : "",
                         makes_room ? SETTING(reserve) : ""));
}

/* A reserve helps only a program that sizes a pool by what it is told is free. */
static bool suggest_reserve(struct diagnosis *diagnosis)
{
    const struct circumstances *seen = &diagnosis->circumstances;
    const struct gs_memory *memory = &diagnosis->failure->memory;
    uint64_t budget = budget_of(diagnosis);
    uint64_t wanted = gs_max(gs_mul_saturating(memory->reserve, 2), gs_min(budget / 4, 2 * GS_GIB));
    uint64_t reserve = gs_min(wanted, budget / 2);
    bool sizes_itself = has_pool(diagnosis) || (!has_cache(diagnosis) && seen->memory_queries &&
                                                seen->largest_request >= memory->used / 2);
    if (!sizes_itself || reserve <= memory->reserve || reserve < GS_MIB)
        return false;
    suggest_flags(diagnosis, "The program takes a pool at its start. Leave more outside it",
                  FORMAT("--reserve %s", SETTING(reserve)));
    return true;
}

/* True if no setting can help, and the advice says what to change. */
static bool advise_on_pattern(struct diagnosis *diagnosis)
{
    bool is_pytorch = uses_framework(diagnosis, "PyTorch");
    switch (diagnosis->pattern) {
    case PATTERN_leak:
        say(&diagnosis->advice,
            "No setting can help, and a smaller batch only puts it off. Find what is kept from "
            "each step%s.",
            is_pytorch ? ", such as a loss or an output that is stored with its graph. Store "
                         "loss.item() or "
                         "output.detach().cpu(), and evaluate under torch.no_grad()"
                       : ", and free it");
        if (is_pytorch && !diagnosis->process->profile)
            say(&diagnosis->advice,
                "To see which lines hold the memory: gpushim run --profile COMMAND");
        return true;
    case PATTERN_growing_request:
        say(&diagnosis->advice, "No setting can help for long. Put a bound on what grows, such as "
                                "a sequence's length or a "
                                "tensor that is concatenated to at each step.");
        return true;
    case PATTERN_stray_rank:
        say(&diagnosis->advice,
            "No setting can help, and waiting would never end. Keep each rank on its own card%s.",
            is_pytorch ? ". Call torch.cuda.set_device(local_rank) first, and give torch.load a "
                         "map_location"
                       : "");
        return true;
    case PATTERN_fragmentation:
        if (is_pytorch && strcmp(diagnosis->failure->driver.call, "cuMemAlloc_v2") == 0)
            suggest(diagnosis, "Let PyTorch join the pieces",
                    (struct suggestion){"", "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"});
        return false;
    case PATTERN_too_large:
    case NO_PATTERN:
        break;
    }
    return false;
}

/* For a call from outside the allocator, beside a cache that was not emptied for it. */
static void suggest_reclaim(struct diagnosis *diagnosis)
{
    const struct job_settings *settings = &diagnosis->process->settings;
    const struct circumstances *seen = &diagnosis->circumstances;
    if (!(settings->has_no_reclaim || settings->only_observes) ||
        diagnosis->pattern == PATTERN_fragmentation ||
        seen->cached <= gs_max(diagnosis->failure->driver.bytes, budget_of(diagnosis) / 20))
        return;
    suggest_flags(diagnosis, "Let gpushim empty the framework's idle cache",
                  settings->has_no_reclaim ? "--reclaim on" : "");
}

static void advise_smaller_job(struct diagnosis *diagnosis)
{
    if (diagnosis->pattern != PATTERN_fragmentation)
        say(&diagnosis->advice, "For full speed, use a smaller batch or model, or a larger card.");
    if (diagnosis->pattern == PATTERN_too_large && uses_framework(diagnosis, "PyTorch") &&
        !diagnosis->process->profile)
        say(&diagnosis->advice,
            "To see which lines hold the memory: gpushim run --profile COMMAND");
}

/* An outer `gpushim run` would keep an inner one from raising its limit. */
static void suggest_higher_limit(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    uint64_t available = gs_add_saturating(gs_group_used(memory), memory->free);
    uint64_t needed = gs_add_saturating(gs_group_used(memory), requested_bytes(diagnosis));
    const char *outer = getenv(GS_OUTER_PREFIX "LIMIT");
    if (outer && *outer)
        say(&diagnosis->advice,
            "An outer gpushim run has set a limit, which only that one can raise.");
    else if (available / 10 * 9 < gs_max(needed, memory->limit))
        say(&diagnosis->advice, "A higher limit alone will not do.");
    else
        suggest_flags(
            diagnosis,
            "Let it have what the card has. With --profile it then prints the limit that would do",
            FORMAT("--limit %s", SETTING(available)));
}

static void suggest_waiting(struct diagnosis *diagnosis, const char *why)
{
    uint64_t stuck =
        held_by(diagnosis, "parent") + held_by(diagnosis, "orphan") + held_by(diagnosis, "rank");
    if (diagnosis->process->settings.waits && !diagnosis->process->settings.only_observes)
        say(&diagnosis->advice, "It has waited already. Raise the time that you gave --wait.");
    else if (stuck <= held_by(diagnosis, "other") && !uses_framework(diagnosis, "ONNX"))
        suggest_flags(diagnosis, why, "--wait 30m");
}

static void advise_on_limit(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    if (advise_on_pattern(diagnosis))
        return;
    if (record_is(diagnosis->failure, "notice") && !is_notice_of_pool(diagnosis->failure)) {
        say(&diagnosis->advice,
            "The framework refused it by a limit of its own. Raise what the program gives "
            "set_per_process_memory_fraction or set_limit, or use a smaller batch.");
        return;
    }
    suggest_reclaim(diagnosis);
    suggest_higher_limit(diagnosis);
    if (memory->others &&
        gs_add_saturating(memory->used, requested_bytes(diagnosis)) <= memory->limit)
        suggest_waiting(diagnosis, "Or wait for the group to free memory");
    suggest_spilling(diagnosis);
    say(&diagnosis->advice, "To stay within the limit, use a smaller batch or model.");
}

static void advise_on_full_card(struct diagnosis *diagnosis)
{
    if (advise_on_pattern(diagnosis))
        return;
    suggest_reclaim(diagnosis);
    if (!diagnosis->failure->driver.bytes || !is_of_driver(diagnosis->failure))
        suggest_reserve(diagnosis);
    suggest_spilling(diagnosis);
    advise_smaller_job(diagnosis);
}

static void advise_on_holders(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->circumstances.holder_count; i++) {
        const struct holder *holder = &diagnosis->circumstances.holders[i];
        if (strcmp(holder->relation, "orphan") == 0)
            say(&diagnosis->advice,
                "Pid %d will not end by itself. If it is left over from an earlier job, end it: "
                "kill %d",
                holder->pid, holder->pid);
    }
    if (held_by(diagnosis, "parent"))
        say(&diagnosis->advice, "A parent does not end before its child. Have it start CUDA later "
                                "or not at all, or give the job another card.");
    if (!diagnosis->circumstances.holder_count)
        say(&diagnosis->advice, "See who holds it: nvidia-smi");
}

static void advise_on_busy_card(struct diagnosis *diagnosis)
{
    const struct process *process = diagnosis->process;
    if (advise_on_pattern(diagnosis))
        return;
    advise_on_holders(diagnosis);
    suggest_waiting(diagnosis, "Wait for it");
    if (process->inventory.card_count > 1 && !held_by(diagnosis, "parent") &&
        !held_by(diagnosis, "rank"))
        suggest_flags(diagnosis, "Or queue for whichever card is free",
                      process->settings.waits ? "--gpus 1" : "--gpus 1 --wait 2h");
}

static void advise_on_neighbours(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    if (advise_on_pattern(diagnosis))
        return;
    advise_on_holders(diagnosis);
    /* A pool that has sized itself beside a neighbour stays small, so it must start later. */
    if (is_notice_of_pool(diagnosis->failure) && !uses_framework(diagnosis, "TensorFlow") &&
        held_by(diagnosis, "other") >= held_by(diagnosis, NULL))
        suggest_flags(diagnosis, "Start once the card is free",
                      FORMAT("--wait 30m --need %s", SETTING(memory->total / 5 * 4)));
    else
        suggest_waiting(diagnosis, "Wait for the memory");
    if (diagnosis->process->inventory.card_count > 1 &&
        held_by(diagnosis, "other") >= held_by(diagnosis, NULL))
        suggest_flags(diagnosis, "Or queue for a card of your own",
                      diagnosis->process->settings.waits ? "--gpus 1" : "--gpus 1 --wait 2h");
    suggest_spilling(diagnosis);
}

static void advise_on_starvation(struct diagnosis *diagnosis)
{
    if (diagnosis->failure->driver.refused_by != GS_REFUSED_BY_LIMIT) {
        advise_on_full_card(diagnosis);
        return;
    }
    suggest_reserve(diagnosis);
    advise_on_limit(diagnosis);
}

static void advise_on_pool(struct diagnosis *diagnosis)
{
    if (diagnosis->failure->was_held_back)
        suggest_flags(
            diagnosis,
            "gpushim held part of the pool back for the libraries. Give the pool all of it",
            "--reserve 0");
    /* A pool that has left much of the card alone was given its size. */
    if (diagnosis->failure->memory.free > diagnosis->failure->memory.total / 3)
        say(&diagnosis->advice, "If the program or a variable sets the pool's size, raise that.");
    suggest_spilling(diagnosis);
    advise_smaller_job(diagnosis);
}

static void advise_on_poison(struct diagnosis *diagnosis)
{
    if (status_has(diagnosis, "_UNCORRECTABLE")) {
        say(&diagnosis->advice,
            "The card reported a hardware fault. Check it: nvidia-smi -q -d ECC");
        return;
    }
    if (diagnosis->percent_held >= NEARLY_FULL_PERCENT && status_has(diagnosis, "LAUNCH_FAILED")) {
        say(&diagnosis->advice, "The card was nearly full, which may have made the launch fail.");
        suggest_reserve(diagnosis);
    }
    say(&diagnosis->advice, "The fault is in earlier work than the call that reported it. Find "
                            "that: CUDA_LAUNCH_BLOCKING=1 COMMAND, or compute-sanitizer COMMAND");
}

static void advise_on_mismatch(struct diagnosis *diagnosis)
{
    const struct library *library = unfit_for_card(diagnosis->process, diagnosis->failure);
    struct gs_text cure = GS_TEXT(256);
    if (library) {
        struct gs_release release = library_release(library);
        gs_describe_cure(&cure, &release, diagnosis->card->capability);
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
    if (strstr(name, "DRIVER_MISMATCH") || strstr(name, "COMPAT_NOT_SUPPORTED"))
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
    if (diagnosis->percent_held >= NEARLY_FULL_PERCENT) {
        say(&diagnosis->advice, "The card was nearly full, though no allocation was seen to fail.");
        suggest_reserve(diagnosis);
    }
    say(&diagnosis->advice, "Check the installation: gpushim doctor" JOB);
    say(&diagnosis->advice, "Record the calls that lead up to it: " RUN "--trace on" JOB);
}

static void advise_on_success(struct diagnosis *diagnosis)
{
    if (diagnosis->circumstances.holder_count)
        advise_on_holders(diagnosis);
    else if (diagnosis->is_waiting)
        say(&diagnosis->advice, "See who has the memory: gpushim status --all");
    else
        say(&diagnosis->advice, "Nothing, if the job finished.");
}

static void advise_on_driver_mismatch(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "If the driver has been upgraded, reboot the machine.");
    say(&diagnosis->advice, "In a container, take its own libcuda, in a folder named compat, out "
                            "of the loader's path.");
    say(&diagnosis->advice, "Then check it: gpushim doctor");
}

static void advise_on_missing_library(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Install it in the release that the framework was built for, or add "
                            "its folder to LD_LIBRARY_PATH.");
    say(&diagnosis->advice, "Then check it: gpushim doctor" JOB);
}

static void advise_on_kill(struct diagnosis *diagnosis)
{
    if (diagnosis->process->account->awaited_area)
        say(&diagnosis->advice,
            "Use a shorter FFT, or one whose length has only small prime factors.");
    say(&diagnosis->advice, "If the host's memory ran out, use fewer loader workers or give the "
                            "job more. The kernel says so: dmesg -T | grep -i 'killed process'");
    say(&diagnosis->advice,
        "Otherwise look for a scheduler's time limit, or for an abort in the job's own output.");
}

static void advise_on_host_memory(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Pin less, with fewer loader workers or pin_memory=False. See what the "
                            "host or container has left: free -h");
}

static void advise_on_old_driver(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Update the driver, or install a build for the CUDA version that it "
                            "supports. Then check it: gpushim doctor" JOB);
}

void advise(struct diagnosis *diagnosis)
{
#define ADVISER(name, show, adviser, meaning) adviser,
    static void (*const advisers[])(struct diagnosis *) = {CAUSES(ADVISER)};
    if (!diagnosis->failure && diagnosis->cause != CAUSE_none)
        say(&diagnosis->advice,
            "Run it again, with a log that is kept: " RUN "--log ./gpushim.jsonl" JOB);
    else
        advisers[diagnosis->cause](diagnosis);
}
