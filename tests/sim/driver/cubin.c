/*
 * The variables of a cubin, which is an ordinary ELF file. Nothing else of an image is read, and an
 * image of another kind, such as PTX or a fat binary, has no variables.
 */
#include "driver.h"

#include <elf.h>

static struct variable *variable_of(const char *image, const Elf64_Shdr *section,
                                    const Elf64_Sym *symbol, const char *name)
{
    struct variable *variable = sim_calloc(1, sizeof *variable + strlen(name) + 1);
    memcpy(variable->name, name, strlen(name) + 1);
    variable->bytes = symbol->st_size;
    variable->initial = sim_calloc(1, variable->bytes);
    size_t offset = section->sh_offset + (symbol->st_value - section->sh_addr);
    if (section->sh_type == SHT_PROGBITS)
        memcpy(variable->initial, image + offset, variable->bytes);
    return variable;
}

struct variable *variables_in_cubin(const char *image)
{
    if (strncmp(image, ELFMAG, SELFMAG) != 0 || image[EI_CLASS] != ELFCLASS64)
        return NULL;
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    struct variable *variables = NULL;
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB)
            continue;
        const Elf64_Sym *symbols = (const void *)(image + table->sh_offset);
        const char *names = image + sections[table->sh_link].sh_offset;
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
            const Elf64_Sym *symbol = &symbols[i];
            if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_size == 0 ||
                symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= header->e_shnum)
                continue;
            struct variable *variable =
                variable_of(image, &sections[symbol->st_shndx], symbol, names + symbol->st_name);
            LL_PREPEND(variables, variable);
        }
    }
    return variables;
}
