/* cuDNN's text cannot be put back. So it is kept here, and the hook below hands it out. */
#include "cudnn/last_error.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_TEXT 8192

static __thread unsigned depth;

/* Holds the program's unread text, and frees it when the thread ends. */
static pthread_key_t kept_text;
static atomic_bool has_key;

static void create_key(void)
{
    has_key = pthread_key_create(&kept_text, free) == 0;
}

static char *take_kept(void)
{
    char *text = has_key ? pthread_getspecific(kept_text) : NULL;
    if (text)
        pthread_setspecific(kept_text, NULL);
    return text;
}

void gs_cudnn_save_error_text(struct gs_library *library)
{
    if (library->major < 9 || depth++ > 0)
        return;
    char text[LONGEST_TEXT];
    text[0] = '\0';
    gs_real_cudnnGetLastErrorString(library, text, sizeof text);
    if (!text[0])
        return;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    free(take_kept());
    char *copy = has_key ? strndup(text, sizeof text - 1) : NULL;
    if (copy && pthread_setspecific(kept_text, copy) != 0)
        free(copy);
}

/* Reading clears whatever text our own calls have left. */
void gs_cudnn_restore_error_text(struct gs_library *library)
{
    char text[LONGEST_TEXT];
    if (library->major >= 9 && --depth == 0)
        gs_real_cudnnGetLastErrorString(library, text, sizeof text);
}

/* A text in cuDNN is newer than the kept one. As in cuDNN, a read with no buffer clears it too. */
void gs_hook_cudnnGetLastErrorString(struct gs_call *call, char *message, size_t capacity)
{
    gs_real_cudnnGetLastErrorString(call->library, message, capacity);
    char *kept = take_kept();
    if (kept && message && capacity && !message[0])
        snprintf(message, capacity, "%s", kept);
    free(kept);
}
