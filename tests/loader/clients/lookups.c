/* Asks cuGetProcAddress for each NAME:VERSION:FLAGS, and says which export it was given. */
#include "client.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *rest = argv[i], *name = strsep(&rest, ":");
        int version = (int)strtol(rest, &rest, 10);
        void *function = NULL;
        int status = (int)CUDA(cuGetProcAddress)(name, &function, version,
                                                 strtoul(rest + 1, NULL, 10), NULL);
        Dl_info info = {.dli_fname = "/nothing"};
        dladdr(function, &info);
        printf("status=%s library=%s symbol=%s\n", DRIVER_STATUS(status),
               strrchr(info.dli_fname, '/') + 1, info.dli_sname ? info.dli_sname : "-");
    }
    return 0;
}
