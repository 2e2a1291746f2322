/*
 * The unwinder that the library links from libgcc calls _dl_find_object, which came with glibc
 * 2.35. The portable build links this one, which finds the same as libgcc did before then.
 */
#include <link.h>
#include <stdbool.h>

/* The start of glibc's struct dl_find_object on x86-64 and aarch64. libgcc reads `eh_frame`. */
struct found_object {
    unsigned long long flags;
    void *start, *end, *link_map, *eh_frame;
};

struct search {
    ElfW(Addr) address, eh_frame;
};

static int look_in(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    bool holds_address = false;
    search->eh_frame = 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        ElfW(Addr) start = object->dlpi_addr + segment->p_vaddr;
        holds_address |= segment->p_type == PT_LOAD && search->address - start < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            search->eh_frame = start;
    }
    return holds_address;
}

int gs_find_object(void *address, struct found_object *found) __asm__("_dl_find_object");

int gs_find_object(void *address, struct found_object *found)
{
    struct search search = {.address = (ElfW(Addr))address};
    if (!dl_iterate_phdr(look_in, &search))
        return -1;
    *found = (struct found_object){.eh_frame = (void *)search.eh_frame};
    return 0;
}
