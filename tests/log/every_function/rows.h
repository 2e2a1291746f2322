/* ROWS names a file of ROW(name, since, status), one for each watched function of a table. */
#ifndef SWEEP_ROWS_H
#define SWEEP_ROWS_H

#include <stdbool.h>
#include <string.h>

#ifndef ROWS
#define ROWS "example.def"
#endif

#define NEWEST_VERSION 13050
#define PER_THREAD_FLAG 2

struct row {
    const char *name;
    int since, status;
    void *address;
};

static inline bool is_per_thread(const struct row *row)
{
    return strstr(row->name, "_pt") != NULL;
}

static inline int first_version(const struct row *row)
{
    return row->since ? row->since : NEWEST_VERSION;
}

#endif
