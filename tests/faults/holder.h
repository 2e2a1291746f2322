/* Another process, which holds device memory until the scenario has waited for it. */
#ifndef FAULTS_HOLDER_H
#define FAULTS_HOLDER_H

#include <stddef.h>

/* Call it before the first CUDA call. It returns once the memory is held. */
void holder_start(size_t bytes);

/* It does nothing if there is no holder. */
void holder_end(void);

#endif
