/* Writes the code that the signature tables imply, to stdout. */
#include "table.h"

#include "vendor/stem.h"

#include <err.h>
#include <stdio.h>

#define EACH(item, array, count)                                                                   \
    for (const __typeof__(*(array)) *(item) = (array); (item) < (array) + (count); (item)++)

/* Prints "first, int a0, void *a1", or only the names. `first` may be empty. */
static void print_list(const char *first, const struct function *function, bool with_types)
{
    printf("(%s", !*first && with_types && !function->parameter_count ? "void" : first);
    for (int i = 0; i < function->parameter_count; i++)
        printf("%s%s a%d", i || *first ? ", " : "", with_types ? function->parameters[i] : "", i);
    printf(")");
}

static const char *result_if_missing(const struct function *function)
{
    if (!strcmp(function->result, "void"))
        return "(void)0";
    return strcmp(function->result, "int") ? "0" : "library->missing_status";
}

static void print_declarations(const struct function *function)
{
    const char *name = function->name;
    printf("\ntypedef %s gs_type_%s", function->result, name);
    print_list("", function, true);
    printf(";\nstatic inline %s gs_real_%s", function->result, name);
    print_list("struct gs_library *library", function, true);
    printf("\n{\n    gs_type_%s *real = gs_library_function(library, GS_%s, false);\n", name, name);
    printf("    return real ? real");
    print_list("", function, false);
    printf(" : %s;\n}\n", result_if_missing(function));
    if (function->role == GS_ROLE_HOOK) {
        printf("%s gs_hook_%s", function->result, name);
        print_list("struct gs_call *call", function, true);
        printf(";\n");
    }
}

static void print_header(const struct table *table)
{
    const char *api = table->api;
    printf("#pragma once\n#include \"base/call.h\"\n#include \"vendor/library.h\"\n");
    printf("#include \"vendor/%s_types.h\"\n\n", api);
    printf("extern const struct gs_api gs_%s_api;\n", api);
    printf(
        "extern __attribute__((visibility(\"hidden\"))) struct gs_library gs_%s_libraries[%d];\n",
        api, table->library_count);
    printf("\nenum {\n");
    EACH(function, table->functions, table->function_count)
        printf("    GS_%s,\n", function->name);
    printf("};\n");
    EACH(function, table->functions, table->function_count)
        print_declarations(function);
}

static bool is_same_family(const struct function *one, const struct function *other)
{
    return !gs_compare_stems(one->name, gs_stem_length(one->name), other->name,
                             gs_stem_length(other->name));
}

static int variants_left(const struct table *table, const struct function *function)
{
    int count = 1;
    while (function + count < table->functions + table->function_count &&
           is_same_family(function, function + count))
        count++;
    return count;
}

/* At most half full. Returns its mask. */
static unsigned print_hash_table(const struct table *table)
{
    static int by_hash[1 << 16];
    unsigned mask = 1;
    while (mask < 2 * (unsigned)table->function_count)
        mask = mask * 2 + 1;
    for (int first = 0; first < table->function_count;
         first += variants_left(table, &table->functions[first])) {
        const char *name = table->functions[first].name;
        unsigned hash = gs_hash_stem(name, gs_stem_length(name));
        while (by_hash[hash & mask])
            hash++;
        by_hash[hash & mask] = first + 1;
    }
    printf("static const uint16_t by_hash[] = {");
    for (unsigned i = 0; i <= mask; i++)
        printf("%s%d,", i % 16 ? " " : "\n    ", by_hash[i]);
    printf("\n};\n\n");
    return mask;
}

