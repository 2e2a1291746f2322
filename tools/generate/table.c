#include "table.h"

#include "vendor/stem.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

static bool read_number(char **rest, int *number)
{
    char *word = strsep(rest, " "), *end = word;
    if (word)
        *number = (int)strtol(word, &end, 10);
    return end != word && !*end;
}

static bool read_parameters(struct function *function, char *list)
{
    if (strcmp(list, "void") == 0)
        return true;
    while (list && function->parameter_count < MAX_PARAMETERS) {
        char *type = strsep(&list, ",");
        function->parameters[function->parameter_count++] = type + strspn(type, " ");
    }
    return !list;
}

static bool read_function(struct table *table, enum gs_role role, char *rest)
{
    if (table->function_count == MAX_ROWS)
        return false;
    struct function *function = &table->functions[table->function_count++];
    function->role = role;
    if (!read_number(&rest, &function->since) || !rest)
        return false;
    char *result = strsep(&rest, "(");
    char *name = strrchr(result, ' ');
    char *parameters = strsep(&rest, ")");
    if (!name || !rest)
        return false;
    *name = '\0';
    function->result = result;
    function->name = name + 1;
    bool can_wrap = !strcmp(result, "int") || (!strcmp(result, "void") && role == GS_ROLE_HOOK);
    if (role == GS_ROLE_REPEAT && table->versioned)
        return false;
    return (can_wrap || role == GS_ROLE_CALL) && read_parameters(function, parameters);
}

static bool read_library(struct table *table, char *rest)
{
    if (table->library_count == MAX_LIBRARIES)
        return false;
    struct library *library = &table->libraries[table->library_count++];
    if (!read_number(&rest, &library->major))
        return false;
    library->soname = strsep(&rest, " ");
    return read_number(&rest, &library->missing_status);
}

static bool read_status(struct table *table, char *rest)
{
    if (table->status_count == MAX_ROWS)
        return false;
    struct status *status = &table->statuses[table->status_count++];
    bool numbered = read_number(&rest, &status->code);
    status->name = rest;
    return numbered && rest;
}

static bool is_for_signatures_script(const char *word)
{
    return !strcmp(word, "headers") || !strcmp(word, "status-type") || !strcmp(word, "rows") ||
           !strcmp(word, "other-releases");
}

static bool read_row(struct table *table, char *rest)
{
    static const char *const roles[] = {[GS_ROLE_CALL] = "call",
                                        [GS_ROLE_WATCH] = "watch",
                                        [GS_ROLE_REPEAT] = "repeat",
                                        [GS_ROLE_HOOK] = "hook"};
    const char *word = strsep(&rest, " ");
    for (int role = GS_ROLE_CALL; role <= GS_ROLE_HOOK; role++)
        if (!strcmp(word, roles[role]))
            return read_function(table, role, rest);
    if (!strcmp(word, "library"))
        return read_library(table, rest);
    if (!strcmp(word, "status"))
        return read_status(table, rest);
    if (!strcmp(word, "api"))
        table->api = rest;
    else if (!strcmp(word, "prefix"))
        table->prefix = rest;
    else if (!strcmp(word, "versioned"))
        table->versioned = true;
    else
        return !*word || *word == '#' || is_for_signatures_script(word);
    return true;
}

static int by_stem(const void *left, const void *right)
{
    const char *a = ((const struct function *)left)->name;
    const char *b = ((const struct function *)right)->name;
    int order = gs_compare_stems(a, gs_stem_length(a), b, gs_stem_length(b));
    return order ? order : strcmp(a, b);
}

void table_read(struct table *table, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        err(1, "%s", path);
    size_t length = fread(table->text, 1, sizeof table->text - 1, file);
    if (!feof(file))
        errx(1, "%s: could not read more than %zu bytes", path, length);
    fclose(file);

    char *rest = table->text;
    for (int line = 1; rest; line++)
        if (!read_row(table, strsep(&rest, "\n")))
            errx(1, "%s:%d: malformed row", path, line);
    if (!table->api || !table->prefix || !table->library_count)
        errx(1, "%s: needs an api, a prefix and a library", path);
    qsort(table->functions, (size_t)table->function_count, sizeof *table->functions, by_stem);
}
