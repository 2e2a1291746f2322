/* Asks for more than the limit in one block, and uses all of it. The control has it on the card. */
#include "checks.h"

#include <stdlib.h>
#include <string.h>

#define BYTES (SELFTEST_LIMIT + SELFTEST_BLOCK)

static void require_equal(CUdeviceptr block, const unsigned char *wanted, const char *after)
{
    unsigned char *got = worker_host(BYTES);
    MUST(cuMemcpyDtoH_v2, got, block, BYTES);
    if (memcmp(got, wanted, BYTES) != 0)
        worker_end(ENDED_WRONG, "the block holds wrong bytes after %s", after);
    free(got);
}

/* Whatever says that it is host memory must be within the CPU's reach, or the worker dies. */
static void ask_about(CUdeviceptr block, CUdeviceptr address)
{
    CUdeviceptr start;
    size_t bytes;
    unsigned type;
    MUST(cuMemGetAddressRange_v2, &start, &bytes, address);
    if (start != block || bytes != BYTES)
        worker_end(ENDED_WRONG, "the block is said to have %s", SIZE(bytes));
    MUST(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    if (type != CU_MEMORYTYPE_DEVICE)
        *(volatile char *)address = 0;
}

/* Under the limit, these figures count only this process's blocks. */
static uint64_t on_card(void)
{
    size_t available, total;
    MUST(cuMemGetInfo_v2, &available, &total);
    return total - available;
}

void selftest_spill(struct trial *trial)
{
    CUdeviceptr block;
    unsigned char *wanted = worker_host(BYTES);
    for (size_t i = 0; i < BYTES; i++)
        wanted[i] = (unsigned char)(i % 251);
    int is_integrated = 0;
    MUST(cuDeviceGetAttribute, &is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, 0);
    if (is_integrated)
        worker_end(ENDED_UNABLE, "an integrated GPU has nowhere to spill to");
    MUST(cuMemAlloc_v2, &block, BYTES);
    trial->bytes = trial->is_control ? BYTES : on_card();

    MUST(cuMemcpyHtoD_v2, block, wanted, BYTES);
    require_equal(block, wanted, "a copy from the host");
    MUST(cuMemcpyDtoD_v2, block, block + BYTES / 2, BYTES / 2);
    memcpy(wanted, wanted + BYTES / 2, BYTES / 2);
    require_equal(block, wanted, "a copy within it");
    MUST(cuMemsetD8_v2, block + 1, 7, BYTES - 2);
    memset(wanted + 1, 7, BYTES - 2);
    require_equal(block, wanted, "a fill");
    ask_about(block, block);
    ask_about(block, block + BYTES - 1);

    MUST(cuMemFree_v2, block);
    if (!trial->is_control && trial->bytes <= SELFTEST_LIMIT && on_card())
        worker_end(ENDED_WRONG, "%s is still charged after its free", SIZE(on_card()));
    free(wanted);
}
