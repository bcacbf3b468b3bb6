/* The outside of a saved file: a tar archive in zstd frames. All of this blocks. */
#pragma once

#include "filetree/entry.h"
#include "support/error.h"

/* Both libraries are loaded for the first file. */
cellkeep_status container_load_libraries(cellkeep_error **error);

/* ---- Writing. A failure returns false, with errno. ---- */

/* The size of write that is fastest. */
#define PACKER_PIECE_SIZE MIB

/* Past `max_size` bytes, unless that is 0, errno is EFBIG. */
struct packer *packer_new(int fd, uint64_t max_size);
void packer_free(struct packer *packer);
/* A folder, a link, or a file whose content must follow. */
bool packer_begin_member(struct packer *packer, const struct file_entry *member);
bool packer_write(struct packer *packer, const void *data, size_t size);
/* A whole member. */
bool packer_add(struct packer *packer, const char *name, const void *data, size_t size);
/* A reader that has come to the next member has then checked all before it. */
bool packer_end_frame(struct packer *packer);
bool packer_finish(struct packer *packer);

/* ---- Reading. The file is untrusted. ---- */

/* It reads from `start`, and no further than `end` unless that is 0. */
struct unpacker *unpacker_new(int fd, uint64_t start, uint64_t end);
void unpacker_free(struct unpacker *unpacker);
/* False at the end, or after a problem. The member's texts last until the next call. */
bool unpacker_next(struct unpacker *unpacker, struct file_entry *member);
/* Lends the next bytes of the member. False at its end, or after a problem. */
bool unpacker_read(struct unpacker *unpacker, const char **data, size_t *size);
/* Reads all that is left. Only this shows that what was read before is as it was written. */
bool unpacker_verify(struct unpacker *unpacker);
/* NULL if there has been none. */
const char *unpacker_problem(const struct unpacker *unpacker);
/* The problem that says nothing of what is in the file. */
#define UNPACKER_CANNOT_READ "it cannot be read"
