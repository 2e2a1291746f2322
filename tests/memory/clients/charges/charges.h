#ifndef CHARGES_H
#define CHARGES_H

#include "taking.h"

#define LIMIT 256
#define EXPECT_USED(mib) EXPECT_EQUAL(used_on(0), (mib)*MIB)
#define EXPECT_REFUSED(name, ...) EXPECT_EQUAL(CUDA(name)(__VA_ARGS__), CUDA_ERROR_OUT_OF_MEMORY)

uint64_t used_on(int device);
void take_and_free(size_t mib, CUstream stream);

/* graphs.c */
void graph_is_charged_for_its_peak(char **arguments);
void updated_graph(char **arguments);

/* pools.c */
void managed_pools(char **arguments);
void managed_pool_of_no_device(char **arguments);
void unreadable_pool(char **arguments);

/* contexts.c */
void last_detach(char **arguments);
void green_context_ends(char **arguments);
void green_context_is_reset(char **arguments);
void green_context_spills(char **arguments);
void free_pending_on_a_green_stream(char **arguments);

#endif
