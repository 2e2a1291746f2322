/* gpushim.h, as a program uses it that has 2 MiB on its only device. */
#include "client.h"
#include "gpushim.h"

#include <string.h>

int main(void)
{
    struct {
        struct gpushim_usage usage;
        uint64_t newer_field;
    } larger;
    struct gpushim_usage *usage = &larger.usage;
    EXPECT_EQUAL(strcmp(gpushim_version(), GPUSHIM_VERSION), 0);
    EXPECT_EQUAL(gpushim_get_usage(0, usage, sizeof *usage), GPUSHIM_INACTIVE);
    client_start(0);
    client_allocate(2 * MIB);
    EXPECT_EQUAL(gpushim_get_usage(1, usage, sizeof *usage), GPUSHIM_BAD_ARGUMENT);
    EXPECT_EQUAL(gpushim_get_usage(-1, usage, sizeof *usage), GPUSHIM_BAD_ARGUMENT);
    EXPECT_EQUAL(gpushim_get_usage(0, NULL, sizeof *usage), GPUSHIM_BAD_ARGUMENT);

    memset(&larger, 0xff, sizeof larger);
    EXPECT_EQUAL(gpushim_get_usage(0, usage, sizeof usage->used), GPUSHIM_OK);
    EXPECT(usage->used == 2 * MIB && usage->group_used == UINT64_MAX);
    EXPECT_EQUAL(gpushim_get_usage(0, usage, sizeof larger), GPUSHIM_OK);
    EXPECT(usage->group_used == 2 * MIB && larger.newer_field == 0);
    return 0;
}
