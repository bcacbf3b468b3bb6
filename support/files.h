/* Files and folders. Failures are reported through errno. */
#pragma once

#include "support/buffer.h"

#include <sys/types.h>

/* Where a user's sessions have their sockets, unless CELLKEEP_SESSION_DIR says otherwise. */
#define USUAL_SESSION_DIR "/tmp/cellkeep-sessions-%u"

/* Reads to the end. Past the buffer's ceiling, errno is EFBIG. */
bool file_read_all(int fd, struct buffer *content);
bool file_read(const char *path, struct buffer *content);
bool file_write_all(int fd, const void *data, size_t size);
/* Makes a new file; an existing one, or a link, is EEXIST. A failed write leaves no file. */
bool file_create(int folder, const char *name, mode_t mode, const void *data, size_t size);

/* Both wait until it is on the disk: a file's content, or a folder's names. They succeed where the
 * file system cannot do that. The folder's descriptor may be an O_PATH. */
bool file_flush(int fd);
bool folder_flush(int folder);

/* Makes a folder and any parents. */
bool folder_make(const char *path, mode_t mode);
/* Lets any user write in a folder. Where the file system has ACLs, the caller can still remove what
 * they make there, but for folders that they make private. */
void folder_share(const char *path);
/* Opens the folder that holds `path`, a relative path below `root`, following no link and no "..".
 * Points `name` at the last part. With `create`, makes missing folders. */
int folder_open_parent(int root, const char *path, bool create, const char **name);
/* The same, below the folder that `root` names. */
int folder_open_parent_in(const char *root, const char *path, bool create, const char **name);

/* Joins a relative path to the current folder, without resolving links. */
char *path_absolute(const char *path);
/* The folder that holds `path`, as "a/." for "a/b" and "." for "b". */
char *path_folder(const char *path);
/* An environment variable, or NULL if it is unset or empty. */
const char *path_from_env(const char *variable);
/* `tail` under the folder that `variable` names, else under `fallback` in the home folder. */
char *path_under_home(const char *variable, const char *fallback, const char *tail);
/* Where Jupyter looks for the kernelspecs of an environment, or with NULL for the user's own. */
char *path_of_kernelspecs(const char *prefix);
