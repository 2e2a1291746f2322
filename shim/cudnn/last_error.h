/*
 * cuDNN 9 keeps one error text for each thread, and clears it when it is read. Calls of our own
 * that may fail go between these two, so that the program reads its own text and never ours. They
 * nest.
 */
#ifndef GS_CUDNN_LAST_ERROR_H
#define GS_CUDNN_LAST_ERROR_H

#include "vendor/cudnn.h"

void gs_cudnn_begin_probing(struct gs_library *library);
void gs_cudnn_end_probing(struct gs_library *library);

#endif
