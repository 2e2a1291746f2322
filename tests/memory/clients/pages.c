/*
 * Usage: pages ROUNDS LIMIT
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

/* The driver has given such a block before it is refused, and the program must not be left with it.
 */
static void refuse_small_blocks(size_t limit)
{
    CUdeviceptr pointer;
    size_t pitch;
    MUST(cuMemAlloc, &pointer, limit);
    pointer = 0;
    EXPECT(CUDA(cuMemAlloc)(&pointer, 4096) == CUDA_ERROR_OUT_OF_MEMORY && !pointer);
    EXPECT(CUDA(cuMemAllocManaged)(&pointer, 4096, CU_MEM_ATTACH_GLOBAL) ==
               CUDA_ERROR_OUT_OF_MEMORY &&
           !pointer);
    EXPECT(CUDA(cuMemAllocPitch)(&pointer, &pitch, 64, 64, 4) == CUDA_ERROR_OUT_OF_MEMORY &&
           !pointer);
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
    for (size_t i = 0; i < COUNT(blocks); i++)
        MUST(cuMemFree, blocks[i].address);
    refuse_small_blocks(client_size(argv[2]));
    printf("the charge was right %zu times\n", rounds);
    return 0;
}
