/* The steps of `gpushim run`. Each is in the file run_STEP.c. */
#ifndef GPUSHIM_RUN_H
#define GPUSHIM_RUN_H

#include "settings/sources.h"

/* As env and timeout have them. */
#define EXIT_RUN_FAILED 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* Sets a variable for the job, or exits. */
void run_export(const char *variable, const char *value);

/* nesting: holds the settings to those of an outer run that has a limit. */
void run_obey_outer(struct gs_sources *sources);

/* nesting: leaves word of this run's limit for a run inside it. */
void run_bind_inner(const struct gs_sources *sources);

/* group: the name for the Slurm or MPI job that this is part of, or else a new one. */
void run_make_up_group(struct gs_text *name);

/* preload: finds the library and adds it to LD_PRELOAD. False after an error has been printed. */
bool run_preload_library(void);

/* gpus: claims `count` devices and makes them the visible ones. False after an error. */
bool run_claim_gpus(const char *count);

/* program: the file that execvp will choose. */
bool run_locate_program(const char *name, struct gs_text *path);

/* program: warns if LD_PRELOAD cannot reach it. */
void run_check_program(const char *name);

/* program: returns only on failure, with the exit status. */
int run_exec_program(char **argv);

#endif
