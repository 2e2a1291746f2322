/* A launcher starts one `gpushim run` for each rank, and they must all think of the same name. */
#include "run.h"

#include <inttypes.h>
#include <stdlib.h>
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

/* Not the pid, which is 1 in every container. The kernel gives each exec 16 random bytes. */
static void name_at_random(struct gs_text *name)
{
    const void *random = (const void *)getauxval(AT_RANDOM);
    gs_text_add(name, "run-%012" PRIx64, gs_hash(GS_HASH_SEED, random, 16) >> 16);
}

void run_make_up_group(struct gs_text *name)
{
    gs_text_add(name, GS_MADE_UP_GROUP);
    if (!name_after_job(name) && !name_after_proxy(name))
        name_at_random(name);
}