static void print_names(const struct table *table)
{
    printf("static const char names[] =\n");
    EACH(function, table->functions, table->function_count)
        printf("    \"%s\\0\"\n", function->name);
    EACH(status, table->statuses, table->status_count)
        printf("    \"%s\\0\"\n", status->name);

    size_t offset = 0;
    printf(";\n\nstatic const struct gs_function functions[] = {\n");
    EACH(function, table->functions, table->function_count) {
        printf("    {%zu, %d, %zu, %d, %d, %d},\n", offset, function->since,
               gs_stem_length(function->name), gs_is_per_thread_name(function->name),
               function->role, variants_left(table, function));
        offset += strlen(function->name) + 1;
    }
    printf("};\n\nstatic const struct gs_status statuses[] = {\n");
    EACH(status, table->statuses, table->status_count) {
        printf("    {%zu, %d},\n", offset, status->code);
        offset += strlen(status->name) + 1;
    }
    printf("};\n\n");
}

static void print_data(const struct table *table)
{
    const char *api = table->api;
    printf("#include \"%s_api.h\"\n\n", api);
    print_names(table);
    unsigned hash_mask = print_hash_table(table);
    printf("static void *_Atomic slots[%d][%d];\n", table->library_count, table->function_count);
    printf("struct gs_library gs_%s_libraries[] = {\n", api);
    EACH(library, table->libraries, table->library_count)
        printf("    {&gs_%s_api, \"%s\", %d, %d, .slots = slots[%td]},\n", api, library->soname,
               library->major, library->missing_status, library - table->libraries);
    printf("};\n\nconst struct gs_api gs_%s_api = {\"%s\", \"%s\", %d, names, functions, %d,\n",
           api, api, table->prefix, table->versioned, table->function_count);
    printf("    statuses, %d, gs_%s_libraries, %d, by_hash, %u};\n", table->status_count, api,
           table->library_count, hash_mask);
}

/* The macros are in shim/entry/wrapper.h. */
static const char *macro_of(const struct function *function)
{
    if (function->role == GS_ROLE_HOOK)
        return strcmp(function->result, "void") ? "HOOK" : "HOOK_VOID";
    return function->role == GS_ROLE_REPEAT ? "REPEAT" : "WATCH";
}

/* Prints "(a0, a1)", and for a call that can be repeated ", (&a0, &a1)" too. */
static void print_arguments(const struct function *function)
{
    print_list("", function, false);
    if (function->role != GS_ROLE_REPEAT)
        return;
    for (int i = 0; i < function->parameter_count; i++)
        printf("%s&a%d", i ? ", " : ", (", i);
    printf(")");
}

static void print_repeater(const struct function *function)
{
    printf("\nstatic int again_%s(struct gs_library *library, void *const *a)\n{\n",
           function->name);
    printf("    return gs_real_%s(library", function->name);
    for (int i = 0; i < function->parameter_count; i++)
        printf(", *(%s *)a[%d]", function->parameters[i], i);
    printf(");\n}\n");
}

/* The body that all majors share. */
static void print_wrapper(const struct table *table, const struct function *function)
{
    bool hooked = function->role == GS_ROLE_HOOK;
    printf("\nstatic %s %s wrap_%s", table->library_count > 1 ? "GS_SHARED" : "inline",
           function->result, function->name);
    print_list("struct gs_library *library", function, true);
    printf("\n{\n    GS_%s(%s, ", macro_of(function), function->name);
    print_arguments(function);
    if (hooked) {
        printf(", ");
        print_list("&call", function, false);
    }
    printf(");\n}\n");
}

static void print_forwarder(const char *kind, const struct function *function, int index,
                            const char *pointer)
{
    printf("%s %s%d_%s", function->result, kind, index, function->name);
    print_list("", function, true);
    printf(" { return wrap_%s", function->name);
    print_list(pointer, function, false);
    printf("; }\n");
}

static void print_watcher(const char *macro, const struct function *function, int index,
                          const char *pointer)
{
    printf("static GS_SELDOM ");
    print_forwarder("watched", function, index, pointer);
    printf("static int entry%d_%s", index, function->name);
    print_list("", function, true);
    printf(" { GS_%s(%s, ", macro, function->name);
    print_arguments(function);
    printf(", %s, watched%d_%s); }\n", pointer, index, function->name);
}

