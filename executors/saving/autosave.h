/* A saved file that is brought up to date by adding to it. Each update adds an archive, those
 * chunks of the image that the file lacks, and a list of all the image's chunks. Then the preface
 * is turned to them, so a kill at any moment leaves the update before. All of this blocks, and
 * failures are reported through errno. */
#pragma once

#include "executors/saving/image_key.h"
#include "support/buffer.h"

/* What is remembered from one update to the next. */
struct autosave *autosave_new(void);
void autosave_free(struct autosave *autosave);

/* Returns a new descriptor, at the place for the archive; or -1. It begins another file, which
 * takes the name at its first commit, when most of this one is out of date. */
int autosave_begin(struct autosave *autosave, const char *path);
/* The next bytes of the image. With none, it ends. */
bool autosave_add(struct autosave *autosave, const struct image_key *key, const char *data,
                  size_t size);
/* Lends the list, once the image has ended. */
const struct buffer *autosave_list(const struct autosave *autosave);
bool autosave_commit(struct autosave *autosave, const struct preface *preface);
/* Gives back the room that was taken since the last commit. */
void autosave_give_up(struct autosave *autosave);

#define AUTOSAVE_ENTRY_SIZE 32
#define AUTOSAVE_LARGEST_CHUNK (128 * KIB)
/* Reads the chunk for one entry of a list, and returns its size. With 0, errno is 0 unless the disk
 * has failed. `room` takes twice the largest. */
size_t autosave_read_chunk(int fd, const struct image_key *key, const char *stored, char *room);
