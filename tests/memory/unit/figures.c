/* The figures that a program is told, and what the frameworks assert about them. */
#include "client.h"
#include "frameworks/known.h"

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

/* Whatever is hidden, the framework then leaves the full reserve free, and little more. */
int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"invariants", invariants}};
    return client_main(argv, cases, COUNT(cases));
}
