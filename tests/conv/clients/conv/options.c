#include "problem.h"

#include <err.h>
#include <string.h>

#define MOST_OPTIONS 64

static char **options;
static bool is_used[MOST_OPTIONS];

void options_use(char **arguments)
{
    options = arguments;
}

void options_finish(void)
{
    for (int i = 0; i < MOST_OPTIONS && options[i]; i++)
        if (!is_used[i])
            errx(2, "unknown option %s", options[i]);
}

/* The last one counts, so that a test can override its own defaults. */
const char *option(const char *key, const char *fallback)
{
    size_t length = strlen(key);
    for (int i = 0; i < MOST_OPTIONS && options[i]; i++)
        if (strncmp(options[i], key, length) == 0 && options[i][length] == '=') {
            is_used[i] = true;
            fallback = options[i] + length + 1;
        }
    return fallback;
}

long option_number(const char *key, long fallback)
{
    const char *value = option(key, NULL);
    return value ? (long)client_size(value) : fallback;
}

int option_choice(const char *key, const char *names)
{
    const char *value = option(key, NULL);
    for (int place = 0;; place++) {
        size_t length = strcspn(names, "|");
        if (!value || (strlen(value) == length && strncmp(value, names, length) == 0))
            return place;
        if (!names[length])
            errx(2, "unknown %s: %s", key, value);
        names += length + 1;
    }
}
