/* Usage: symbols LIBRARY NAME...   Our own search of an ELF object must find what dlsym does. */
#include "base/objects.h"
#include "client.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    struct gs_object object;
    void *library = dlopen(argv[1], RTLD_NOW);
    EXPECT(library && gs_object_at(dlsym(library, argv[2]), &object));
    for (int i = 2; i < argc; i++)
        EXPECT(gs_object_function(&object, argv[i], NULL) == dlsym(library, argv[i]));
    return 0;
}
