/* cuDNN's text cannot be put back. So it is kept here, and the hook below hands it out. */
#include "cudnn/last_error.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_TEXT 8192

static __thread unsigned depth;

/* A thread's buffers are too large for its stack. They are made once, and freed when it ends. */
struct texts {
    char kept[LONGEST_TEXT]; /* the program's unread text, or empty */
    char read[LONGEST_TEXT];
};

static pthread_key_t texts_key;
static atomic_bool has_key;

static void create_key(void)
{
    has_key = pthread_key_create(&texts_key, free) == 0;
}

static struct texts *find_texts(void)
{
    return has_key ? pthread_getspecific(texts_key) : NULL;
}

static struct texts *make_texts(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    struct texts *texts = has_key ? calloc(1, sizeof *texts) : NULL;
    if (texts && pthread_setspecific(texts_key, texts) == 0)
        return texts;
    free(texts);
    return NULL;
}

void gs_cudnn_save_error_text(struct gs_library *library)
{
    if (library->major < 9 || depth++ > 0)
        return;
    struct texts *texts = find_texts();
    if (!texts && !(texts = make_texts()))
        return;
    texts->read[0] = '\0';
    gs_real_cudnnGetLastErrorString(library, texts->read, sizeof texts->read);
    if (texts->read[0])
        memcpy(texts->kept, texts->read, sizeof texts->kept - 1);
}

/* Reading clears whatever text our own calls have left, however little of it is read. */
void gs_cudnn_restore_error_text(struct gs_library *library)
{
    char text[16];
    if (library->major >= 9 && --depth == 0)
        gs_real_cudnnGetLastErrorString(library, text, sizeof text);
}

/* A text in cuDNN is newer than the kept one. As in cuDNN, a read with no buffer clears it too. */
void gs_hook_cudnnGetLastErrorString(struct gs_call *call, char *message, size_t capacity)
{
    gs_real_cudnnGetLastErrorString(call->library, message, capacity);
    struct texts *texts = find_texts();
    if (!texts)
        return;
    if (message && capacity && !message[0])
        snprintf(message, capacity, "%s", texts->kept);
    texts->kept[0] = '\0';
}
