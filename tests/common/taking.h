/* The longer ways to take memory. A function that returns a status leaves nothing on failure. */
#ifndef CLIENT_TAKING_H
#define CLIENT_TAKING_H

#include "client.h"

int client_device(void);

CUmemAllocationProp client_physical_properties(CUmemLocationType type, int id);

/* Reserves addresses, maps the whole handle there, and lets the current device reach them. */
CUdeviceptr client_map(CUmemGenericAllocationHandle handle, size_t bytes);

CUmemoryPool client_create_pool(CUmemLocationType type, int id);
void client_keep_cached(CUmemoryPool pool);

CUstream client_stream(void);

/* It has all of the device. */
CUgreenCtx client_green_context(int device);
CUstream client_green_stream(CUgreenCtx green);

/* Ends a stream's capture. */
CUgraphExec client_instantiate(CUstream stream);

#endif
