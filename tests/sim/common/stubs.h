#ifndef GPUSIM_STUBS_H
#define GPUSIM_STUBS_H

/* Each library with stubs defines this, to return its own status for "not supported". */
int sim_unsupported(const char *name);

#endif
