/* Usage: caller SONAME linked|dlsym|proc|proc_v2. Calls every function, and prints its status. */
#include "rows.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>

#define ROW(name, since, status) int name(void);
#include ROWS
#undef ROW

#define ROW(name, since, status) {#name, since, status, name},
static const struct row rows[] = {
#include ROWS
};

/* Zeros enough for any function's arguments, in registers and on the stack. */
struct zeros {
    long words[48];
};
typedef int any_function(long, long, long, long, long, long, long, long, struct zeros);

static void *find(void *library, const char *entry_point, const struct row *row)
{
    if (strcmp(entry_point, "linked") == 0)
        return row->address;
    if (strcmp(entry_point, "dlsym") == 0)
        return dlsym(library, row->name);
    int (*ask)(const char *, void **, int, long, void *) = dlsym(
        library, strcmp(entry_point, "proc") == 0 ? "cuGetProcAddress" : "cuGetProcAddress_v2");
    char base[96];
    snprintf(base, sizeof base, "%.*s", (int)strcspn(row->name, "_"), row->name);
    void *address = NULL;
    ask(base, &address, first_version(row), is_per_thread(row) ? PER_THREAD_FLAG : 0, NULL);
    return address;
}

static void call(void *library, const char *entry_point, const struct row *row)
{
    any_function *function = find(library, entry_point, row);
    if (!function)
        errx(1, "%s was not found", row->name);
    printf("%s %d\n", row->name, function(0, 0, 0, 0, 0, 0, 0, 0, (struct zeros){{0}}));
}

int main(int argc, char **argv)
{
    void *library = argc >= 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        errx(2, "name a library and an entry point");
    if (argc > 3)
        call(library, argv[2], &(struct row){.name = argv[3]});
    for (size_t i = 0; argc == 3 && i < sizeof rows / sizeof *rows; i++)
        call(library, argv[2], &rows[i]);
    return 0;
}
