/*
 * Starts NVIDIA's real runtime, which looks up the driver's functions before it gives up on a
 * stand-in. Then searches the runtime's own data for the address of libgpushim.so's function.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static int holds(struct dl_phdr_info *object, size_t size, void *name)
{
    (void)size;
    for (int i = 0; strstr(object->dlpi_name, "libcudart.so") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        void *const *words = (void *const *)((object->dlpi_addr + segment->p_vaddr) & ~7UL);
        for (size_t word = 0; word < segment->p_memsz / sizeof *words; word++) {
            Dl_info info;
            if (words[word] && dladdr(words[word], &info) && info.dli_saddr == words[word] &&
                strstr(info.dli_fname, "libgpushim.so") && strcmp(info.dli_sname, name) == 0)
                return 1;
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    void *runtime = dlopen("libcudart.so.13", RTLD_NOW);
    int (*get_device_count)(int *) = runtime ? dlsym(runtime, "cudaGetDeviceCount") : NULL;
    if (argc != 2 || !get_device_count)
        return 2;
    get_device_count(&(int){0});
    if (dl_iterate_phdr(holds, argv[1]))
        printf("libcudart holds %s of libgpushim.so\n", argv[1]);
    else
        puts("libcudart holds no such address in libgpushim.so");
    return 0;
}
