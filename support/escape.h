/* The parser of terminal escape sequences. It finds where each ends, however the input is cut, and
 * leaves their meaning to the caller. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ESCAPE_BYTE '\033'

enum escape_state {
    ESCAPE_OUTSIDE,
    ESCAPE_BEGUN,
    ESCAPE_IN_PREFIX,  /* ESC ( B and the like */
    ESCAPE_IN_CONTROL, /* ESC [ */
    ESCAPE_IN_STRING,  /* ESC ] and the like, up to BEL or ESC \ */
};

/* Where a stream is within a sequence. Zero is outside any. */
struct escape {
    enum escape_state state;
    /* What follows "ESC [", with a NUL. What does not fit is dropped. */
    char parameters[48];
    size_t parameters_size;
};

struct escape_piece {
    /* How many bytes belong to the sequence. */
    size_t size;
    /* The last byte of a control sequence that is now whole, such as 'm'; else zero. */
    char command;
    /* The sequence was ended by the byte after these, which cannot be part of one. */
    bool is_broken;
};

/* Whether a stream's next byte is for escape_read. */
static inline bool escape_claims(const struct escape *escape, char byte)
{
    return escape->state != ESCAPE_OUTSIDE || byte == ESCAPE_BYTE;
}

/* Reads to the end of a sequence, or of `data`, whose first byte it must have claimed. */
struct escape_piece escape_read(struct escape *escape, const char *data, size_t size);
