#include "run.h"

#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MOST_INTERPRETERS 4 /* as many as the kernel follows */

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool search_path(const char *name, bool (*will_do)(const char *), struct gs_text *path)
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH");
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        gs_text_cut_to(path, 0);
        gs_text_add(path, "%.*s%s%s", length, folders, length ? "/" : "", name);
        if (will_do(path->data))
            return true;
        folders += length;
        if (!*folders)
            return false;
    }
}

bool run_locate_program(const char *name, struct gs_text *path)
{
    return search_path(name, is_executable, path);
}

static bool read_at(const char *path, void *data, size_t bytes, uint64_t offset)
{
    memset(data, 0, bytes);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    ssize_t got = pread(descriptor, data, bytes, (off_t)offset);
    close(descriptor);
    return got > 0;
}

/* Replaces a script's path with its interpreter's. */
static bool step_to_interpreter(struct gs_text *path)
{
    char start[256] = "";
    if (!read_at(path->data, start, sizeof start - 1, 0) || !gs_starts_with(start, "#!"))
        return false;
    const char *name = start + 2 + strspn(start + 2, " \t");
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%.*s", (int)strcspn(name, " \t\n"), name);
    return true;
}

static bool read_elf_header(const char *path, ElfW(Ehdr) * file)
{
    return read_at(path, file, sizeof *file, 0) && memcmp(file->e_ident, ELFMAG, SELFMAG) == 0;
}

static const char *linking_obstacle(const char *path)
{
    ElfW(Ehdr) file;
    if (!read_elf_header(path, &file))
        return NULL;
    if (file.e_ident[EI_CLASS] != ELFCLASS64)
        return "is a 32-bit program";
    for (uint64_t i = 0; i < file.e_phnum; i++) {
        ElfW(Phdr) segment;
        char loader[256] = "";
        if (!read_at(path, &segment, sizeof segment, file.e_phoff + i * file.e_phentsize))
            return NULL;
        if (segment.p_type == PT_INTERP &&
            read_at(path, loader, sizeof loader - 1, segment.p_offset))
            return strstr(loader, "ld-musl") ? "is built for musl and not for glibc" : NULL;
    }
    /* The loader names no loader either. */
    const char *name = gs_file_name(path);
    return gs_starts_with(name, "ld-") || gs_starts_with(name, "ld.so") ? NULL
                                                                        : "is statically linked";
}

static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (status.st_mode & S_ISUID)
        return "is set-uid";
    if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP)
        return "is set-gid";
    return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0
               ? "has file capabilities"
               : NULL;
}

void run_check_program(const char *name)
{
    const struct gs_settings *settings = gs_settings();
    struct gs_text path = GS_TEXT(PATH_MAX);
    if (settings->mode == GS_MODE_OFF || gs_is_excluded(settings, gs_file_name(name)) ||
        !run_locate_program(name, &path))
        return;
    for (int steps = 0; steps < MOST_INTERPRETERS && step_to_interpreter(&path);)
        steps++;

    enum gs_verbosity level = settings->limit.is_set ? GS_QUIET : GS_NORMAL;
    const char *obstacle = privilege_obstacle(path.data);
    if (obstacle)
        gs_say(level,
               "warning: %s %s. Where that changes its rights the loader drops LD_PRELOAD, and "
               "neither it nor what it starts is protected",
               path.data, obstacle);
    else if ((obstacle = linking_obstacle(path.data)))
        gs_say(level, "warning: %s %s, so LD_PRELOAD cannot reach it and it is not protected",
               path.data, obstacle);
}

/* The kernel says "no such file" of a program that is there, when its interpreter is not. */
static void explain_missing(const char *name)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    if (!run_locate_program(name, &path))
        gs_say_always("%s: command not found", name);
    else if (!step_to_interpreter(&path))
        gs_say_always("cannot run %s: the loader that it was built for is missing", name);
    else if (strchr(path.data, '\r'))
        gs_say_always("cannot run %s: its lines end in CRLF, as on Windows", name);
    else
        gs_say_always("cannot run %s: its interpreter %s is missing", name, path.data);
}

int run_exec_program(char **argv)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    ElfW(Ehdr) header;
    /* execvp would hand a program for another machine to sh, as a script. */
    if (run_locate_program(*argv, &path) && read_elf_header(path.data, &header))
        execv(path.data, argv);
    else
        execvp(*argv, argv);
    int error = errno;
    /* A folder in PATH that we may not enter gives EACCES for any name. */
    if (error == ENOENT ||
        (error == EACCES && !strchr(*argv, '/') && !search_path(*argv, exists, &path))) {
        explain_missing(*argv);
        return EXIT_NOT_FOUND;
    }
    gs_say_always("cannot run %s: %s", *argv, strerror(error));
    return EXIT_CANNOT_EXECUTE;
}
