/* What a status means for the log. */
#ifndef GS_RECORD_ROUTINE_H
#define GS_RECORD_ROUTINE_H

#include "base/call.h"

/* CUDA_ERROR_NOT_READY from a query. */
bool gs_is_answer(const struct gs_call *call, int status);

/* A failure that healthy programs cause on purpose. */
bool gs_is_routine(const struct gs_call *call, int status);

/* A driver status after which the context is dead. */
bool gs_is_sticky(int driver_status);

#endif
