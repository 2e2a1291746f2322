/*
 * A framework's release, from the name of the NAME-RELEASE.dist-info folder that pip and conda put
 * beside its package. Asking Python would need the interpreter's lock.
 */
#include "base/files.h"
#include "frameworks/known.h"

#include <stdlib.h>
#include <string.h>

/* The length of the release in a folder's name, which then starts at `*release`, or 0. */
static int release_in(const char *folder, const struct gs_framework *framework,
                      const char **release)
{
    const char *end = strstr(folder, ".dist-info");
    for (size_t i = 0; end && i < GS_COUNT(framework->distributions); i++) {
        const char *name = framework->distributions[i];
        if (name && gs_starts_with(folder, name) && folder[strlen(name)] == '-') {
            *release = folder + strlen(name) + 1;
            return (int)(end - *release);
        }
    }
    return 0;
}

static struct gs_short_text find_release(const struct gs_framework *framework)
{
    struct gs_short_text found = {{0}};
    const char *library = gs_path_of(framework),
               *end = library ? strstr(library, "-packages/") : NULL;
    if (!end)
        return found;
    GS_PATH_TEXT(path);
    gs_text_add(&path, "%.*s-packages", (int)(end - library), library);
    DIR *packages = gs_folder_open(path.data);
    if (!packages)
        return found;
    for (const struct dirent *entry; !*found.text && (entry = readdir(packages));) {
        const char *release = "";
        int length = release_in(entry->d_name, framework, &release);
        gs_text_add(&(struct gs_text){.data = found.text, .capacity = sizeof found.text}, "%.*s",
                    length, release);
    }
    closedir(packages);
    return found;
}

void gs_describe_framework(struct gs_text *text, const struct gs_framework *framework)
{
    struct gs_short_text release = find_release(framework);
    gs_text_add(text, "%s%s%s", framework->name, *release.text ? " " : "", release.text);
}

int gs_release_number(const struct gs_framework *framework)
{
    struct gs_short_text release = find_release(framework);
    char *rest;
    long major = strtol(release.text, &rest, 10);
    return *rest == '.' ? (int)(major * 1000 + strtol(rest + 1, NULL, 10)) : 0;
}
