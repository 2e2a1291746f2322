/*
 * We may not put an id in the environment, so a job is known by its first process: the furthest
 * ancestor that has the preload. But a shell, a container or a Jupyter server may have it too, and
 * start one job after another. So the search never passes an interactive shell or Jupyter, and
 * passes any other shell only to reach a program that used it to start its own workers.
 *
 * Ranks belong together even if their launcher lacks the preload, and so do a Slurm step's tasks.
 */
#include "logformat/job.h"

#include "base/files.h"
#include "base/proc.h"
#include "settings/values.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEEPEST_TREE 64
#define BUFFER_BYTES (128 << 10)

enum kind {
    PROGRAM,
    PYTHON_OR_SAME, /* as this process */
    SCRIPT_SHELL,
    SESSION /* an interactive shell, or Jupyter */
};

static bool is_shell(const char *name)
{
    static const char shells[][8] = {"sh",  "bash", "dash", "ash", "zsh",
                                     "ksh", "csh",  "tcsh", "fish"};
    for (size_t i = 0; i < GS_COUNT(shells); i++)
        if (strcmp(name + (*name == '-'), shells[i]) == 0)
            return true;
    return false;
}

/* A shell is interactive unless it is given a script or a command. */
static bool is_interactive(const char *words, size_t length)
{
    const char *word = words + strlen(words) + 1;
    for (; word < words + length && *word == '-'; word += strlen(word) + 1) {
        if (word[1] != '-' && strchr(word, 'c'))
            return false;
        if (strcmp(word, "--rcfile") == 0 || strcmp(word, "--init-file") == 0)
            return true;
    }
    return word >= words + length;
}

static enum kind kind_of(long pid, char *words)
{
    size_t length = gs_read_about(pid, "cmdline", words, BUFFER_BYTES);
    const char *name = gs_file_name(words), *word = words;
    if (is_shell(name))
        return is_interactive(words, length) ? SESSION : SCRIPT_SHELL;
    for (int i = 0; i < 4 && word < words + length; i++, word += strlen(word) + 1)
        if (gs_starts_with(gs_file_name(word), "jupyter") || gs_starts_with(word, "ipykernel"))
            return SESSION;
    return gs_starts_with(name, "python") || strcmp(name, program_invocation_short_name) == 0
               ? PYTHON_OR_SAME
               : PROGRAM;
}

static bool was_started_with_us(long pid, char *variables)
{
    size_t length = gs_read_about(pid, "environ", variables, BUFFER_BYTES);
    for (size_t at = 0; at < length; at += strlen(variables + at) + 1)
        if (gs_starts_with(variables + at, "LD_PRELOAD=") && strstr(variables + at, "gpushim"))
            return true;
    return false;
}

struct ancestry {
    long first;         /* the job's first process */
    bool is_in_session; /* that a Slurm step holds, if there is a step */
    bool parent_is_session;
};

static struct ancestry read_ancestry(char *buffer, bool is_in_step)
{
    struct ancestry found = {.first = getpid()};
    bool has_preload = true, has_passed_shell = false;
    long pid = getppid();
    for (int depth = 0; pid > 0 && depth < DEEPEST_TREE && (has_preload || is_in_step); depth++) {
        enum kind kind = kind_of(pid, buffer);
        found.parent_is_session |= kind == SESSION && depth == 0;
        found.is_in_session = kind == SESSION;
        if (found.is_in_session)
            break;
        has_preload = has_preload && was_started_with_us(pid, buffer);
        has_passed_shell = kind == SCRIPT_SHELL || (has_passed_shell && kind == PROGRAM);
        if (has_preload && !has_passed_shell)
            found.first = pid;
        pid = gs_stat_field(pid, GS_STAT_PARENT);
    }
    return found;
}

static const char *variable(const char *name)
{
    const char *value = gs_getenv(name);
    return value && *value ? value : NULL;
}

static void identify(struct gs_text *id)
{
    const char *job = variable("SLURM_JOB_ID"), *step = job ? variable("SLURM_STEP_ID") : NULL;
    char *buffer = malloc(BUFFER_BYTES);
    struct ancestry ancestry =
        buffer ? read_ancestry(buffer, step) : (struct ancestry){.first = getpid()};
    free(buffer);
    bool is_lone_rank = ancestry.first == getpid() && !ancestry.parent_is_session &&
                        (variable("RANK") || variable("OMPI_COMM_WORLD_RANK"));
    if (step && !ancestry.is_in_session) {
        gs_text_add(id, "slurm-%s-%s", job, step);
    } else if (job && is_lone_rank) {
        gs_text_add(id, "slurm-%s", job);
    } else {
        char boot[64];
        size_t length = gs_read_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
        long first = is_lone_rank ? getppid() : ancestry.first;
        long identity[] = {first, gs_stat_field(first, GS_STAT_START_TIME)};
        gs_text_add(id, "%016" PRIx64,
                    gs_hash(gs_hash(GS_HASH_SEED, boot, length), identity, sizeof identity));
    }
}

bool gs_is_worker(void)
{
    char *buffer = malloc(BUFFER_BYTES);
    bool is_worker = buffer && kind_of(getppid(), buffer) == PYTHON_OR_SAME &&
                     was_started_with_us(getppid(), buffer);
    free(buffer);
    return is_worker;
}

struct gs_job_id gs_job_id(void)
{
    static struct gs_job_id known;
    static atomic_flag is_claimed = ATOMIC_FLAG_INIT;
    static atomic_bool is_known;
    if (is_known)
        return known;
    struct gs_job_id id = {""};
    identify(&(struct gs_text){.data = id.text, .capacity = sizeof id.text});
    if (!atomic_flag_test_and_set(&is_claimed)) {
        known = id;
        is_known = true;
    }
    return id;
}

int gs_job_rank(void)
{
    static const char *const variables[] = {"RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"};
    for (size_t i = 0; i < GS_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        char *end = NULL;
        long rank = value && *value ? strtol(value, &end, 10) : -1;
        if (rank >= 0 && rank <= INT_MAX && !*end)
            return (int)rank;
    }
    return -1;
}
