/* The loader's functions that this library overrides. */
#ifndef GS_BASE_LOADER_H
#define GS_BASE_LOADER_H

typedef void *gs_dlsym_function(void *handle, const char *name);

/* The dlsym that the program would call without us: another preload's, or libc's. */
gs_dlsym_function *gs_next_dlsym(void);

/* The first definition of `name` that follows this library in the global scope. */
void *gs_symbol_after_us(const char *name);

int gs_next_dlclose(void *handle);

#endif
