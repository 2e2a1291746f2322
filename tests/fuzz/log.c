/* The log's readers, whole: `explain` in both forms, and `report` in both. */
#include "../../tools/gpushim/commands.h"
#include "fuzz.h"

#include <jansson.h>

int usage_of(const char *command, const char *bad_argument)
{
    (void)command, (void)bad_argument;
    abort();
}

static void check_trace(const char *path)
{
    json_t *trace = json_load_file(path, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    HOLDS(trace);
    json_decref(trace);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *log = file_holding(data, size);
    int status = command_explain(3, (char *[]){"explain", size % 2 ? "--json" : "--", log, NULL});
    HOLDS(status == 0 || status == EXIT_USAGE);
    char *report = size / 2 % 2 ? "report.json" : "report.html";
    HOLDS(command_report(4, (char *[]){"report", log, "-o", report, NULL}) == status);
    if (status == 0 && strcmp(report, "report.json") == 0)
        check_trace(report);
    return 0;
}
