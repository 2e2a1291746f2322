/*
 * Environment variables that choose among behaviours. They are read at each use, so a test may
 * change them as it runs. A bad value aborts.
 */
#ifndef GPUSIM_CLIENT_SWITCHES_H
#define GPUSIM_CLIENT_SWITCHES_H

#include <stddef.h>

/* The position of the value in `choices`, such as "off|on". The first is the default. */
int client_switch_choice(const char *name, const char *choices);

/* A whole number, with K, M or G for powers of 1024. */
size_t client_switch_number(const char *name, size_t fallback);

#endif
