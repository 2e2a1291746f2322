/* Reading and writing as a guest: no signal, no stdio, and no descriptor kept open. */
#ifndef GS_BASE_FILES_H
#define GS_BASE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define GS_AT_END ((off_t)-1)

/* Writes all of it or sets errno. A closed pipe or `ulimit -f` raises no signal. */
bool gs_write_all(int descriptor, const void *data, size_t bytes, off_t offset);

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

#endif
