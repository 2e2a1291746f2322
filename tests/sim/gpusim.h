/*
 * What the simulated driver offers to the other stand-ins, beside CUDA's public API: the part of
 * a GPU that a kernel would use. The stand-ins find these with dlsym on libcuda.so.1.
 */
#ifndef GPUSIM_H
#define GPUSIM_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Device addresses fault on the host. This gives the host's view of [address, address + bytes),
 * or NULL unless all of it is one live allocation (or adjacent mappings) that a GPU can reach.
 */
void *gpusim_resolve(const void *address, size_t bytes);

/*
 * Queues `run` on a stream of the current context, or records it if that stream is capturing.
 * Work runs as late as CUDA allows, so that a missing dependency shows. `run` returns 0, or the
 * sticky CUresult that kills the context; it may run many times in a graph, and must not call
 * CUDA. `release`, if given, is called once when no more runs can come, also if queueing fails.
 * Both are called under the driver's lock, inside some later CUDA call: they must not take a lock
 * that is held across CUDA calls. Returns a CUresult.
 */
int gpusim_enqueue(void *stream, int (*run)(void *), void (*release)(void *), void *work);

/*
 * Takes memory for a library's code from the current context's card, until that context ends. It
 * stands for the loading that real libraries do without a public call. Returns a CUresult.
 */
int gpusim_load_code(size_t bytes);

/* Reports a broken rule that hardware might let pass, on stderr, and aborts the process. */
_Noreturn void gpusim_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends one line to the file that GPUSIM_TRACE names, if it names one. */
void gpusim_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* False under GPUSIM_COMPUTE=off: bounds are checked, but no data is read, written or poisoned. */
bool gpusim_computes(void);

/* For NVML: what this process holds on a card, and whether it has a context there. */
bool gpusim_own_use(int card, size_t *bytes);

#endif
