/* Who is calling: the libraries on the stack, and the frameworks in the process. */
#ifndef GS_BASE_CALLER_H
#define GS_BASE_CALLER_H

#include <stdbool.h>
#include <stddef.h>

/* Fills `names` with the file names on this thread's stack: innermost first, each once, not us. */
size_t gs_callers(const char **names, size_t capacity);

/* Fills `frames` with the return addresses on this thread's stack, innermost first. */
size_t gs_stack(const void **frames, size_t capacity);

/* Whether a library whose file name starts so is on this thread's stack. */
bool gs_is_on_stack(const char *library);

enum gs_framework {
    GS_NO_FRAMEWORK = 0,
    GS_PYTORCH = 1 << 0,
    GS_CUPY = 1 << 1,
    GS_TENSORFLOW = 1 << 2,
    GS_TENSORFLOW_SINCE_2_12 = 1 << 3,
    GS_JAX = 1 << 4,
    GS_JAX_CUDA_PLUGIN = 1 << 5,
    GS_NUMBA = 1 << 6,
};

/* The frameworks that are loaded now, as a set of gs_framework. */
unsigned gs_loaded_frameworks(void);

/* PyTorch, CuPy, TensorFlow or JAX, if it made the call in progress. */
enum gs_framework gs_calling_framework(void);

/* The same, but an unknown caller is taken for TensorFlow or JAX where one of those is loaded. */
enum gs_framework gs_presumed_framework(void);

#endif
