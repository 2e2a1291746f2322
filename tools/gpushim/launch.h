/* Starting a program under the library, for `run`, `doctor` and `selftest`. */
#ifndef GPUSHIM_LAUNCH_H
#define GPUSHIM_LAUNCH_H

#include "output.h"

#include <sys/types.h>

#define LIBRARY_NAME "libgpushim.so"

/* As env and timeout have them. */
#define EXIT_RUN_FAILED 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* The file that a handle from dlopen stands for, or NULL. */
const char *loaded_path(void *handle);

/* The library's absolute path, in a static buffer. NULL after an error has been printed. */
const char *find_library(void);

/* Each of these two changes the environment for the job, or exits with EXIT_RUN_FAILED. */
void export_variable(const char *variable, const char *value);
void preload_library(void);

/* Finds the file that execvp will choose. */
bool locate_program(const char *name, struct gs_text *path);

/* Warns if LD_PRELOAD cannot reach the program. */
void check_program(const char *name);

/* If the exec fails, this says why and exits as a shell would. */
_Noreturn void exec_program(char **argv);

/* As fork and waitpid, but they exit if they fail. The second returns the wait status. */
pid_t fork_child(void);
int wait_for_child(pid_t child);

#endif
