#include "growth.h"

#include "switches.h"

enum growth {
    GROWTH_LINEAR,
    GROWTH_STEPPED,
    GROWTH_ERRATIC,
};

size_t client_next_power_of_two(int64_t n)
{
    size_t power = 1;
    while (power < (size_t)n)
        power *= 2;
    return power;
}

size_t client_items_charged(const char *name, int64_t batch)
{
    enum growth growth = client_switch_choice(name, "linear|stepped|erratic");
    if (growth == GROWTH_STEPPED)
        return client_next_power_of_two(batch);
    if (growth == GROWTH_ERRATIC && batch > 1 && batch % 4 != 0)
        return (size_t)(batch % 2 ? 2 * batch : batch + batch / 2);
    return (size_t)batch;
}
