/* A signature table from shim/vendor, in memory. */
#ifndef GENERATE_TABLE_H
#define GENERATE_TABLE_H

#include "vendor/api.h"

#define MAX_PARAMETERS 40
#define MAX_LIBRARIES 8
#define MAX_ROWS 2048

struct function {
    enum gs_role role;
    int since;
    const char *result;
    const char *name;
    const char *parameters[MAX_PARAMETERS];
    int parameter_count;
};

struct library {
    int major;
    const char *soname;
    int missing_status;
};

struct status {
    int code;
    const char *name;
};

struct table {
    const char *api;
    const char *prefix;
    bool versioned;
    struct library libraries[MAX_LIBRARIES];
    int library_count;
    struct function functions[MAX_ROWS];
    int function_count;
    struct status statuses[MAX_ROWS];
    int status_count;
    char text[1 << 18]; /* the file, which the strings above point into */
};

/* Exits with the file and line if the table is malformed. */
void table_read(struct table *table, const char *path);

#endif
