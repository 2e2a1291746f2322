/*
 * The board is where the jobs of all users tell each other what they hold, were promised and wait
 * for. It is the folder `queue_dir`, with one file, a post, for each process on a card and for each
 * job in the queue.
 *
 * Only its owner can write a post, and does so through a mapping. A post is live for as long as a
 * write lock on it is held, which nobody else could take. It says no more than nvidia-smi would.
 *
 * Anybody can put anything on the board. So readers follow no link, copy a post with one read and
 * never touch it through a mapping, take its user from the file's owner, and write nothing.
 * Nothing here calls CUDA.
 */
#ifndef GS_GROUP_BOARD_H
#define GS_GROUP_BOARD_H

#include "base/files.h"
#include "base/text.h"
#include "vendor/uuid.h"

#include <stdatomic.h>

/* A change to the structure must change this, so that no other release's file is misread. */
#define GS_POST_FORMAT "gpushim post 1"
#define GS_POST_SUFFIX ".post"

enum gs_post_kind {
    GS_POST_OF_PROCESS = 1,
    GS_POST_OF_WAITER, /* in the queue of `gpushim run --gpus` */
    GS_POST_OF_CLAIM
};

/* Moments are in nanoseconds since 1970, but for those that decide an order. */
struct gs_post {
    char format[16];
    char program[32];
    _Atomic uint32_t kind;
    int32_t pid;  /* in its own namespace */
    uint64_t job; /* a hash, which the processes of one job share */
    uint64_t began;
    _Atomic uint64_t active_at; /* when it last used CUDA, or as a waiter was last awake */
    _Atomic uint32_t gives_back;
    uint32_t bell;    /* a futex, which stays 0 */
    uint64_t arrival; /* a waiter's place in the queue */
    uint32_t wanted;  /* how many cards a waiter wants */
    uint32_t level;   /* how many claims its run is inside */

    struct gs_post_card {
        struct gs_uuid uuid;
        _Atomic uint32_t is_used, is_waiting;
        _Atomic uint64_t held, peak;
        _Atomic uint64_t promised, promised_since_boot;
        _Atomic uint64_t arrived_since_boot; /* at its first context there, or 0 */
        _Atomic uint64_t asked_at;           /* for memory to be given back */
    } cards[GS_MAX_DEVICES];                 /* by the poster's own ordinals */
};

/* A reader's copy. The program's name is terminated, and has no control character. */
struct gs_posting {
    struct gs_post post;
    uid_t user;
    int descriptor;
};

/* Puts the folder's path in `path` and opens it. One that is made is open to all, as /tmp is. */
DIR *gs_board_open(struct gs_text *path, bool creates);

/*
 * Posts `first` under a new name, with this process's pid, and maps it. NULL with errno set if it
 * cannot. The post ends with the process or its exec, unless the caller takes `descriptor`. It also
 * clears this user's dead posts away.
 */
struct gs_post *gs_board_post(const char *name, struct gs_post *first, int *descriptor);

typedef void gs_post_visitor(const struct gs_posting *posting, void *context);

/* Patterns of names. That of a process begins with its pid, and that of a ticket does not. */
#define GS_ALL_POSTS "*" GS_POST_SUFFIX
#define GS_POSTS_OF_PROCESSES "[0-9]*" GS_POST_SUFFIX

/* Visits each such post that is live. False if this process lacked the means to read one. */
bool gs_board_read(const char *pattern, gs_post_visitor *visit, void *context);

/* The same for the one of that name. */
void gs_board_read_one(const char *name, gs_post_visitor *visit, void *context);

/* What a post says of a card, or NULL. */
const struct gs_post_card *gs_post_card_of(const struct gs_post *post, const struct gs_uuid *uuid);

/*
 * Wakes the processes that hold memory on the card and would give their cache back. They look for
 * a post whose `asked_at` is recent. Their names are added to `names`.
 */
void gs_board_ask(const struct gs_uuid *card, const struct gs_post *own, struct gs_text *names);

/* Sleeps until the post's bell is rung. */
void gs_board_listen(struct gs_post *own);

/*
 * Jobs take turns between looking at the promises and acting on what they saw. The wait is bounded.
 * It returns what gs_board_end_turn takes.
 */
DIR *gs_board_take_turn(void);
void gs_board_end_turn(void *turn);

#endif
