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
static void margins(char **arguments)
{
    (void)arguments;
    for (uint64_t total = 1024 * GS_MIB; total < 90 * GS_GIB; total += 61 * GS_MIB) {
        struct gs_memory card = {
            .total = total, .free = total - 99 * GS_MIB, .limit = GS_UNLIMITED};
        uint64_t wanted = gs_full_reserve(&card);
        for (int framework = 0; framework < 3; framework++) {
            card.reserve = framework == 0   ? gs_reserve_for_old_tensorflow(&card)
                           : framework == 1 ? gs_reserve_for_tensorflow(&card, 61)
                                            : gs_reserve_for_share(&card, 900);
            uint64_t told = gs_told_free(&card);
            uint64_t margin = told < 2 * GS_GIB ? 225 * GS_MIB
                              : framework == 0  ? gs_max(300 * GS_MIB, told / 20)
                                                : 500 * GS_MIB;
            uint64_t left =
                card.free - (framework == 2 ? gs_told_total(&card) / 10 * 9 : told - margin);
            EXPECT(left + GS_KIB >= wanted || card.reserve == wanted);
            EXPECT(card.reserve == 0 || left <= wanted + GS_KIB);
        }
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"invariants", invariants}, {"margins", margins}};
    return client_main(argv, cases, COUNT(cases));
}
