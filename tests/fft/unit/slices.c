/* The search for a slice size, against libraries whose workspaces grow in different ways. */
#include "base/numbers.h"
#include "client.h"
#include "slicing/search.h"

#include <stdio.h>

#define ITEM UINT64_C(1000)
#define ROUNDS 20000

static uint64_t linear(uint64_t items)
{
    return items * ITEM;
}

static uint64_t with_overhead(uint64_t items)
{
    return (items + 5) * ITEM;
}

static uint64_t stepped(uint64_t items)
{
    uint64_t power = 1;
    while (power < items)
        power *= 2;
    return power * ITEM;
}

static uint64_t erratic(uint64_t items)
{
    return items * ITEM * (items == 1 || items % 4 == 0 ? 2 : items % 2 ? 4 : 3) / 2;
}

static uint64_t odd_is_costly(uint64_t items)
{
    return items * ITEM * (items > 1 && items % 2 ? 8 : 1);
}

static uint64_t thirds_are_costly(uint64_t items)
{
    return items * ITEM * (items % 3 ? 1 : 5);
}

/* A small remainder then needs more than a larger slice. */
static uint64_t few_are_costly(uint64_t items)
{
    return items * ITEM * (items < 7 ? 6 : 1);
}

static uint64_t few_are_refused(uint64_t items)
{
    return items < 3 ? GS_UNLIMITED : items * ITEM;
}

static uint64_t noisy(uint64_t items)
{
    uint64_t state = items;
    return items * (ITEM + client_random(&state) % ITEM);
}

/* No search with few queries finds every lucky size of a wild model, where one size in many fits.
 */
static const struct model {
    const char *name;
    uint64_t (*size)(uint64_t items);
    bool wild;
} models[] = {
    {"linear", linear, false},
    {"with overhead", with_overhead, false},
    {"stepped", stepped, false},
    {"erratic", erratic, false},
    {"noisy", noisy, false},
    {"few are refused", few_are_refused, false},
    {"odd is costly", odd_is_costly, true},
    {"thirds are costly", thirds_are_costly, true},
    {"few are costly", few_are_costly, true},
};

struct library {
    const struct model *model;
    uint64_t batch;
    int queries;
};

static uint64_t query(void *context, uint64_t items)
{
    struct library *library = context;
    EXPECT(items > 0 && items < library->batch);
    library->queries++;
    return library->model->size(items);
}

static uint64_t need(const struct library *library, uint64_t items)
{
    uint64_t remainder = library->batch % items;
    return gs_max(library->model->size(items), remainder ? library->model->size(remainder) : 0);
}

static struct gs_slicing find(struct library *library, uint64_t step, uint64_t most,
                              uint64_t threshold)
{
    struct gs_slicing found = gs_find_slicing(
        &(struct gs_slice_search){library->batch, step, most, threshold, query, library});
    EXPECT(found.items % step == 0 && found.items <= most);
    EXPECT(found.workspace == (found.items ? need(library, found.items) : GS_UNLIMITED));
    return found;
}

/* By trying every size. 0 if none fits. */
static uint64_t fewest_slices(const struct library *library, uint64_t step, uint64_t threshold)
{
    for (uint64_t items = (library->batch - 1) / step * step; items > 0; items -= step)
        if (need(library, items) <= threshold)
            return gs_divide_up(library->batch, items);
    return 0;
}

static bool finds_few_slices(const struct model *model, uint64_t *seed)
{
    uint64_t batch = 2 + client_random(seed) % (client_random(seed) % 4 ? 100 : 3000);
    uint64_t threshold = client_random(seed) % (batch * ITEM) >> client_random(seed) % 5;
    uint64_t step = 1 + client_random(seed) % 2;
    struct library library = {model, batch, 0};
    struct gs_slicing found = find(&library, step, batch - 1, threshold);
    uint64_t fewest = fewest_slices(&library, step, threshold);
    uint64_t allowed = model->size == linear ? fewest : 2 * fewest;
    return !fewest || (found.workspace <= threshold && gs_divide_up(batch, found.items) <= allowed);
}

static void few_slices(char **arguments)
{
    (void)arguments;
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT(models); i++) {
        int misses = 0;
        for (int round = 0; round < ROUNDS; round++)
            misses += !finds_few_slices(&models[i], &seed);
        printf("%s: %d of %d searches missed\n", models[i].name, misses, ROUNDS);
        EXPECT(misses <= (models[i].wild ? ROUNDS / 200 : 0));
    }
}

static int most_queries(const struct model *model, int bits, uint64_t *seed)
{
    int most = 0;
    for (int round = 0; round < 200; round++) {
        uint64_t half = UINT64_C(1) << (bits - 1), batch = half + client_random(seed) % half;
        uint64_t threshold = batch * ITEM >> client_random(seed) % (uint64_t)(bits + 2);
        struct library library = {model, batch, 0};
        find(&library, 1 + (uint64_t)round % 2, batch - 1, threshold);
        most = library.queries > most ? library.queries : most;
    }
    return most;
}

static void few_queries(char **arguments)
{
    (void)arguments;
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT(models); i++)
        for (int bits = 4; bits <= 40; bits += 4) {
            int most = most_queries(&models[i], bits, &seed);
            printf("%s, batches of %d bits: up to %d queries\n", models[i].name, bits, most);
            EXPECT(most <= 4 * bits + (models[i].size == linear ? 30 : 100));
        }
}

static void nothing_fits(char **arguments)
{
    (void)arguments;
    EXPECT_EQUAL(find(&(struct library){&models[0], 1001, 0}, 1, 1000, 0).items, 1);
    EXPECT_EQUAL(find(&(struct library){&models[0], 1001, 0}, 2, 1000, 0).items, 2);
    EXPECT_EQUAL(find(&(struct library){&models[0], 1, 0}, 1, 0, 0).items, 0);
    EXPECT_EQUAL(find(&(struct library){&models[0], 2, 0}, 2, 1, 0).items, 0);
}

static void most_items(char **arguments)
{
    (void)arguments;
    EXPECT_EQUAL(find(&(struct library){&models[0], 1000, 0}, 1, 100, GS_UNLIMITED).items, 100);
    EXPECT_EQUAL(find(&(struct library){&models[0], 1000, 0}, 8, 100, GS_UNLIMITED).items, 96);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"few-slices", few_slices},
                                               {"few-queries", few_queries},
                                               {"nothing-fits", nothing_fits},
                                               {"most-items", most_items}};
    return client_main(argv, cases, COUNT(cases));
}
