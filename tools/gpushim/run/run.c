/* gpushim run: sets up the environment and execs, so nothing of ours stays beside the job. */
#include "run.h"

#include "../commands.h"
#include "../flags.h"
#include "../launch.h"
#include "group/promises.h"

#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>

static const struct {
    const char *variable, *launcher;
} job_ids[] = {
    {"SLURM_JOB_ID", "slurm"},          {"SLURM_JOBID", "slurm"}, {"PMIX_NAMESPACE", "mpi"},
    {"OMPI_MCA_ess_base_jobid", "mpi"}, {"PMI_JOBID", "mpi"},
};

static bool name_after_job(struct gs_text *name)
{
    for (size_t i = 0; i < GS_COUNT(job_ids); i++) {
        const char *id = getenv(job_ids[i].variable);
        if (!id || !*id)
            continue;
        gs_text_add(name, "%s-", job_ids[i].launcher);
        if (strlen(id) < name->capacity - name->length)
            gs_text_add(name, "%s", id);
        else
            gs_text_add(name, "%016" PRIx64, gs_hash(GS_HASH_SEED, id, strlen(id)));
        return true;
    }
    return false;
}

/* MPICH's and Intel's launcher gives no id, but each rank has a socket to this host's one proxy. */
static bool name_after_proxy(struct gs_text *name)
{
    const char *number = getenv("PMI_FD");
    char *end = NULL;
    long descriptor = number && *number ? strtol(number, &end, 10) : -1;
    struct ucred proxy;
    socklen_t size = sizeof proxy;
    if (descriptor < 0 || descriptor > INT_MAX || *end ||
        getsockopt((int)descriptor, SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0 || proxy.pid <= 0)
        return false;
    gs_text_add(name, "mpi-%d", (int)proxy.pid);
    return true;
}

/*
 * A launcher starts one `gpushim run` for each rank, and they must all arrive at the same name.
 * Any other job gets a new one. That is not the pid, which is 1 in every container, but comes from
 * the 16 random bytes that the kernel gives each exec.
 */
static void make_up_group(struct gs_sources *sources)
{
    struct gs_text name = GS_TEXT(GS_NAME_CAPACITY);
    const void *random = (const void *)getauxval(AT_RANDOM);
    gs_text_add(&name, GS_MADE_UP_GROUP);
    if (!name_after_job(&name) && !name_after_proxy(&name))
        gs_text_add(&name, "run-%012" PRIx64, gs_hash(GS_HASH_SEED, random, 16) >> 16);
    gs_sources_set(sources, GS_SETTING_group, name.data,
                   (struct gs_origin){.source = GS_FROM_ENVIRONMENT});
}

/* An inner run that only inherits the need is of the same job. */
static void name_promise(const struct gs_sources *sources)
{
    const void *random = (const void *)getauxval(AT_RANDOM);
    if (sources->settings.need &&
        (!getenv(GS_PROMISE_TOKEN) || sources->origins[GS_SETTING_need].source == GS_FROM_FLAG))
        export_variable(GS_PROMISE_TOKEN, FORMAT("%016" PRIx64, gs_hash(GS_HASH_SEED, random, 16)));
}

/* Values from files are not exported: the library reads the files itself, and as variables they
 * would beat an inner run's config file. Values from variables are exported again, because their
 * paths have been made absolute. */
static void export_settings(const struct gs_sources *sources)
{
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        if (sources->origins[id].source >= GS_FROM_ENVIRONMENT)
            export_variable(gs_setting_variable(id).text, sources->values[id]);
    if (sources->files[GS_FROM_NAMED_FILE].was_read)
        export_variable(GS_CONFIG_VARIABLE, sources->files[GS_FROM_NAMED_FILE].path);
}

/* A wait in the queue holds under any mode. */
static bool is_void(const struct gs_sources *sources, enum gs_setting_id id, bool queues)
{
    const struct gs_settings *settings = &sources->settings;
    switch (id) {
    case GS_SETTING_limit:
        return settings->limit.is_set;
    case GS_SETTING_wait:
        return settings->wait && !queues;
    case GS_SETTING_need:
        return settings->need;
    case GS_SETTING_spill:
        return settings->spill;
    case GS_SETTING_give_back:
        return settings->give_back;
    case GS_SETTING_reclaim:
        return settings->reclaim;
    case GS_SETTING_reserve:
        return settings->reserve;
    case GS_SETTING_fft_workspace:
        return settings->fft_workspace != GS_UNLIMITED;
    case GS_SETTING_conv_workspace:
        return settings->conv_workspace != GS_UNLIMITED;
    case GS_SETTING_profile:
        return settings->profile && settings->mode == GS_MODE_OFF;
    case GS_SETTING_trace:
        return settings->trace && settings->mode == GS_MODE_OFF;
    default:
        return false;
    }
}

/* A site's `mode = observe` must not make a user believe in a setting. So this is never quiet. */
static void warn_of_void_settings(const struct gs_sources *sources, bool queues)
{
    struct gs_origin mode = sources->origins[GS_SETTING_mode];
    if (sources->settings.mode == GS_MODE_ON || mode.source >= GS_FROM_ENVIRONMENT)
        return;
    struct gs_text where = GS_TEXT(PATH_MAX + 16);
    gs_sources_describe(sources, GS_SETTING_mode, mode, &where);
    for (int id = 0; id < GS_SETTING_COUNT; id++) {
        enum gs_source source = sources->origins[id].source;
        if (is_void(sources, id, queues) && (source > mode.source || source == GS_FROM_HAMI))
            gs_say_always(
                "warning: the %s %s does not hold, because mode is %s in %s; add --mode on",
                id == GS_SETTING_limit ? "limit"
                                       : FORMAT("setting %s =", gs_setting_table[id].name),
                sources->values[id], sources->values[GS_SETTING_mode], where.data);
    }
}

int command_run(int argc, char **argv)
{
    (void)argc;
    static struct gs_sources sources;
    struct flags flags = flags_parse(argv, EXIT_RUN_FAILED);
    if (flags.wants_help)
        return usage_of("run", "--help");
    if (!*flags.rest)
        DIE(EXIT_RUN_FAILED,
            "run needs a command, as in: gpushim run --limit 6G -- python train.py");
    gs_sources_read(&sources, &flags.given);
    obey_outer_run(&sources);
    if (!gs_sources_review(&sources))
        return EXIT_RUN_FAILED;
    preload_library();
    warn_of_void_settings(&sources, flags.gpus);
    if (!*sources.settings.group)
        make_up_group(&sources);
    name_promise(&sources);
    export_settings(&sources);
    bind_inner_runs(&sources);

    /* gs_settings() and gs_say() read the environment once, so they serve only from here on. */
    check_program(*flags.rest);
    if (flags.gpus)
        claim_gpus(flags.gpus, *flags.rest);
    exec_program(flags.rest);
}
