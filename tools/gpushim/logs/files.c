#include "files.h"

#include "logformat/folder.h"
#include "settings/settings.h"

#include <err.h>
#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_file(struct log_files *list, const char *path, struct stat status, bool is_named)
{
    char *copy = is_named ? NULL : realpath(path, NULL);
    struct log_file file = {copy ? copy : strdup(path), status, is_named};
    list->files = reallocarray(list->files, list->count + 1, sizeof file);
    if (!list->files || !file.path)
        err(2, "cannot list the logs");
    list->files[list->count++] = file;
}

static bool add_folder(struct log_files *list, const char *path)
{
    if (access(path, R_OK | X_OK) != 0)
        return false;
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return false;
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F)
            add_file(list, entry->fts_path, *entry->fts_statp, false);
    fts_close(tree);
    return true;
}

bool log_files_add(struct log_files *list, const char *path)
{
    struct stat status = {0};
    if (strcmp(path, STANDARD_INPUT) != 0 && stat(path, &status) != 0)
        return false;
    if (S_ISDIR(status.st_mode))
        return add_folder(list, path);
    add_file(list, path, status, true);
    return true;
}

/* Adds the files that a `log` setting can stand for, with any pid for %p and any host for %h. */
static void add_matches(struct log_files *list, const char *setting)
{
    struct gs_text pattern = GS_TEXT((size_t)2 * PATH_MAX);
    for (const char *c = setting; *c; c++) {
        bool escape = c[0] == '%' && c[1] && strchr("ph%", c[1]);
        c += escape;
        if (escape && *c != '%')
            gs_text_add(&pattern, "*");
        else
            gs_text_add(&pattern, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    }
    glob_t found = {0};
    if (glob(pattern.data, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            log_files_add(list, found.gl_pathv[i]);
    globfree(&found);
}

/* Another user may have made the folder under /tmp, so its owner is checked before it is read. */
static bool is_own_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Whether the folder, or the nearest of its parents that exists, can be written. It cuts `path`. */
static bool could_be_written(char *path)
{
    while (access(path, W_OK) != 0) {
        char *slash = strrchr(path, '/');
        if (errno != ENOENT || !slash || slash == path)
            return false;
        *slash = '\0';
    }
    return true;
}

void log_files_add_default(struct log_files *list, struct gs_text *place)
{
    const struct gs_log_setting *setting = &gs_settings()->log;
    if (setting->kind == GS_LOG_PATH) {
        gs_text_add(place, "%s", setting->path);
        add_matches(list, setting->path);
        return;
    }
    /* The library moves on from a folder only if it cannot write there. */
    struct gs_text folder = GS_TEXT(PATH_MAX);
    for (int nth = 0; nth < GS_LOG_FOLDER_CHOICES; nth++) {
        if (!gs_log_folder_choice(&folder, nth))
            continue;
        if (!place->length)
            gs_text_add(place, "%s", folder.data);
        if (nth < GS_LOG_FOLDERS_AT_HOME || is_own_folder(folder.data))
            add_folder(list, folder.data);
        if (nth < GS_LOG_FOLDERS_AT_HOME && could_be_written(folder.data))
            return;
    }
}

static int oldest_first(const void *left, const void *right)
{
    const struct log_file *a = left, *b = right;
    struct timespec x = a->status.st_mtim, y = b->status.st_mtim;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec < y.tv_sec ? -1 : 1;
    return x.tv_nsec != y.tv_nsec ? (int)(x.tv_nsec - y.tv_nsec) : strverscmp(a->path, b->path);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Two entries for one file have the same time, so only the end of the sorted list is searched. */
static bool is_listed(const struct log_file *kept, size_t count, const struct stat *file)
{
    while (count-- && kept[count].status.st_mtime == file->st_mtime)
        if (is_same_file(&kept[count].status, file))
            return true;
    return false;
}

void log_files_sort(struct log_files *list)
{
    if (list->count)
        qsort(list->files, list->count, sizeof *list->files, oldest_first);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (is_listed(list->files, kept, &list->files[i].status))
            free(list->files[i].path);
        else
            list->files[kept++] = list->files[i];
    list->count = kept;
}

bool log_files_include(const struct log_files *list, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    for (size_t i = 0; exists && i < list->count; i++)
        if (list->files[i].is_named && is_same_file(&list->files[i].status, &status))
            return true;
    return false;
}

void log_files_free(struct log_files *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->files[i].path);
    free(list->files);
}
