#pragma once

#include "cli/view.h"

/* Asks the question of a CELLKEEP_EVENT_INPUT, given as its JSON, and reads a line from stdin.
 * NULL at the end of the input, after a signal, or once `give_up_fd` (or -1) is readable. */
char *prompt_ask(struct view *view, const char *json, int give_up_fd);
