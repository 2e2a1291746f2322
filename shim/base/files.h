/* Reading and writing as a guest: no signal, no stdio, and no descriptor kept open. */
#ifndef GS_BASE_FILES_H
#define GS_BASE_FILES_H

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define GS_AT_END ((off_t)-1)

/* Writes all of it or sets errno. A closed pipe or `ulimit -f` raises no signal. */
bool gs_write_all(int descriptor, const void *data, size_t bytes, off_t offset);

/* Gives the first bytes of a file their space on disk, in the same way. Their contents stay. */
bool gs_file_allocate(int descriptor, size_t bytes);

/*
 * A program that closes stderr may get its number for a file of data. So after gs_note_stderr,
 * nothing is written if another file or a socket has taken its place, other than a capture.
 */
void gs_note_stderr(void);
void gs_write_stderr(const void *data, size_t bytes);

/* Reads the start of a file and ends it with a NUL. Returns its length, or 0 on failure. */
size_t gs_read_file(const char *path, char *buffer, size_t capacity);

/* Makes a folder and its missing parents, private to this user, or sets errno. */
bool gs_make_folders(const char *path);

/* The same, and checks that it is no link and that only this user can write to it. */
bool gs_make_private_folder(const char *path);

/*
 * Locks on a file's bytes. They belong to the open file and not to a pid, so they hold across PID
 * namespaces, and the kernel releases them however their holder ends.
 */
struct gs_byte_range {
    off_t start;
    off_t length; /* 0 reaches past the end */
};

enum gs_file_lock_state {
    GS_FILE_UNLOCKED,
    GS_FILE_LOCKED,
    GS_FILE_HAS_NO_LOCKS /* the file system does not support them */
};

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. Fails with EAGAIN if another holds it for that long. */
bool gs_file_lock(int descriptor, short type, struct gs_byte_range range, uint64_t milliseconds);
enum gs_file_lock_state gs_file_lock_state(int descriptor, struct gs_byte_range range);

/*
 * Maps a readable file, which keeps it open and its locks held once the descriptor is closed. A
 * program may close any descriptor, and its children inherit them; neither is true of this mapping.
 */
void *gs_file_map(int descriptor, size_t bytes, int protection);

/*
 * As openat, but never as descriptor 0, 1 or 2, where the program's output would land in our file.
 * The descriptor is closed at an exec, and the call does not wait for the other end of a pipe.
 */
int gs_file_open(int folder, const char *path, int flags, mode_t mode);

/* As pipe and opendir, in the same way. */
bool gs_pipe_open(int ends[2]);
DIR *gs_folder_open(const char *path);

/* As close, but errno stays as it was. */
void gs_file_close(int descriptor);

#endif
