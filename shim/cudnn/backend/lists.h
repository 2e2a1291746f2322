/* The results of the backend's heuristics, with the configurations that fit first. */
#ifndef GS_CUDNN_BACKEND_LISTS_H
#define GS_CUDNN_BACKEND_LISTS_H

#include "base/call.h"

/* Fills the caller's configurations in a new order, and notes them. 0 if the library's own order
 * should stand. */
long gs_backend_list(struct gs_call *call, void *heuristics, void **configs, long capacity);

#endif
