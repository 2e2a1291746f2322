/* The report in Chrome's trace event format, which Perfetto opens. */
#ifndef GPUSHIM_REPORT_TRACE_H
#define GPUSHIM_REPORT_TRACE_H

#include "../explain/diagnosis.h"
#include "../logs/reader.h"

/* Writes events as the log is read, and the cause at the end. False if the reader failed. */
bool trace_write(FILE *out, struct log_reader *reader, struct digest *digest);

#endif
