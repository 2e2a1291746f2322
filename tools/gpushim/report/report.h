/* The parts of `gpushim report`. Each is in the file report_PART.c. */
#ifndef GPUSHIM_REPORT_H
#define GPUSHIM_REPORT_H

#include "../explain/diagnosis.h"

#include <stdio.h>

/* page: `skipped` is a sentence, or empty. */
void page_write(FILE *out, const struct story *story, const struct diagnosis *diagnosis,
                const char *skipped);
void page_text(FILE *out, const char *text);

/* page: the name of a kind of mark, which is also its class. */
const char *mark_name(enum mark_kind kind);

/* chart: one device of one process. Marks that name no device go on the process's first chart. */
void chart_write(FILE *out, const struct process *process, const struct series *series);

/* trace: Chrome's trace event format, written as the log is read. */
struct trace {
    FILE *out;
    struct story *story;
    bool has_events;
};

void trace_begin(struct trace *trace);
void trace_take(const json_t *json, void *trace);
void trace_end(struct trace *trace, const struct diagnosis *diagnosis);

#endif
