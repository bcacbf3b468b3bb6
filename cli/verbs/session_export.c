#include "cli/verbs/session_export.h"

#include "cli/drivers/client.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

static const struct flag flags[] = {
    {"clean", NULL, "only the steps that led here, with versions and input files"},
    {"verify", NULL, "as --clean, and replay it afresh; exit with 1 if a cell differs"},
    {"json", NULL, "print the answer as JSON"},
    {0},
};

static const struct usage usage = {
    .synopsis = "session export NAME FILE [OPTIONS]",
    .about =
        "Save what has run as a notebook, a script or a page: FILE ends in .ipynb, .py or .html.",
    .flags = flags,
    .least_operands = 2,
    .most_operands = 2,
};

/* The record comes here, so that a block which is running holds nothing up. */
static json_t *export_all(struct client *client, const char *path, cellkeep_error **error)
{
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    json_auto_t *status = client_request(client, "status", NULL, NULL, error);
    if (!status)
        return NULL;
    AUTO_FREE char *description = json_to_text(status);
    if (!notebook || !description) {
        fail_memory(error);
        return NULL;
    }
    if (cellkeep_notebook_set_kernel(notebook, description, error) ||
        client_hide_secrets(&client->base, notebook, error))
        return NULL;
    client->reader.notebook = notebook;
    json_auto_t *answer = client_request(client, "export", NULL, NULL, error);
    client->reader.notebook = NULL;
    if (!answer || cellkeep_notebook_save(notebook, path, error))
        return NULL;
    if (!json_is_true(json_object_get(answer, "complete")))
        report_notice("the notebook is not complete: the session's record outgrew its limit or "
                      "the disk");
    AUTO_BUFFER gaps = BUFFER(KIB);
    record_tell_replay_gaps(&gaps, notebook);
    if (gaps.size)
        report_notice("%s", gaps.data);
    json_object_set_new(answer, "cells",
                        json_integer((json_int_t)cellkeep_notebook_count(notebook)));
    return TAKE(answer);
}

/* Before a replay, which may be long. */
static cellkeep_status check_path(const char *path, cellkeep_error **error)
{
    TRY(cellkeep_notebook_check_name(path, NULL, error));
    AUTO_FREE char *folder = path_folder(path);
    if (!folder || access(folder, W_OK) < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot write %s", path);
    return CELLKEEP_OK;
}

int session_export(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    const char *name = arguments_operand(&arguments, 0), *given = arguments_operand(&arguments, 1);
    bool verify = arguments_have(&arguments, "verify");
    bool clean = verify || arguments_have(&arguments, "clean");
    AUTO(cellkeep_error) *error = NULL;
    AUTO_VIEW view = view_new(arguments_have(&arguments, "json"));
    AUTO_FREE char *path = path_absolute(given);
    if (!path)
        fail_errno(&error, CELLKEEP_INVALID, "cannot find %s", given);
    if (!path || check_path(given, &error))
        return report_error(error);
    AUTO(client) *client = client_connect(name, &view, &error);
    if (!client)
        return report_error(error);
    if (clean)
        signals_catch();
    json_auto_t *answer = clean
                              ? client->base.kind->export(&client->base, path, true, verify, &error)
                              : export_all(client, given, &error);
    if (!answer)
        return report_error(error);
    json_auto_t *whole =
        json_pack("{ss so}", "name", name, "notebook", json_from_bytes(path, strlen(path)));
    json_object_update(whole, answer);
    AUTO_FREE char *words =
        text_format("Saved %s.%s%s\n", given, clean ? " " : "", json_text_or(answer, "note", ""));
    if (view.json)
        print_json(whole);
    else
        view_text(words ? words : "");
    return json_is_false(json_object_get(answer, "verified")) ? EXIT_FAILURE : 0;
}
