#include "run.h"

#include "../library.h"
#include "settings/settings.h"

#include <stdlib.h>
#include <string.h>

/* Where the loader splits each list. Neither has an escape, and both replace $LIB and the like. */
#define PRELOAD_SEPARATORS ": "
#define SEARCH_SEPARATORS ":;"

enum place {
    BEFORE_OURS,
    AFTER_OURS,
    DROPPED
};

struct list {
    const char *variable, *separators;
    enum place (*place_of)(const char *entry, const char *ours);
};

static enum place place_of_preload(const char *entry, const char *ours)
{
    const char *name = gs_file_name(entry);
    /* Two copies of the library would count every allocation twice. */
    if (!*entry || strcmp(name, gs_file_name(ours)) == 0)
        return DROPPED;
    /* A sanitizer insists on being first. A cuFFT or cuDNN ahead of us would get the calls. */
    return gs_starts_with(name, "libasan.so") || gs_starts_with(name, "libclang_rt.") ||
                   gs_starts_with(name, "libtsan.so")
               ? BEFORE_OURS
               : AFTER_OURS;
}

/* Last, our folder hides none of the user's libraries. */
static enum place place_of_folder(const char *entry, const char *ours)
{
    return strcmp(entry, ours) == 0 ? DROPPED : BEFORE_OURS;
}

static const struct list preloads = {"LD_PRELOAD", PRELOAD_SEPARATORS, place_of_preload};
static const struct list folders = {"LD_LIBRARY_PATH", SEARCH_SEPARATORS, place_of_folder};

static void add_entries(struct gs_text *out, const struct list *list, const char *entries,
                        const char *ours, enum place place)
{
    for (bool more = *entries; more; more = *entries++) {
        int length = (int)strcspn(entries, list->separators);
        struct gs_text entry = GS_TEXT(PATH_MAX);
        gs_text_add(&entry, "%.*s", length, entries);
        if (list->place_of(entry.data, ours) == place)
            gs_text_add(out, place == BEFORE_OURS ? "%.*s:" : ":%.*s", length, entries);
        entries += length;
    }
}

static bool insert(const struct list *list, const char *ours)
{
    const char *before = getenv(list->variable);
    before = before ? before : "";
    struct gs_text after = {.capacity = strlen(before) + strlen(ours) + sizeof ":"};
    after.data = malloc(after.capacity);
    if (!after.data) {
        gs_say_always("cannot set %s: %m", list->variable);
        return false;
    }
    add_entries(&after, list, before, ours, BEFORE_OURS);
    gs_text_add(&after, "%s", ours);
    add_entries(&after, list, before, ours, AFTER_OURS);
    run_export(list->variable, after.data);
    free(after.data);
    return true;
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
    return insert(&folders, path) && insert(&preloads, slash + 1);
}

bool run_preload_library(void)
{
    char *path = find_library();
    bool added = path && (strpbrk(path, PRELOAD_SEPARATORS "$") ? preload_by_name(path)
                                                                : insert(&preloads, path));
    free(path);
    return added;
}
