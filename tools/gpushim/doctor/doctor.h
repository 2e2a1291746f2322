/* The parts of `gpushim doctor`. Each is in the file doctor_PART.c. */
#ifndef GPUSHIM_DOCTOR_H
#define GPUSHIM_DOCTOR_H

#include "../explain/diagnosis.h"
#include "vendor/api.h"

struct findings {
    struct sentences problems; /* these make the exit status 1 */
    struct sentences notes;
};

/* The table of that name, or NULL. */
const struct gs_api *api_named(const char *name);

/* Prints a row of the listing. */
void show_row(const char *label, const char *format, ...) GS_PRINTF(2);

/* Prints a library's row, and notes what it does not go with and what we do not know of it. */
void review_library(struct findings *findings, const struct inventory *inventory,
                    const struct library *library, const char *remark);

/* machine: the driver and its cards, and the libraries on the loader's path. */
void find_driver(struct inventory *inventory, struct findings *findings);
void find_libraries(struct inventory *inventory);

/* job: runs the command under gpushim, and lists what was intercepted. */
void examine_job(char **command, const struct inventory *machine, struct findings *findings);

#endif
