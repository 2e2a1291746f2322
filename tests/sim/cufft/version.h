#ifndef GPUSIM_CUFFT_VERSION_H
#define GPUSIM_CUFFT_VERSION_H

/* Each library links the one release*.c that defines this. */
extern const int fft_release_version;

int fft_version(void);

#endif
