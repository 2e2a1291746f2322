/* The file is opened for each line: the program may close any descriptor and reuse its number. */
#include "record/file.h"

#include "process/files.h"
#include "record/origin.h"
#include "settings/say.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE (64 * GS_MIB)

static struct {
    char path[PATH_MAX];
    bool named_by_user; /* and so may be a link */
    bool written;
    bool warned;
    bool ends_mid_line;
} file;

static bool use_state_folder(struct gs_text *path, const char *variable, const char *below)
{
    const char *root = secure_getenv(variable);
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%s%s/gpushim", root ? root : "", below);
    return root && *root == '/' && gs_make_folders(path->data) && access(path->data, W_OK) == 0;
}

/* Anyone can have made a folder of our name in /tmp. */
static bool use_temporary_folder(struct gs_text *path)
{
    const char *root = secure_getenv("TMPDIR");
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%s/gpushim", root && *root == '/' ? root : "/tmp");
    if (gs_make_private_folder(path->data))
        return true;
    gs_text_add(path, "-%u", geteuid());
    return gs_make_private_folder(path->data);
}

static void add_own_file_name(struct gs_text *path)
{
    struct gs_time now = gs_time_now();
    gs_text_add(path, "%s%.10sT%.2s%.2s%.2sZ-%s-%d.jsonl",
                path->data[path->length - 1] == '/' ? "" : "/", now.text, now.text + 11,
                now.text + 14, now.text + 17, gs_host_name().text, getpid());
}

static void expand(struct gs_text *path, const char *pattern)
{
    for (const char *c = pattern; *c; c++) {
        bool escape = c[0] == '%' && c[1] && strchr("ph%", c[1]);
        c += escape;
        if (escape && *c == 'p')
            gs_text_add(path, "%d", getpid());
        else if (escape && *c == 'h')
            gs_text_add(path, "%s", gs_host_name().text);
        else
            gs_text_add(path, "%c", *c);
    }
}

static void use_named_path(struct gs_text *path)
{
    expand(path, gs_settings()->log.path);
    char *last_slash = strrchr(path->data, '/');
    if (last_slash) {
        *last_slash = '\0';
        gs_make_folders(path->data);
        *last_slash = '/';
    }
    struct stat status;
    file.named_by_user = stat(path->data, &status) != 0 || !S_ISDIR(status.st_mode);
    if (!file.named_by_user)
        add_own_file_name(path);
}

static bool choose_path(void)
{
    struct gs_text path = {.data = file.path, .capacity = sizeof file.path};
    if (gs_settings()->log.kind == GS_LOG_PATH)
        use_named_path(&path);
    else if (use_state_folder(&path, "XDG_STATE_HOME", "") ||
             use_state_folder(&path, "HOME", "/.local/state") || use_temporary_folder(&path))
        add_own_file_name(&path);
    else
        return false;
    errno = ENAMETOOLONG;
    return !path.cut;
}

static bool write_line(int descriptor, const char *line, size_t length)
{
    struct stat status;
    if (fstat(descriptor, &status) == 0 && (uint64_t)status.st_size + length > LARGEST_FILE) {
        errno = EFBIG;
        return false;
    }
    if (file.ends_mid_line && !gs_write_all(descriptor, "\n", 1, GS_AT_END))
        return false;
    file.ends_mid_line = !gs_write_all(descriptor, line, length, GS_AT_END);
    return !file.ends_mid_line;
}

static bool append_to_file(const char *line, size_t length)
{
    if (!file.written && !choose_path())
        return false;
    /* O_NONBLOCK, because a named pipe with no reader must not hang the job. */
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int descriptor = open(file.path, flags | (file.named_by_user ? 0 : O_NOFOLLOW), 0600);
    if (descriptor < 0)
        return false;
    file.written = true;
    bool written = write_line(descriptor, line, length);
    int error = errno;
    close(descriptor);
    errno = error;
    return written;
}

void gs_log_file_append(const char *line, size_t length)
{
    if (gs_settings()->log.kind == GS_LOG_STDERR) {
        gs_write_all(STDERR_FILENO, line, length, GS_AT_END);
    } else if (!append_to_file(line, length) && !file.warned) {
        file.warned = true;
        gs_say(GS_NORMAL, "cannot write the log %s: %m", file.path);
    }
}

const char *gs_log_file_path(void)
{
    return file.written ? file.path : NULL;
}

void gs_log_file_forget(void)
{
    memset(&file, 0, sizeof file);
}