static void print_entry(const struct table *table, const struct function *function, int index)
{
    const struct library *library = &table->libraries[index];
    const char *name = function->name;
    char pointer[64];
    snprintf(pointer, sizeof pointer, "&gs_%s_libraries[%d]", table->api, index);
    if (function->role == GS_ROLE_WATCH) {
        print_watcher(table->versioned ? "WATCH_LIBRARY" : "WATCH_LEAF", function, index, pointer);
    } else if (function->role == GS_ROLE_REPEAT) {
        print_watcher("REPEAT_LEAF", function, index, pointer);
    } else {
        printf("static ");
        print_forwarder("entry", function, index, pointer);
    }
    if (table->versioned)
        printf("GS_EXPORT_VERSION(entry%d_%s, \"%s@%s\");\n", index, name, name, library->soname);
    else
        printf("GS_EXPORT(entry%d_%s, %s);\n", index, name, name);
}

static void print_entry_lookup(const struct table *table)
{
    printf("\ngs_entry_lookup gs_%s_entry;\nvoid *gs_%s_entry(int library, int function)\n{\n",
           table->api, table->api);
    printf("    switch (function * %d + library) {\n", table->library_count);
    EACH(function, table->functions, table->function_count)
        for (int i = 0; function->role != GS_ROLE_CALL && i < table->library_count; i++)
            printf("    case GS_%s * %d + %d: return (void *)entry%d_%s;\n", function->name,
                   table->library_count, i, i, function->name);
    printf("    default: return NULL;\n    }\n}\n");
}

static void print_wrappers(const struct table *table)
{
    printf("#include \"%s_api.h\"\n#include \"entry/wrapper.h\"\n", table->api);
    EACH(function, table->functions, table->function_count) {
        if (function->role == GS_ROLE_CALL)
            continue;
        if (function->role == GS_ROLE_REPEAT)
            print_repeater(function);
        print_wrapper(table, function);
        for (int i = 0; i < table->library_count; i++)
            print_entry(table, function, i);
    }
    print_entry_lookup(table);
}

static void print_index(const struct table *tables, int count)
{
    printf("#include \"entry/wrapper.h\"\n\n");
    EACH(table, tables, count)
        printf("extern const struct gs_api gs_%s_api;\ngs_entry_lookup gs_%s_entry;\n", table->api,
               table->api);
    printf("\nconst int gs_api_count = %d;\nconst struct gs_api *const gs_apis[] = {", count);
    EACH(table, tables, count)
        printf("&gs_%s_api, ", table->api);
    printf("};\ngs_entry_lookup *const gs_entry_lookups[] = {");
    EACH(table, tables, count)
        printf("gs_%s_entry, ", table->api);
    printf("};\n");
}

/*
 * An unversioned or weak reference binds to the first node even if it is not the default. An
 * empty first node keeps a probe for an absent cuFFT or cuDNN from finding our wrappers.
 */
static void print_version_script(const struct table *tables, int count)
{
    printf("GPUSHIM_NONE { local: gs_*; _*_start; _edata; _end; _init; _fini; };\n");
    EACH(table, tables, count)
        for (int i = 0; table->versioned && i < table->library_count; i++)
            printf("%s { };\n", table->libraries[i].soname);
}

int main(int argc, char **argv)
{
    static struct table tables[8];
    int count = argc - 2;
    if (count < 1 || count > 8)
        errx(2, "usage: generate header|data|wrappers TABLE, or generate index|versions TABLE...");
    for (int i = 0; i < count; i++)
        table_read(&tables[i], argv[i + 2]);

    printf("/* Generated from the tables in shim/vendor. */\n");
    if (!strcmp(argv[1], "header"))
        print_header(tables);
    else if (!strcmp(argv[1], "data"))
        print_data(tables);
    else if (!strcmp(argv[1], "wrappers"))
        print_wrappers(tables);
    else if (!strcmp(argv[1], "index"))
        print_index(tables, count);
    else if (!strcmp(argv[1], "versions"))
        print_version_script(tables, count);
    else
        errx(2, "cannot generate \"%s\"", argv[1]);
    return fflush(stdout) != 0;
}
