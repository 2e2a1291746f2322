/* The host's pages behind device addresses and contents. None costs RAM until it is written. */
#include "driver.h"

#include <sys/mman.h>
#include <unistd.h>

#define MAX_POISON_TILES 1024

static char *map_private(size_t bytes, int protection)
{
    char *pages = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Addresses that fault on the host, or 0. */
CUdeviceptr pages_reserve(size_t bytes, size_t alignment)
{
    if (bytes > SIZE_MAX / 2 || alignment > SIZE_MAX / 4)
        return 0;
    size_t page = (size_t)getpagesize();
    size_t slack = alignment > page ? alignment : 0;
    bytes = round_up(bytes, page);
    char *start = map_private(bytes + slack, PROT_NONE);
    if (!start || !slack)
        return (CUdeviceptr)start;

    size_t before = round_up((size_t)start, alignment) - (size_t)start;
    if (before)
        munmap(start, before);
    munmap(start + before + bytes, slack - before);
    return (CUdeviceptr)(start + before);
}

CUdeviceptr pages_reserve_32_bit(size_t bytes)
{
    for (size_t base = 256 * MIB; base + bytes <= 4 * GIB; base += BLOCK_BYTES) {
        void *pages = mmap((void *)base, bytes, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == (void *)base)
            return base;
        if (pages != MAP_FAILED)
            munmap(pages, bytes);
    }
    return 0;
}

void *pages_zeroed(size_t bytes)
{
    void *pages = map_private(bytes, PROT_READ | PROT_WRITE);
    if (!pages)
        sim_abort("the host cannot map %zu bytes: %m", bytes);
    return pages;
}

static int poison_file(size_t bytes)
{
    int file = memfd_create("gpusim-poison", MFD_CLOEXEC);
    void *contents = MAP_FAILED;
    if (file >= 0 && ftruncate(file, (off_t)bytes) == 0)
        contents = mmap(NULL, bytes, PROT_WRITE, MAP_SHARED, file, 0);
    if (contents == MAP_FAILED)
        sim_abort("cannot make a file of poison: %m");
    memset(contents, 0xff, bytes);
    munmap(contents, bytes);
    return file;
}

/*
 * For memory that the host reads directly, where poison cannot wait for a resolve. A large range
 * is tiled with copy-on-write views of one small file.
 */
void *pages_poisoned(size_t bytes)
{
    char *pages = pages_zeroed(bytes);
    size_t tile = round_up(bytes / MAX_POISON_TILES + 1, MIB);
    size_t tiled = 0;
    if (!sim_settings()->computes)
        return pages;

    if (bytes >= 4 * tile) {
        int file = poison_file(tile);
        for (; bytes - tiled >= tile; tiled += tile)
            if (mmap(pages + tiled, tile, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) == MAP_FAILED)
                sim_abort("the host cannot map %zu bytes: %m", bytes);
        close(file);
    }
    memset(pages + tiled, 0xff, bytes - tiled);
    return pages;
}

void pages_release(CUdeviceptr base, size_t bytes)
{
    munmap((void *)base, bytes);
}
