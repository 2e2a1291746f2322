/* The figures that a program is told, and what the frameworks assert about them. */
#include "budget/figures.h"
#include "client.h"

static void invariants(char **arguments)
{
    (void)arguments;
    uint64_t seed = 1;
    for (int round = 0; round < 100000; round++) {
        struct gs_memory memory = {.total = 1 + client_random(&seed) % 1000};
        memory.limit = round % 3 ? 1 + client_random(&seed) % 1200 : GS_UNLIMITED;
        memory.used = client_random(&seed) % (gs_budget(&memory) + 1);
        memory.free = client_random(&seed) % (memory.total - memory.used + 1);
        memory.reserve = client_random(&seed) % 1200;

        uint64_t free = gs_told_free(&memory), total = gs_told_total(&memory);
        EXPECT(free <= memory.free && memory.used + free <= memory.limit);
        EXPECT((free > 0) == (gs_room(&memory) > 0));
        EXPECT(memory.used + free <= total && total <= gs_budget(&memory));
    }
}

static uint64_t threshold(uint64_t total, uint64_t free, uint64_t workspace)
{
    struct gs_memory memory = {
        .total = total * GS_MIB, .free = free * GS_MIB, .limit = GS_UNLIMITED};
    return gs_auto_threshold(&memory, workspace * GS_MIB) / GS_MIB;
}

static void thresholds(char **arguments)
{
    (void)arguments;
    EXPECT_EQUAL(threshold(128, 128, 100), 16);
    EXPECT_EQUAL(threshold(8192, 8000, 600), 512);
    EXPECT_EQUAL(threshold(81920, 80000, 2000), 1024);
    EXPECT_EQUAL(threshold(8192, 300, 300), 512);
    EXPECT_EQUAL(threshold(8192, 300, 301), 150);
    EXPECT_EQUAL(threshold(8192, 10, 301), 16);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"invariants", invariants},
                                               {"thresholds", thresholds}};
    return client_main(argv, cases, COUNT(cases));
}
