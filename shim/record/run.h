/* The beginning and the end of this process's run: its account, and the last things that it says.
 */
#ifndef GS_RECORD_RUN_H
#define GS_RECORD_RUN_H

/* Call it at each cuInit. It makes no CUDA call. */
void gs_record_run_begins(void);

/* The same after a cuInit that worked, so that our exit handler runs before the driver's. */
void gs_record_driver_starts(void);

/* For _exit. It is safe in a signal handler, and in the child of a vfork. */
void gs_record_sudden_exit(int status);

/* Call it before the program loads a library by a name that may be one of CUDA's. */
void gs_record_load(const char *name);

/* Call it before a dlclose, since a library that has been unloaded again was not missing. */
void gs_record_unload(void);

#endif
