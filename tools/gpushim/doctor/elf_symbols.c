#include "elf_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct image {
    const char *data;
    size_t size;
};

/* NULL if a damaged file puts it out of bounds. */
static const void *part(struct image image, uint64_t offset, uint64_t bytes, size_t alignment)
{
    bool fits = offset <= image.size && bytes <= image.size - offset && offset % alignment == 0;
    return fits ? image.data + offset : NULL;
}

static void visit_table(struct image image, const Elf64_Shdr *table, const Elf64_Shdr *strings,
                        void (*visit)(const char *, void *), void *context)
{
    const Elf64_Sym *symbols = part(image, table->sh_offset, table->sh_size, _Alignof(Elf64_Sym));
    const char *names = part(image, strings->sh_offset, strings->sh_size, 1);
    if (!symbols || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF &&
            symbols[i].st_name < strings->sh_size)
            visit(names + symbols[i].st_name, context);
}

static bool visit_image(struct image image, bool only_exports, void (*visit)(const char *, void *),
                        void *context)
{
    const Elf64_Ehdr *file = part(image, 0, sizeof *file, 1);
    if (!file || memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 ||
        file->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    const Elf64_Shdr *sections =
        part(image, file->e_shoff, file->e_shnum * sizeof *sections, _Alignof(Elf64_Shdr));
    for (size_t i = 0; sections && i < file->e_shnum; i++) {
        Elf64_Word type = sections[i].sh_type;
        if ((type == SHT_DYNSYM || (type == SHT_SYMTAB && !only_exports)) &&
            sections[i].sh_link < file->e_shnum)
            visit_table(image, &sections[i], &sections[sections[i].sh_link], visit, context);
    }
    return true;
}

bool elf_visit_functions(const char *path, bool only_exports,
                         void (*visit)(const char *name, void *context), void *context)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (data == MAP_FAILED)
        return false;
    bool is_elf = visit_image((struct image){data, size}, only_exports, visit, context);
    munmap(data, size);
    return is_elf;
}
