/*
 * cuDNN 9 keeps one error text for each thread, and clears it when it is read. gpushim's own
 * queries often fail, and would replace it. So they go between these two calls, and the program
 * then reads its own text and never ours. Pairs may nest.
 */
#ifndef GS_CUDNN_LAST_ERROR_H
#define GS_CUDNN_LAST_ERROR_H

#include "vendor/cudnn.h"

void gs_cudnn_save_error_text(struct gs_library *library);
void gs_cudnn_restore_error_text(struct gs_library *library);

#endif
