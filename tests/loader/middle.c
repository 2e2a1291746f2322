#include "loader.h"

#include <dlfcn.h>

const char *whose(void)
{
    return "middle";
}

void *middle_next(const char *name)
{
    void *volatile not_a_tail_call = dlsym(RTLD_NEXT, name);
    return not_a_tail_call;
}
