#pragma once

#include "support/error.h"
#include "support/json.h"

/* The first minor version in which cells have ids. */
#define MINOR_WITH_IDS 5

/* Which of a session's blocks led to its present state; see replay.c. */
struct lineage {
    struct buffer nodes;
    size_t head;
    /* From each label to its node. */
    json_t *checkpoints;
    /* From each step's number, as text, to the node that followed it. */
    json_t *steps;
    /* The step that a value set now becomes part of, as the session has not left it; or 0. */
    size_t open_step;
    /* The state rests on a step that the notebook was not told of. */
    bool has_gap;
};

struct cellkeep_notebook {
    json_t *root;
    /* These two are lent by the root. */
    json_t *cells;
    json_t *metadata;
    /* The cell ids in use, as keys. */
    json_t *ids;
    /* From each display id to the outputs that show it. */
    json_t *displays;
    /* From each parameter's name to its literal. */
    json_t *parameters;
    /* As executors/model/secrets.h has them. */
    json_t *secrets;
    struct lineage lineage;
    /* A cell's outputs have been replaced. */
    bool has_run;
};

/* Takes over `root`, which has cells and metadata. */
cellkeep_notebook *notebook_wrap(json_t *root);
/* `language` is as a block gives it. A notebook that declares none is in Python. */
bool notebook_is_in(const cellkeep_notebook *notebook, const char *language);
/* Gives a cell an id of its own, if the notebook's version has ids. */
void notebook_claim_id(cellkeep_notebook *notebook, json_t *cell);
/* A cell of type "code" or "markdown", not yet in the notebook. */
json_t *notebook_make_cell(cellkeep_notebook *notebook, const char *type, const char *source,
                           size_t size);
/* NULL, with an error, unless that cell is code. */
json_t *notebook_code_cell(const cellkeep_notebook *notebook, size_t index, cellkeep_error **error);

/* Tags a code cell whose result has just been recorded. `fields` are those of the result. */
cellkeep_status notebook_tag_cell(cellkeep_notebook *notebook, size_t index,
                                  const cellkeep_result *result, const json_t *fields,
                                  cellkeep_error **error);

/* Makes a cell that has no result part of the state from here on. */
cellkeep_status notebook_add_to_state(cellkeep_notebook *notebook, json_t *cell,
                                      cellkeep_error **error);
/* As cellkeep_notebook_mark_step, unless no block has changed the variables since that step. */
void notebook_follow_step(cellkeep_notebook *notebook, size_t step);
/* Sets "is_on_path" in the STEP_FACTS of the cells that led to the present state, and forgets how
 * the session went. */
void notebook_settle_path(cellkeep_notebook *notebook);

/* The root as it is to be written after a run. The notebook is unchanged, so that its cells keep
 * their numbers. NULL when out of memory. */
json_t *notebook_without_papermill_run(const cellkeep_notebook *notebook);
/* Keeps papermill's list of parameters true, if there is one. Call it before a parameter is set. */
void notebook_update_papermill_parameter(cellkeep_notebook *notebook, const char *name,
                                         json_t *value);

/* Text as Jupyter stores it, a line to a string, so that versions can be compared. */
json_t *notebook_split_lines(const char *text, size_t size);
/* A string that is not one of json_read's marked numbers, or a list of such. */
bool notebook_is_text(const json_t *value);
/* Makes an output valid. False if it is of no known type. */
bool notebook_mend_output(json_t *output);
