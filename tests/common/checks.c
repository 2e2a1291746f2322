/* The parts of client.h that make no CUDA call. The unit tests link them too. */
#include "client.h"

#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void client_must(const char *call, int status)
{
    if (status == 0)
        return;
    if (strncmp(call, "cufft", strlen("cufft")) == 0)
        errx(1, "%s failed with status %s", call, CUFFT_STATUS(status));
    if (strncmp(call, "cu", 2) == 0 && isupper((unsigned char)call[2]))
        errx(1, "%s failed with status %s", call, DRIVER_STATUS(status));
    errx(1, "%s failed with status %d", call, status);
}

void client_wrong(const char *file, int line, const char *what)
{
    errx(3, "%s:%d: wrong: %s", file, line, what);
}

void client_expect_equal(const char *file, int line, const char *what, long long got,
                         long long wanted)
{
    if (got != wanted)
        errx(3, "%s:%d: wrong: %s is %lld, not %lld", file, line, what, got, wanted);
}

void *client_host(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        err(2, "calloc");
    return memory;
}

/* SplitMix64. */
uint64_t client_random(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

double client_random_unit(uint64_t *state)
{
    return (double)(client_random(state) >> 11) * 0x1p-52 - 1;
}

int client_main(char **argv, const struct client_case *cases, size_t count)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argv[1] && i < count; i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run(argv + 2);
            return 0;
        }
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "%s %s\n", i ? "      " : "cases:", cases[i].name);
    return 2;
}

size_t client_size(const char *argument)
{
    if (!argument)
        errx(2, "an argument is missing");
    char *unit;
    size_t value = strtoull(argument, &unit, 10);
    return value << (*unit == 'K' ? 10 : *unit == 'M' ? 20 : *unit == 'G' ? 30 : 0);
}
