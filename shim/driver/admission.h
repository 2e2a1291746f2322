#ifndef GS_DRIVER_ADMISSION_H
#define GS_DRIVER_ADMISSION_H

/* Counts the contexts from cuCtxCreate, which the driver does not list. */
void gs_count_created_contexts(int change);

#endif
