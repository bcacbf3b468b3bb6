#include "formats/notebook/writing.h"

#include "executors/model/secrets.h"
#include "support/text.h"

static json_t *cell_for_writing(const cellkeep_notebook *notebook, json_t *original,
                                json_t *earlier)
{
    const char *skipped_as = json_text_or(original, SKIPPED_AS, NULL);
    json_auto_t *copy = json_copy(original);
    if (!skipped_as && json_object_get(original, REPLAYED_AS))
        json_object_set(copy, "source", json_object_get(original, REPLAYED_AS));
    json_object_del(copy, SKIPPED_AS);
    json_object_del(copy, REPLAYED_AS);
    json_object_del(copy, STEP_FACTS);
    json_object_del(copy, IS_COMMENT);
    json_auto_t *cell = copy ? cell_without_secrets(notebook, copy) : NULL;
    bool is_code = text_equals(json_text_or(cell, "cell_type", NULL), "code");
    if (is_code && skipped_as)
        return cell_as_markdown(notebook, cell, skipped_as);
    return !is_code || cell_fill_blanks_at_replay(notebook, cell, earlier) ? TAKE(cell) : NULL;
}

json_t *notebook_for_writing(const cellkeep_notebook *notebook, json_t *root)
{
    json_auto_t *written = json_copy(root), *cells = json_array();
    json_t *cell;
    size_t index;
    json_array_foreach(json_object_get(root, "cells"), index, cell)
        if (json_array_append_new(cells, cell_for_writing(notebook, cell, cells)) < 0)
            return NULL;
    /* Of the metadata, only papermill's list of parameters can hold what a run was given. */
    json_t *metadata = json_copy(json_object_get(root, "metadata"));
    json_t *papermill = json_object_get(metadata, "papermill");
    if (json_object_set_new(written, "metadata", metadata) < 0 ||
        json_object_set(written, "cells", cells) < 0 ||
        (papermill && json_object_set_new(metadata, "papermill",
                                          secrets_hide(notebook->secrets, papermill)) < 0))
        return NULL;
    return TAKE(written);
}
