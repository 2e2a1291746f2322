/* gpushim doctor -- COMMAND */
#ifndef GPUSHIM_DOCTOR_JOB_H
#define GPUSHIM_DOCTOR_JOB_H

#include "review.h"

/* Runs the command under gpushim, and lists what was intercepted. */
void examine_job(char **command, const struct inventory *machine, struct findings *findings);

#endif
