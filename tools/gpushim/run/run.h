/* What run.c uses from the other files of `gpushim run`. */
#ifndef GPUSHIM_RUN_RUN_H
#define GPUSHIM_RUN_RUN_H

#include "settings/sources.h"

/* nesting.c: holds the settings to those of an outer run that has a limit. */
void obey_outer_run(struct gs_sources *sources);

/* nesting.c: exports this run's limit for any run inside it. */
void bind_inner_runs(const struct gs_sources *sources);

/* gpus.c: claims `count` devices and makes them the visible ones, or exits. */
void claim_gpus(const char *count, const char *program);

#endif
