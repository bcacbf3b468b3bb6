/* How a cell is written, so that no front end runs what it must not, and no secret is in the file.
 * The notebook's own cells stay as they are. */
#pragma once

#include "formats/notebook/notebook.h"

/* Members of a session's cell that replay.c sets, and that are never written: why it must not run;
 * and the code for a replay, if that is not its source. */
#define SKIPPED_AS "cellkeep_skipped_as"
#define REPLAYED_AS "cellkeep_replayed_as"
/* Nor are these: what a report needs of its result; and that it is the next cell's comment. */
#define STEP_FACTS "cellkeep_step_facts"
#define IS_COMMENT "cellkeep_is_comment"

/* Each returns a new reference, or NULL when out of memory. */

/* writing.c: a root like `root`, with each cell as it is to be written. */
json_t *notebook_for_writing(const cellkeep_notebook *notebook, json_t *root);
/* skipped.c: a Markdown cell that shows a code cell and its outputs. */
json_t *cell_as_markdown(const cellkeep_notebook *notebook, const json_t *cell,
                         const char *skipped_as);
/* blanks.c: the cell, with blanks for the notebook's secrets. */
json_t *cell_without_secrets(const cellkeep_notebook *notebook, json_t *cell);

/* Makes code with blanks take its secrets from the environment, or else fail. It may append a cell
 * to the `earlier` ones. */
bool cell_fill_blanks_at_replay(const cellkeep_notebook *notebook, json_t *cell, json_t *earlier);

/* script_text.c and page/page.c: the text of a file in another format, from the root to be written.
 * A page needs prose_load. */
void notebook_write_script(struct buffer *out, const cellkeep_notebook *notebook,
                           const json_t *root);
void notebook_write_page(struct buffer *out, const json_t *root, const char *name);
