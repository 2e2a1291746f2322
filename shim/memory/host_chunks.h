/* Host memory from cuMemCreate, which can be mapped beside a device's. */
#ifndef GS_MEMORY_HOST_CHUNKS_H
#define GS_MEMORY_HOST_CHUNKS_H

#include <stdint.h>

/* The types of handle are kept where that is safe, since the caller may export it. */
int gs_create_host_chunk(unsigned long long *handle, uint64_t bytes, int device, int handle_types);

/*
 * The driver calls such a mapping host memory, yet the CPU faults on it until it is given access.
 * Not every driver can give that.
 */
void gs_let_cpu_reach(uint64_t address, uint64_t bytes, int device);

#endif
