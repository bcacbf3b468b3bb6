/* What a session has run, kept on disk as the frames that an export sends. */
#pragma once

#include "cellkeep.h"
#include "servers/socket/frames.h"

struct journal {
    int fd;
    size_t size;
    /* Something was left out, for the limit or a full disk. */
    bool incomplete;
};

struct journal journal_new(void);
void journal_free(struct journal *journal);
/* `result` is in JSON. */
void journal_add_block(struct journal *journal, const struct frame *request, const char *result);
/* A line of Markdown on what happened between blocks. */
void journal_add_remark(struct journal *journal, const char *text);
void journal_copy(struct journal *journal, const struct journal *source);
/* Appends the next piece before `end`, and moves `*offset` past it. */
bool journal_read(const struct journal *journal, size_t *offset, size_t end, struct buffer *out);
