/* Line editing and history, on libedit. */
#pragma once

#include "cli/drivers/driver.h"

struct editor;

/* The driver answers the Tab key. NULL when out of memory. */
struct editor *editor_new(struct driver *driver);
void editor_free(struct editor *editor);
DEFINE_CLEANUP(editor)

/* Reads what is typed or pasted up to Enter, and adds it to `code`, which holds the block's earlier
 * lines. `indent` is offered as the line's start. False at the end of input or after a signal. */
bool editor_read(struct editor *editor, const char *prompt, const char *indent,
                 struct buffer *code);
/* Adds a block to the history, and to its file. */
void editor_remember(struct editor *editor, const char *code);
