/* All that one block prints and shows. It passes each piece on as an event, and makes the parts of
 * the result from them. Contents come from a kernel, and may have any shape. */
#pragma once

#include "executors/model/event.h"
#include "executors/output/earlier.h"
#include "executors/output/output_dir.h"
#include "support/cleanup.h"

struct transcript *transcript_new(const cellkeep_options *options, struct output_dir *folder,
                                  struct events *events, size_t index);
void transcript_free(struct transcript *transcript);
DEFINE_CLEANUP(transcript)

/* Any bytes, cut anywhere. */
void transcript_write(struct transcript *transcript, bool is_stderr, const char *data, size_t size);
/* The content of a display_data, execute_result or update_display_data. */
void transcript_display(struct transcript *transcript, const char *type, const json_t *content);
void transcript_clear(struct transcript *transcript, bool wait);
/* The content of an error message or reply. */
void transcript_error(struct transcript *transcript, const json_t *content);
bool transcript_has_error(const struct transcript *transcript);
/* Takes the traceback with which stderr ends, if it does, for the block's error. */
void transcript_adopt_traceback(struct transcript *transcript);
/* Whether stderr, a traceback or the end of stdout holds `text`. */
bool transcript_mentions(const struct transcript *transcript, const char *text);
/* Says in the output that something is missing from it. */
void transcript_omit(struct transcript *transcript, const char *what);
/* Takes all that `earlier` holds, for the start of the output. */
void transcript_take_earlier(struct transcript *transcript, struct earlier_output *earlier);
/* A line of cellkeep's own, for the end of the output. */
void transcript_note(struct transcript *transcript, const char *note);

/* Sets "output", "earlier_output", "truncated", "files", "error", "note", and the structured
 * outputs. */
void transcript_finish(struct transcript *transcript, json_t *result);
