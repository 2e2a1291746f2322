#include "group/runtime_dir.h"

#include "base/files.h"
#include "settings/settings.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool is_usable(const struct gs_text *path)
{
    errno = ENAMETOOLONG;
    return !path->cut && gs_make_private_folder(path->data) && access(path->data, W_OK) == 0;
}

static bool use_folder_in(struct gs_text *path, const char *shared)
{
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%s/gpushim-runtime-%u", shared, geteuid());
    return is_usable(path);
}

static bool use_named_folder(struct gs_text *path, const char *named)
{
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%s", named);
    /* A trailing slash would make the check follow a link. */
    while (path->length > 1 && path->data[path->length - 1] == '/')
        gs_text_cut_to(path, path->length - 1);
    return is_usable(path) || (errno == EPERM && use_folder_in(path, named));
}

/*
 * systemd empties XDG_RUNTIME_DIR and a user's files in /dev/shm at logout, under running jobs.
 * TMPDIR can differ between the members of a group, or be on a network.
 */
bool gs_runtime_dir(struct gs_text *path)
{
    if (*gs_settings()->runtime_dir)
        return use_named_folder(path, gs_settings()->runtime_dir);
    return use_folder_in(path, "/tmp") || use_folder_in(path, "/var/tmp") ||
           use_folder_in(path, "/dev/shm");
}
