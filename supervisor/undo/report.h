/* The keeper's answers, written to descriptor 1. */
#pragma once

#include "stream/undo_messages.h"

void report_begin(void);
void report_add(enum undo_fact kind, int failure, const char *path);
/* Whether a further fact of that kind would only be counted. */
bool report_is_full(enum undo_fact kind);
void report_count(enum undo_fact kind, size_t count);
/* Call it often in long work. It says nothing before the first report_begin. */
void report_working(void);
void report_send(void);
