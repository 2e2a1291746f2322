#include "group/board.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/proc.h"
#include "settings/settings.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MACHINE_FOLDER "/tmp/gpushim-queue"
#define FOLDER_MODE (S_ISVTX | 0777)
#define POST_MODE (S_ISVTX | 0644) /* systemd-tmpfiles spares a sticky file */
/* A board that somebody has flooded must not hold every job up. */
#define MOST_NAMES_READ 20000
#define MOST_NAMED 3

static DIR *open_folder(const char *path)
{
    int descriptor = gs_file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        gs_file_close(descriptor);
    return folder;
}

/* The umask may not be touched, so the mode is set afterwards. */
DIR *gs_board_open(struct gs_text *path, bool creates)
{
    const struct gs_settings *settings = gs_settings();
    struct stat status;
    gs_text_add(path, "%s",
                *settings->queue_dir     ? settings->queue_dir
                : *settings->runtime_dir ? settings->runtime_dir
                                         : MACHINE_FOLDER);
    /* A trailing slash would make the checks follow a link. */
    while (path->length > 1 && path->data[path->length - 1] == '/')
        gs_text_cut_to(path, path->length - 1);
    errno = ENOTDIR;
    if (lstat(path->data, &status) == 0 && S_ISLNK(status.st_mode))
        return NULL;
    if (!*settings->queue_dir && *settings->runtime_dir)
        gs_text_add(path, "/queue");
    errno = ENAMETOOLONG;
    DIR *folder = path->cut ? NULL : open_folder(path->data);
    if (folder || errno != ENOENT || !creates || !gs_make_folders(path->data))
        return folder;
    folder = open_folder(path->data);
    if (folder)
        fchmod(dirfd(folder), FOLDER_MODE);
    return folder;
}

static DIR *open_board(bool creates)
{
    GS_PATH_TEXT(path);
    return gs_board_open(&path, creates);
}

static const char *next_name(DIR *board, const char *pattern, int *count)
{
    for (const struct dirent *entry; ++*count < MOST_NAMES_READ && (entry = readdir(board));)
        if ((entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN) &&
            fnmatch(pattern, entry->d_name, 0) == 0)
            return entry->d_name;
    return NULL;
}

static int open_post(DIR *board, const char *name, struct stat *status)
{
    int descriptor = gs_file_open(dirfd(board), name, O_RDONLY | O_NOFOLLOW, 0);
    if (descriptor < 0 || (fstat(descriptor, status) == 0 && S_ISREG(status->st_mode)))
        return descriptor;
    close(descriptor);
    return -1;
}

/* A read lock is in conflict only with a write lock. */
static bool is_live(int descriptor)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* A post that others cannot read yet is still being made. */
static void clear_own_dead_posts(DIR *board)
{
    int count = 0;
    for (const char *name; (name = next_name(board, GS_ALL_POSTS, &count));) {
        struct stat status;
        int descriptor = open_post(board, name, &status);
        if (descriptor < 0)
            continue;
        if (status.st_uid == geteuid() && status.st_mode & S_IROTH && !is_live(descriptor))
            unlinkat(dirfd(board), name, 0);
        close(descriptor);
    }
}

/* The file is given its space first, so that a full disk cannot raise SIGBUS later. */
struct gs_post *gs_board_post(const char *name, struct gs_post *first, int *kept)
{
    memcpy(first->format, GS_POST_FORMAT, sizeof GS_POST_FORMAT);
    first->pid = getpid();
    first->active_at = gs_nanoseconds(CLOCK_REALTIME);
    first->began = first->began ? first->began : first->active_at;
    DIR *board = open_board(true);
    if (!board)
        return NULL;
    clear_own_dead_posts(board);
    int descriptor = gs_file_open(dirfd(board), name, O_RDWR | O_CREAT | O_EXCL, 0600);
    struct gs_post *post =
        descriptor >= 0 && gs_file_lock(descriptor, F_WRLCK, (struct gs_byte_range){0, 1}, 0) &&
                gs_write_all(descriptor, first, sizeof *first, 0) &&
                fchmod(descriptor, POST_MODE) == 0
            ? gs_file_map(descriptor, sizeof *first, PROT_READ | PROT_WRITE)
            : NULL;
    int error = errno;
    if (!post && descriptor >= 0)
        unlinkat(dirfd(board), name, 0);
    if (post && kept)
        *kept = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
    closedir(board);
    errno = error;
    return post;
}

