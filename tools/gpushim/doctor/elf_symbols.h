/* The functions that an ELF file defines. */
#ifndef GPUSHIM_ELF_SYMBOLS_H
#define GPUSHIM_ELF_SYMBOLS_H

#include <stdbool.h>

/* Visits its exports, and if asked its other symbols too. False if it is no 64-bit ELF file. */
bool elf_visit_functions(const char *path, bool only_exports,
                         void (*visit)(const char *name, void *context), void *context);

#endif
