/*
 * Preloaded, it runs a program's main on a thread whose stack has $STACK_KIB,
 * and then prints how much of that was used, the thread's own records included. The
 * program's thread-local data, which is large in the test clients, comes on top.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define GUARD_BYTES (1 << 20)
#define PAINT 0x5a

typedef int main_function(int, char **);
static main_function *real_main;
static int count, status;

static void *call_main(void *arguments)
{
    status = real_main(count, arguments);
    return NULL;
}

/* The first object is the program. */
static int add_thread_data(struct dl_phdr_info *object, size_t size, void *bytes)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)bytes += object->dlpi_phdr[i].p_memsz / 64 * 64;
    return 1;
}

static int main_on_small_stack(int argc, char **argv)
{
    const char *kib = getenv("STACK_KIB");
    size_t wanted = strtoul(kib ? kib : "16", NULL, 10) << 10, bytes = wanted;
    dl_iterate_phdr(add_thread_data, &bytes);
    char *guard = mmap(NULL, GUARD_BYTES + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *stack = guard + GUARD_BYTES;
    mprotect(stack, bytes, PROT_READ | PROT_WRITE);
    memset(stack, PAINT, bytes);
    pthread_attr_t attributes;
    pthread_t thread;
    count = argc;
    if (pthread_attr_init(&attributes) || pthread_attr_setstack(&attributes, stack, bytes) ||
        pthread_create(&thread, &attributes, call_main, argv) || pthread_join(thread, NULL))
        abort();
    printf("stack_used=%zu\n", wanted - strspn(stack, (char[]){PAINT, 0}));
    return status;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __libc_start_main(main_function *main, int argc, char **argv, void *a, void *b, void *c,
                      void *d);
int __libc_start_main(main_function *main, int argc, char **argv, void *a, void *b, void *c,
                      void *d)
{
    __typeof__(__libc_start_main) *real = dlsym(RTLD_NEXT, "__libc_start_main");
    real_main = main;
    return real(main_on_small_stack, argc, argv, a, b, c, d);
}
/* NOLINTEND(bugprone-reserved-identifier) */
