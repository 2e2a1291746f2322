/* What the libFuzzer targets share. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define HOLDS(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: wrong: %s\n", __FILE__, __LINE__, #condition), abort()))

struct input {
    const uint8_t *data;
    size_t size;
};

/* Zeros follow the end. */
static inline uint8_t next_byte(struct input *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

/* Most bytes are small numbers. The others begin a longer one, up to any 64 bits. */
static inline long long next_number(struct input *input)
{
    uint8_t first = next_byte(input);
    uint64_t number = first < 192 ? first % 24 : 0;
    for (int bytes = first < 192 ? 0 : first % 8 + 1; bytes > 0; bytes--)
        number = number << 8 | next_byte(input);
    return (long long)number;
}

/* The path of a file in memory that holds these bytes until the next call. */
static inline char *file_holding(const void *data, size_t size)
{
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0)
        descriptor = memfd_create("input", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    HOLDS(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size);
    return path;
}

#endif
