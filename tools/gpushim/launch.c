/*
 * A job is started in three steps: find libgpushim.so, put it into LD_PRELOAD, and exec.
 *
 * The loader ignores a preload that it cannot use, and the job then runs with no limit. So most of
 * this file looks for the ways in which that can happen, and says so first: a library that does not
 * load, a path that LD_PRELOAD cannot hold, and a program that is static, set-uid or of another
 * kind.
 */
#include "launch.h"

#include "base/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#ifdef __aarch64__
#define TRIPLET "aarch64-linux-gnu"
#else
#define TRIPLET "x86_64-linux-gnu"
#endif

const char *loaded_path(void *handle)
{
    struct link_map *map = NULL;
    return handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : NULL;
}

/* `command` is a name that this program goes by. `found` has room for PATH_MAX bytes. */
static bool find_near(const char *command, char *found)
{
    static const char *const folders[] = {"", "../lib/", "../lib64/", ("../lib/" TRIPLET "/")};
    char real[PATH_MAX];
    if (!command || !strchr(command, '/') || !realpath(command, real))
        return false;
    const char *folder = dirname(real);
    for (size_t i = 0; i < GS_COUNT(folders); i++)
        if (realpath(FORMAT("%s/%s" LIBRARY_NAME, folder, folders[i]), found))
            return true;
    return false;
}

const char *find_library(void)
{
    static char path[PATH_MAX];
    /* There may be no /proc, and under `ld.so gpushim` the kernel knows only of the loader. */
    bool is_near = find_near("/proc/self/exe", path) ||
                   find_near((const char *)getauxval(AT_EXECFN), path) ||
                   find_near(program_invocation_name, path);
    /* The loader would skip a preload that it cannot use, and the job would run with no limit. */
    const char *loaded = loaded_path(dlopen(is_near ? path : LIBRARY_NAME, RTLD_LAZY | RTLD_LOCAL));
    if (loaded && (is_near || realpath(loaded, path)))
        return path;
    if (is_near)
        gs_say_always("cannot load the library: %s", dlerror());
    else
        gs_say_always("cannot find " LIBRARY_NAME " beside this command, in ../lib from it, or on "
                      "the loader's path. Keep the two together when you copy them");
    return NULL;
}

void export_variable(const char *variable, const char *value)
{
    if (!value || setenv(variable, value, true) != 0)
        DIE(EXIT_RUN_FAILED, "cannot set %s: %m", variable);
}

/* Where the loader splits each list. Neither has an escape, and both replace $LIB and the like. */
#define PRELOAD_SEPARATORS ": "
#define SEARCH_SEPARATORS ":;"

enum place {
    BEFORE_OURS,
    AFTER_OURS,
    DROPPED
};

/* Where an entry that the user already has goes, in LD_PRELOAD or in LD_LIBRARY_PATH. */
static enum place place_of(const char *entry, const char *ours, bool is_preload)
{
    const char *name = gs_file_name(entry);
    /* Our folder goes last, where it hides none of the user's libraries. */
    if (!is_preload)
        return strcmp(entry, ours) == 0 ? DROPPED : BEFORE_OURS;
    /* Two copies of the library would count every allocation twice. */
    if (!*entry || strcmp(name, gs_file_name(ours)) == 0)
        return DROPPED;
    /* A sanitizer insists on being first. A cuFFT or cuDNN ahead of us would get the calls. */
    bool is_sanitizer = gs_starts_with(name, "libasan.so") || gs_starts_with(name, "libtsan.so") ||
                        gs_starts_with(name, "libclang_rt.");
    return is_sanitizer ? BEFORE_OURS : AFTER_OURS;
}

