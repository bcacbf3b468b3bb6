/* What papermill leaves in a notebook, which is untrue once the notebook has run again. */
#include "formats/notebook/notebook.h"

#define ERROR_CELL_TAG "papermill-error-cell-tag"

/* A copy that shares all with `owner`, but for its metadata's own members. */
static json_t *with_own_metadata(json_t *owner)
{
    json_t *copy = json_copy(owner);
    if (json_object_set_new(copy, "metadata", json_copy(json_object_get(owner, "metadata"))) == 0)
        return copy;
    json_decref(copy);
    return NULL;
}

static json_t *without_status(json_t *cell)
{
    if (!json_object_get(json_object_get(cell, "metadata"), "papermill"))
        return json_incref(cell);
    json_t *copy = with_own_metadata(cell);
    json_object_del(json_object_get(copy, "metadata"), "papermill");
    return copy;
}

/* The parameters still describe the injected cell. */
static void keep_only_parameters(json_t *metadata)
{
    json_t *parameters = json_object_get(json_object_get(metadata, "papermill"), "parameters");
    if (json_object_size(parameters))
        json_object_set_new(metadata, "papermill", json_pack("{sO}", "parameters", parameters));
    else
        json_object_del(metadata, "papermill");
}

json_t *notebook_without_papermill_run(const cellkeep_notebook *notebook)
{
    json_auto_t *root = with_own_metadata(notebook->root);
    json_t *cells = json_array(), *cell;
    if (json_object_set_new(root, "cells", cells) < 0)
        return NULL;
    keep_only_parameters(json_object_get(root, "metadata"));
    size_t index;
    json_array_foreach(notebook->cells, index, cell)
        if (!cellkeep_notebook_has_tag(notebook, index, ERROR_CELL_TAG) &&
            json_array_append_new(cells, without_status(cell)) < 0)
            return NULL;
    return TAKE(root);
}

void notebook_update_papermill_parameter(cellkeep_notebook *notebook, const char *name,
                                         json_t *value)
{
    json_t *papermill = json_object_get(notebook->metadata, "papermill");
    if (!json_object_size(notebook->parameters))
        json_object_set_new(papermill, "parameters", json_object());
    json_object_set(json_object_get(papermill, "parameters"), name, value);
}
