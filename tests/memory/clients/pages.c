/*
 * Usage: pages ROUNDS
 * Takes and frees blocks of random sizes in a random order. After each, what gpushim has charged
 * must be the pages that the live blocks lie in.
 */
#include "client.h"
#include "gpushim.h"

#include <stdio.h>

#define PAGE_BYTES (2 * MIB)

static struct block {
    CUdeviceptr address;
    size_t bytes;
} blocks[48];

static size_t pages_taken(void)
{
    size_t pages = 0;
    for (const struct block *block = blocks; block < blocks + COUNT(blocks); block++) {
        const struct block *earlier = blocks;
        while (earlier < block && earlier->address / PAGE_BYTES != block->address / PAGE_BYTES)
            earlier++;
        if (block->address && earlier == block)
            pages += (block->bytes + PAGE_BYTES - 1) / PAGE_BYTES;
    }
    return pages;
}

int main(int argc, char **argv)
{
    size_t rounds = client_size(argc > 1 ? argv[1] : NULL);
    uint64_t random = 1;
    client_start(0);
    for (size_t round = 0; round < rounds; round++) {
        struct block *block = &blocks[client_random(&random) % COUNT(blocks)];
        if (block->address) {
            MUST(cuMemFree, block->address);
            block->address = 0;
        } else {
            block->bytes = 1 + client_random(&random) % (round % 8 ? MIB / 2 : 3 * MIB);
            MUST(cuMemAlloc, &block->address, block->bytes);
        }
        struct gpushim_usage usage;
        EXPECT_EQUAL(gpushim_get_usage(0, &usage, sizeof usage), GPUSHIM_OK);
        EXPECT_EQUAL(usage.used, pages_taken() * PAGE_BYTES);
    }
    printf("the charge was right %zu times\n", rounds);
    return 0;
}
