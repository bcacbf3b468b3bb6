#include "executors/places/docker/archive.h"

#include "support/text.h"

#include <stdio.h>
#include <tar.h>

#define RECORD 512
#define LARGEST_OWNER 07777777

/* Offsets in a POSIX ustar header. */
enum {
    MODE = 100,
    OWNER = 108,
    SIZE = 124,
    CHECKSUM = 148,
    TYPE = 156,
    MAGIC = 257
};

static const char zeros[2 * RECORD];

void archive_add(struct buffer *archive, const char *name, mode_t mode, uid_t owner,
                 const char *data, size_t size)
{
    char header[RECORD] = "";
    snprintf(header, MODE, "%s", name);
    snprintf(header + MODE, 8, "%07o", mode & 07777);
    snprintf(header + OWNER, 8, "%07o", owner <= LARGEST_OWNER ? owner : 0);
    snprintf(header + SIZE, 12, "%011o", (unsigned)size);
    header[TYPE] = text_ends(name, "/") ? DIRTYPE : REGTYPE;
    memcpy(header + MAGIC, TMAGIC "\0" TVERSION, TMAGLEN + TVERSLEN);
    memset(header + CHECKSUM, ' ', 8);
    unsigned sum = 0;
    for (size_t i = 0; i < RECORD; i++)
        sum += (unsigned char)header[i];
    snprintf(header + CHECKSUM, 7, "%06o", sum & 0777777);
    buffer_append(archive, header, RECORD);
    buffer_append(archive, data, size);
    buffer_append(archive, zeros, -size % RECORD);
}

void archive_end(struct buffer *archive)
{
    buffer_append(archive, zeros, sizeof zeros);
}