static void insert(const char *variable, const char *separators, const char *ours)
{
    const char *given = getenv(variable), *list = given ? given : "";
    bool is_preload = strcmp(variable, "LD_PRELOAD") == 0;
    char *joined = NULL;
    size_t size;
    FILE *out = open_memstream(&joined, &size);
    for (enum place place = BEFORE_OURS; out && place != DROPPED; place++) {
        char *copy = strdupa(list), *rest = *list ? copy : NULL;
        fputs(place == AFTER_OURS ? ours : "", out);
        for (const char *entry; (entry = strsep(&rest, separators));)
            if (place_of(entry, ours, is_preload) == place)
                fprintf(out, place == BEFORE_OURS ? "%s:" : ":%s", entry);
    }
    export_variable(variable, out && fclose(out) == 0 ? joined : NULL);
    free(joined);
}

void preload_library(void)
{
    const char *path = find_library();
    if (!path)
        exit(EXIT_RUN_FAILED);
    /* LD_PRELOAD cannot hold a space, but LD_LIBRARY_PATH can, so such a path is preloaded by name.
     */
    if (strpbrk(path, PRELOAD_SEPARATORS "$")) {
        const char *obstacle = strpbrk(path, SEARCH_SEPARATORS "$");
        if (obstacle)
            DIE(EXIT_RUN_FAILED,
                "the loader cannot preload %s, because its path has a '%c'. Move "
                "gpushim to a folder without one",
                path, *obstacle);
        insert("LD_LIBRARY_PATH", SEARCH_SEPARATORS, dirname(FORMAT("%s", path)));
        path = gs_file_name(path);
    }
    insert("LD_PRELOAD", PRELOAD_SEPARATORS, path);
}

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

bool locate_program(const char *name, struct gs_text *path)
{
    return search_path(name, is_executable, path);
}

static bool read_at(const char *path, void *data, size_t bytes, uint64_t offset)
{
    memset(data, 0, bytes);
    int descriptor = gs_file_open(AT_FDCWD, path, O_RDONLY, 0);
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
    /* The loader itself has no PT_INTERP either, but it does honour LD_PRELOAD. */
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

void check_program(const char *name)
{
    const struct gs_settings *settings = gs_settings();
    struct gs_text path = GS_TEXT(PATH_MAX);
    if (settings->mode == GS_MODE_OFF || gs_is_excluded(settings, gs_file_name(name)) ||
        !locate_program(name, &path))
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
static _Noreturn void die_of_missing_file(const char *name)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    if (!locate_program(name, &path))
        DIE(EXIT_NOT_FOUND, "%s: command not found", name);
    if (!step_to_interpreter(&path))
        DIE(EXIT_NOT_FOUND, "cannot run %s: the loader that it was built for is missing", name);
    if (strchr(path.data, '\r'))
        DIE(EXIT_NOT_FOUND, "cannot run %s: its lines end in CRLF, as on Windows", name);
    DIE(EXIT_NOT_FOUND, "cannot run %s: its interpreter %s is missing", name, path.data);
}

void exec_program(char **argv)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    ElfW(Ehdr) header;
    /* execvp would hand a program for another machine to sh, as a script. */
    if (locate_program(*argv, &path) && read_elf_header(path.data, &header))
        execv(path.data, argv);
    else
        execvp(*argv, argv);
    int error = errno;
    /* A folder in PATH that we may not enter gives EACCES for any name. */
    if (error == ENOENT ||
        (error == EACCES && !strchr(*argv, '/') && !search_path(*argv, exists, &path)))
        die_of_missing_file(*argv);
    DIE(EXIT_CANNOT_EXECUTE, "cannot run %s: %s", *argv, strerror(error));
}

pid_t fork_child(void)
{
    fflush(stdout);
    /* If our parent ignored SIGCHLD, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child < 0)
        DIE(EXIT_RUN_FAILED, "cannot start a process: %m");
    return child;
}

int wait_for_child(pid_t child)
{
    int status = 0;
    if (waitpid(child, &status, 0) != child)
        DIE(EXIT_RUN_FAILED, "cannot wait for a process: %m");
    return status;
}
