/* The report as one HTML page. */
#ifndef GPUSHIM_REPORT_PAGE_H
#define GPUSHIM_REPORT_PAGE_H

#include "../explain/diagnosis.h"

/* `skipped` is a sentence about what could not be read, or empty. */
void page_write(FILE *out, const struct digest *digest, const struct diagnosis *diagnosis,
                const char *skipped);

#endif
