/*
 * The environment as the process has it now, with what it started with underneath.
 *
 * Programs clear their environment, or write a title over its first strings, long before they start
 * CUDA. So a constructor copies it. Every preloaded process pays for that, so the copy goes into
 * static memory, with no allocation and no system call. A config file may use any variable, but
 * ours are copied first, in case the rest do not fit.
 */
#include "settings/sources.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Assignments, each with its NUL, and then an empty one. */
static char at_start[128 << 10];

static bool is_ours(const char *assignment)
{
#define STARTS_WITH(prefix)                                                                        \
    (*assignment == *(prefix) && strncmp(assignment, prefix, sizeof(prefix) - 1) == 0)
    return STARTS_WITH(GS_PREFIX) || STARTS_WITH(GS_HAMI_VARIABLE) || STARTS_WITH("HOME=") ||
           STARTS_WITH("XDG_") || STARTS_WITH("TMPDIR=");
}

static char *copy_some(char *end, char **variables, bool ours)
{
    for (; *variables; variables++) {
        size_t size = is_ours(*variables) == ours ? strlen(*variables) + 1 : 0;
        if (size > 1 && size < (size_t)(at_start + sizeof at_start - end))
            end = mempcpy(end, *variables, size);
    }
    return end;
}

/* glibc passes the first array, even if an earlier constructor has called clearenv. */
__attribute__((constructor)) static void copy_environment(int argc, char **argv, char **variables)
{
    (void)argc, (void)argv;
    if (variables && !getauxval(AT_SECURE))
        copy_some(copy_some(at_start, variables, true), variables, false);
}

static const char *after(const char *assignment)
{
    return assignment + strlen(assignment) + 1;
}

const char *gs_getenv(const char *name)
{
    const char *value = secure_getenv(name);
    if (value)
        return value;
    size_t length = strlen(name);
    for (const char *assignment = at_start; *assignment; assignment = after(assignment))
        if (strncmp(assignment, name, length) == 0 && assignment[length] == '=')
            return assignment + length + 1;
    return NULL;
}

void gs_each_variable(void (*visit)(struct gs_sources *, const char *assignment),
                      struct gs_sources *sources)
{
    for (char **assignment = environ; assignment && *assignment; assignment++)
        if (is_ours(*assignment))
            visit(sources, *assignment);
    for (const char *assignment = at_start; is_ours(assignment); assignment = after(assignment)) {
        struct gs_text name = GS_TEXT(128);
        gs_text_add(&name, "%.*s", (int)strcspn(assignment, "="), assignment);
        if (!name.cut && !getenv(name.data))
            visit(sources, assignment);
    }
}

/* setenv gives a new value a new address. Only putenv's strings can change in place. */
uint64_t gs_environment_hash(void)
{
    uint64_t hash = GS_HASH_SEED;
    for (char **assignment = environ; assignment && *assignment; assignment++)
        hash = is_ours(*assignment) ? gs_hash(hash, *assignment, strlen(*assignment))
                                    : gs_hash(hash, assignment, sizeof *assignment);
    return hash;
}
