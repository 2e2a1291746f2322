/* A framework's memory pool, sized as that framework sizes it. */
#ifndef SCENARIO_POOL_H
#define SCENARIO_POOL_H

#include "client.h"

/* Takes the pool from the driver, and prints its size. */
void pool_open(const char *framework);

void *pool_allocate(size_t bytes);

#endif
