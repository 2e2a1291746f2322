#include "run.h"

#include "library.h"
#include "settings/say.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where the loader splits each list. Neither has an escape, and both replace $LIB and the like. */
#define PRELOAD_SEPARATORS ": "
#define SEARCH_SEPARATORS ":;"

typedef bool is_ours_function(const char *entry, const char *ours);

/* Sets the list in `variable` to what it was, less any entry that `is_ours`, and then `ours`. */
static bool put_last(const char *variable, const char *separators, const char *ours,
                     is_ours_function *is_ours)
{
    const char *before = getenv(variable);
    char *entries = strdup(before ? before : ""), *after = NULL;
    size_t size;
    FILE *list = entries ? open_memstream(&after, &size) : NULL;
    for (char *rest = list && *entries ? entries : NULL; rest;) {
        const char *entry = strsep(&rest, separators);
        if (!is_ours(entry, ours))
            fprintf(list, "%s:", entry);
    }
    bool written = list && fputs(ours, list) >= 0 && fclose(list) == 0;
    if (written)
        run_export(variable, after);
    else
        gs_say_always("cannot set %s: %m", variable);
    free(entries);
    free(after);
    return written;
}

/* Two copies of the library would count every allocation twice. */
static bool is_a_copy_or_empty(const char *entry, const char *ours)
{
    return !*entry || strcmp(gs_file_name(entry), gs_file_name(ours)) == 0;
}

static bool is_the_same(const char *entry, const char *ours)
{
    return strcmp(entry, ours) == 0;
}

/* Last, because a sanitizer's runtime insists on being first. */
static bool preload(const char *library)
{
    return put_last("LD_PRELOAD", PRELOAD_SEPARATORS, library, is_a_copy_or_empty);
}

/* LD_PRELOAD cannot hold a space, but LD_LIBRARY_PATH can. */
static bool preload_by_name(char *path)
{
    const char *obstacle = strpbrk(path, SEARCH_SEPARATORS "$");
    if (obstacle) {
        gs_say_always("the loader cannot preload %s, because its path has a '%c'. Move gpushim to "
                      "a folder without one",
                      path, *obstacle);
        return false;
    }
    char *slash = strrchr(path, '/');
    *slash = '\0';
    return put_last("LD_LIBRARY_PATH", SEARCH_SEPARATORS, path, is_the_same) && preload(slash + 1);
}

bool run_preload_library(void)
{
    char *path = find_library();
    bool added =
        path && (strpbrk(path, PRELOAD_SEPARATORS "$") ? preload_by_name(path) : preload(path));
    free(path);
    return added;
}
