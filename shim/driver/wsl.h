#ifndef GS_DRIVER_WSL_H
#define GS_DRIVER_WSL_H

#include "base/call.h"

/* Warns once if the card is full. WSL2 goes on in system memory, so nothing fails to explain. */
void gs_warn_under_wsl(struct gs_call *call);

#endif
