/* Which job a process belongs to. A job is one command, with all the processes that it starts. */
#ifndef GS_LOGFORMAT_JOB_H
#define GS_LOGFORMAT_JOB_H

#include <stdbool.h>

struct gs_job_id {
    char text[48];
};

/* It is worked out once, and a forked child keeps it. */
struct gs_job_id gs_job_id(void);

/* From the variables that launchers set, or -1. */
int gs_job_rank(void);

/* Whether its parent is of the same job, and is Python or the same program. */
bool gs_is_worker(void);

#endif
