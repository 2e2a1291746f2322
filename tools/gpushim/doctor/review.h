/* The rows that `gpushim doctor` prints for libraries, and what it finds wrong with them. */
#ifndef GPUSHIM_DOCTOR_REVIEW_H
#define GPUSHIM_DOCTOR_REVIEW_H

#include "../logs/record.h"

struct findings {
    struct sentences problems; /* these make the exit status 1 */
    struct sentences notes;
};

/* Prints a row of the listing. */
#define SHOW_ROW(label, ...) printf("%-9s %s\n", label, make_printable(FORMAT(__VA_ARGS__)))

/* A library that gpushim has a table for. */
struct watched {
    const struct gs_api *api;
    const char *title, *own_files; /* `own_files` starts the name of each of its files */
    const char *signs[4];          /* functions whose definition elsewhere shows a static copy */
};

#define WATCHED_COUNT 6
extern const struct watched watched[WATCHED_COUNT];

/* The place in `watched` of the API of this name, or -1. */
int watched_index(const char *api);

/* Prints a library's row, and notes what it does not go with and what we do not know of it. */
void review_library(struct findings *findings, const struct inventory *inventory,
                    const struct library *library, const char *remark);

/* Notes each library that the file links statically. `calls` counts those seen, as in `watched`. */
void review_static_copies(struct findings *findings, const char *path, const uint64_t *calls);

#endif
