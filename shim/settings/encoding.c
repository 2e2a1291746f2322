/*
 * No encoding is guessed. A byte-order mark says UTF-16, and anything else must be UTF-8.
 *
 * Inside a program, iconv_open needs care. It loads its UTF-16 module by glibc's internal dlopen,
 * which never reaches our dlsym or dlclose and leaves dlerror alone. But it takes the loader's lock
 * while it holds a lock of its own. A thread that calls CUDA from a constructor has the loader's
 * lock already, so two threads inside iconv_open at once could deadlock. Only one is let in, and
 * the other waits for a bounded time.
 */
#include "settings/encoding.h"

#include "base/clock.h"
#include "base/lock.h"

#include <dlfcn.h>
#include <errno.h>
#include <iconv.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_flag is_converting = ATOMIC_FLAG_INIT;

bool gs_has_utf16_mark(const char *bytes)
{
    return gs_starts_with(bytes, "\xff\xfe") || gs_starts_with(bytes, "\xfe\xff");
}

static bool begin_converting(void)
{
    /* dladdr takes the loader's lock, so a constructor that is running now ends, or goes first. */
    dladdr(&is_converting, &(Dl_info){0});
    for (struct gs_poll poll = {.milliseconds = GS_WAIT_FOR_ICONV_MS};
         atomic_flag_test_and_set(&is_converting);)
        if (!gs_poll_again(&poll))
            return false;
    return true;
}

char *gs_to_utf8(char *bytes, size_t *count, bool may_be_cut, const char **problem)
{
    bool is_utf16 = gs_has_utf16_mark(bytes);
    size_t room = *count + *count / 2;
    *problem = "its encoding cannot be converted here; save it as UTF-8";
    if (!begin_converting())
        return NULL;
    char *text = calloc(room + 1, 1), *end = text;
    iconv_t converter = text ? iconv_open("UTF-8", is_utf16 ? "UTF-16" : "UTF-8") : (iconv_t)-1;
    if (converter != (iconv_t)-1) {
        if (iconv(converter, &bytes, count, &end, &room) != (size_t)-1 ||
            (may_be_cut && errno == EINVAL))
            *problem = NULL;
        else
            *problem = is_utf16 ? "it starts as UTF-16 and does not end so; save it as UTF-8"
                                : "it is not text in UTF-8; save it as UTF-8";
        iconv_close(converter);
    }
    atomic_flag_clear(&is_converting);
    *count = (size_t)(end - text);
    if (!*problem)
        return text;
    free(text);
    return NULL;
}
