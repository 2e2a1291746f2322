/* A driver that prints the name and version of each function that it is asked for, and has no card.
 */
#include <stdio.h>
#include <string.h>

int cuInit(void);
int cuDriverGetVersion(int *version);
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *result);

int cuInit(void)
{
    return 100;
}

int cuDriverGetVersion(int *version)
{
    *version = 99000;
    return 0;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *result)
{
    (void)flags;
    printf("%s %d\n", name, version);
    *function = strcmp(name, "cuGetProcAddress") == 0     ? (void *)cuGetProcAddress_v2
                : strcmp(name, "cuDriverGetVersion") == 0 ? (void *)cuDriverGetVersion
                                                          : (void *)cuInit;
    if (result)
        *result = 0;
    return 0;
}