static bool lacked_means(void)
{
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

static bool visit_post(DIR *board, const char *name, gs_post_visitor *visit, void *context)
{
    errno = 0;
    struct stat status;
    int descriptor = open_post(board, name, &status);
    struct gs_posting *copy = descriptor >= 0 && is_live(descriptor) ? malloc(sizeof *copy) : NULL;
    bool is_read = copy || !lacked_means();
    if (copy && pread(descriptor, &copy->post, sizeof copy->post, 0) == sizeof copy->post &&
        memcmp(copy->post.format, GS_POST_FORMAT, sizeof GS_POST_FORMAT) == 0) {
        copy->post.program[sizeof copy->post.program - 1] = '\0';
        gs_without_controls(copy->post.program);
        copy->user = status.st_uid;
        copy->descriptor = descriptor;
        visit(copy, context);
    }
    free(copy);
    if (descriptor >= 0)
        close(descriptor);
    return is_read;
}

/* A CUDA call is no cancellation point, and we must not make it one. */
bool gs_board_read(const char *pattern, gs_post_visitor *visit, void *context)
{
    int cancel_state, count = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    DIR *board = open_board(false);
    bool is_whole = board || !lacked_means();
    for (const char *name; board && (name = next_name(board, pattern, &count));)
        is_whole &= visit_post(board, name, visit, context);
    if (board)
        closedir(board);
    pthread_setcancelstate(cancel_state, NULL);
    return is_whole;
}

void gs_board_read_one(const char *name, gs_post_visitor *visit, void *context)
{
    DIR *board = open_board(false);
    if (!board)
        return;
    visit_post(board, name, visit, context);
    closedir(board);
}

const struct gs_post_card *gs_post_card_of(const struct gs_post *post, const struct gs_uuid *uuid)
{
    for (const struct gs_post_card *card = post->cards; card < post->cards + GS_MAX_DEVICES; card++)
        if (memcmp(&card->uuid, uuid, sizeof *uuid) == 0)
            return card;
    return NULL;
}

struct request {
    const struct gs_uuid *card;
    const struct gs_post *own;
    struct gs_text *names;
    int count;
};

/* The kernel finds the futex by its file. If that has been cut short, the call only fails. */
static void ring_if_donor(const struct gs_posting *posting, void *context)
{
    struct request *request = context;
    const struct gs_post *post = &posting->post;
    const struct gs_post_card *card = gs_post_card_of(post, request->card);
    if (!post->gives_back || !card || card->held <= card->promised ||
        (post->pid == request->own->pid && post->began == request->own->began))
        return;
    struct gs_post *mapped = gs_file_map(posting->descriptor, sizeof *post, PROT_READ);
    if (!mapped)
        return;
    syscall(SYS_futex, &mapped->bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    munmap(mapped, sizeof *post);
    if (request->count++ < MOST_NAMED) {
        gs_text_add(request->names, "%s", request->names->length ? ", " : "");
        gs_describe_process(request->names, post->pid, post->program);
    }
}

void gs_board_ask(const struct gs_uuid *card, const struct gs_post *own, struct gs_text *names)
{
    gs_board_read(GS_POSTS_OF_PROCESSES, ring_if_donor,
                  &(struct request){card, own, .names = names});
}

void gs_board_listen(struct gs_post *own)
{
    syscall(SYS_futex, &own->bell, FUTEX_WAIT, 0, NULL, NULL, 0);
}

/* A holder that is stopped costs one long wait, and not one each time. */
DIR *gs_board_take_turn(void)
{
    static atomic_bool has_timed_out;
    DIR *board = open_board(false);
    bool is_taken = false;
    if (board)
        GS_WAIT_WHILE((is_taken = flock(dirfd(board), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK),
                      has_timed_out ? 0 : GS_WAIT_FOR_BOARD_MS);
    has_timed_out = is_taken;
    return board;
}

/* A child that was forked meanwhile would keep the lock past our close. */
void gs_board_end_turn(void *turn)
{
    if (!turn)
        return;
    flock(dirfd(turn), LOCK_UN);
    closedir(turn);
}
