/*
 * PyTorch's search for a convolution engine, on cuDNN's backend API. When its allocator refuses a
 * plan's workspace for good, PyTorch plans the next engine of the list, and at last those of the
 * fallback list. So that refusal ends no job, and it is the moment at which slices begin to help.
 */
#ifndef GS_FRAMEWORKS_ENGINE_SEARCH_H
#define GS_FRAMEWORKS_ENGINE_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

enum gs_search_state {
    GS_SEARCH_HAS_MEMORY,  /* no workspace has been refused since a convolution last ran */
    GS_SEARCH_IS_SHORT,    /* one has */
    GS_SEARCH_IN_FALLBACK, /* and PyTorch has come to its last list of engines */
};

extern __thread enum gs_search_state gs_search_state;

/* Call it when PyTorch asks for a list of engines. */
void gs_search_note_list(bool is_fallback);

/* Call it when PyTorch's allocator has given up on a workspace. */
static inline void gs_search_note_refusal(void)
{
    if (gs_search_state == GS_SEARCH_HAS_MEMORY)
        gs_search_state = GS_SEARCH_IS_SHORT;
}

/* Call it when a convolution has run. True if that ends a search that was short of memory. */
static inline bool gs_search_end(void)
{
    bool was_short = gs_search_state != GS_SEARCH_HAS_MEMORY;
    gs_search_state = GS_SEARCH_HAS_MEMORY;
    return was_short;
}

/* Whether the frames outside PyTorch's allocator, innermost first, are asking for a workspace. */
bool gs_search_is_caller(const void *const *frames, size_t count);

#endif
