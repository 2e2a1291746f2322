/* The results of the backend's heuristics, with the configurations that fit first. */
#ifndef GS_CUDNN_BACKEND_LISTS_H
#define GS_CUDNN_BACKEND_LISTS_H

#include "base/call.h"

/* Fills the program's configurations in a new order. It returns 0 if cuDNN's order should stand. */
long gs_backend_list(struct gs_call *call, void *heuristics, void **configs, long capacity);

#endif
