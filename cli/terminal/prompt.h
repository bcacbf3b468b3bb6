/* A question from the running code, answered with a line of stdin. It never blocks, so that the
 * block's deadline holds while nobody answers. */
#pragma once

#include "cli/terminal/view.h"

#include <termios.h>

struct prompt {
    bool is_open;
    bool is_hidden;
    struct termios usual;
    struct buffer line;
};

/* `json` is that of a CELLKEEP_EVENT_INPUT. */
void prompt_begin(struct prompt *prompt, struct view *view, const char *json);
/* For when stdin is readable. True once there is a `line`, which is NULL at the end of input. */
bool prompt_read(struct prompt *prompt, char **line);
/* Harmless if none is open. */
void prompt_end(struct prompt *prompt, struct view *view, bool answered);
