/* What the loader's test libraries export. */
#ifndef LOADER_H
#define LOADER_H

/* Both libmiddle.so and libnext.so define it, and say which they are. */
const char *whose(void);

/* dlsym(RTLD_NEXT) from libmiddle.so. */
void *middle_next(const char *name);

/* dlsym(RTLD_DEFAULT) from libplugin.so, which is linked to the driver. */
void *plugin_default(const char *name);

/* Linked calls from libplugin.so: the status of allocating 64 MiB. */
int plugin_allocate(void);

/* Linked calls from libfftN.so: cuFFT's version, and the work area of a 64 MiB transform. */
int fft_version(void);
long fft_work_area(void);

#endif
