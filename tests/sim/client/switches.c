#include "switches.h"

#include "driver.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

int client_switch_choice(const char *name, const char *choices)
{
    const char *value = getenv(name);
    if (!value || !*value)
        return 0;

    const char *choice = choices;
    for (int position = 0; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && strncmp(value, choice, length) == 0)
            return position;
        choice += length + (choice[length] == '|');
    }
    client_violation("%s=%s is not one of %s", name, value, choices);
}

size_t client_switch_number(const char *name, size_t fallback)
{
    static const char units[] = "KMG";
    const char *value = getenv(name);
    if (!value || !*value)
        return fallback;

    char *end;
    size_t number = strtoull(value, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (!isdigit((unsigned char)*value) || end[unit ? 1 : 0])
        client_violation("%s=%s is not a number such as 4096 or 32M", name, value);
    return unit ? number << 10 * (unit - units + 1) : number;
}
