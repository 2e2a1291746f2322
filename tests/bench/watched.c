/*
 * Calls each function that ROWS lists, and then each again inside `measured`, printing its name.
 * With STAND_IN it is the library in which they all succeed.
 */
#include <stdio.h>

#ifndef ROWS
#define ROWS "../log/every_function/example.def"
#endif

#define ROW(name, ...) int name(void);
#include ROWS
#undef ROW

/* Until then the settings are read again at each call. */
int cuInit(void);

#ifdef STAND_IN

int cuInit(void)
{
    return 0;
}

#define ROW(name, ...)                                                                             \
    int name(void)                                                                                 \
    {                                                                                              \
        return 0;                                                                                  \
    }
#include ROWS

#else

#define ROW(name, ...) {#name, name},
static const struct row {
    const char *name;
    void *address;
} rows[] = {
#include ROWS
};

/* Zeros enough for any function's arguments, in registers and on the stack. */
struct zeros {
    long words[48];
};
typedef int any_function(long, long, long, long, long, long, long, long, struct zeros);

static int call(any_function *function)
{
    return function(0, 0, 0, 0, 0, 0, 0, 0, (struct zeros){{0}});
}

/* callgrind reports each run of this function, by a name that cloning would change. */
int measured(any_function *function);
__attribute__((noinline)) int measured(any_function *function)
{
    return call(function);
}

int main(void)
{
    if (call((void *)cuInit))
        return 1;
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        if (call(row->address) || measured(row->address))
            return 1;
        puts(row->name);
    }
    return 0;
}

#endif
