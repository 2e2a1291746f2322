/* A library in which every function fails, each with a status of its own. */
#include "rows.h"

#include <stdlib.h>

/* From this version of CUDA on, every function has a new variant. */
#define FUTURE_VERSION 90000

static int answer(const struct row *row, const char *name, void **address, int version, long flags);

#define ROW(name, since, status) int name(const char *, void **, int, long);
#include ROWS
#undef ROW

#define ROW(name, since, status) {#name, since, status, name},
static const struct row rows[] = {
#include ROWS
};
#undef ROW

#define ROW(name, since, status)                                                                   \
    int name(const char *wanted, void **address, int version, long flags)                          \
    {                                                                                              \
        return answer(&(struct row){#name, since, status, NULL}, wanted, address, version, flags); \
    }
#include ROWS

/* A function from after our tables. */
int cuBrandNew(void);
int cuBrandNew(void)
{
    return 999;
}

/* Only a lookup that names a function succeeds. */
static int answer(const struct row *row, const char *name, void **address, int version, long flags)
{
    if (strncmp(row->name, "cuGetProcAddress", strlen("cuGetProcAddress")) != 0 || !name)
        return row->status;
    const struct row *best = NULL;
    for (const struct row *r = rows; r < rows + sizeof rows / sizeof *rows; r++)
        if (strcspn(r->name, "_") == strlen(name) && strncmp(r->name, name, strlen(name)) == 0 &&
            is_per_thread(r) == (flags == PER_THREAD_FLAG) && first_version(r) <= version &&
            (!best || first_version(r) >= first_version(best)))
            best = r;
    int is_new = strcmp(name, "cuBrandNew") == 0 || version >= FUTURE_VERSION;
    *address = is_new ? (void *)cuBrandNew : best ? best->address : NULL;
    return 0;
}
