#include "sessions/record_export.h"

#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

static cellkeep_status take_block(struct record_reader *reader, const struct record_entry *entry,
                                  cellkeep_error **error)
{
    AUTO_FREE char *comment = TAKE(reader->comment);
    AUTO(cellkeep_block) *block =
        cellkeep_block_new(entry->language, entry->text, entry->code_size, error);
    if (!block)
        return CELLKEEP_INVALID;
    /* Blanks for secrets may have made a saved one too long. */
    if (cellkeep_block_set_comment(block, comment, NULL) != CELLKEEP_OK)
        TRY(cellkeep_notebook_add_markdown(reader->notebook, comment, error));
    AUTO(cellkeep_result) *result = cellkeep_result_from_json(entry->text + entry->code_size,
                                                              entry->size - entry->code_size, NULL);
    return cellkeep_notebook_add_block(reader->notebook, block, result, error);
}

static cellkeep_status take_value(cellkeep_notebook *notebook, const char *text,
                                  cellkeep_error **error)
{
    const char *value = strchrnul(text, '=');
    AUTO_FREE char *name = strndup(text, (size_t)(value - text));
    value += *value != '\0';
    return name ? cellkeep_notebook_add_value(notebook, name, value, strlen(value), error)
                : fail_memory(error);
}

cellkeep_status record_reader_take(struct record_reader *reader, const struct record_entry *entry,
                                   cellkeep_error **error)
{
    cellkeep_notebook *notebook = reader->notebook;
    switch (entry->kind) {
    case RECORD_BLOCK:
        return take_block(reader, entry, error);
    case RECORD_REMARK:
        return reader->skips_remarks ? CELLKEEP_OK
                                     : cellkeep_notebook_add_markdown(notebook, entry->text, error);
    case RECORD_CHECKPOINT:
        return cellkeep_notebook_mark_checkpoint(notebook, entry->text, error);
    case RECORD_ROLLBACK:
        /* A full disk may have cost the record its checkpoint. It is then known as incomplete. */
        cellkeep_notebook_mark_rollback(notebook, entry->text, NULL);
        break;
    case RECORD_RESTART:
        cellkeep_notebook_mark_restart(notebook);
        break;
    case RECORD_STEP:
        cellkeep_notebook_mark_step(notebook, strtoull(entry->text, NULL, 10));
        break;
    case RECORD_VALUE:
        return take_value(notebook, entry->text, error);
    case RECORD_SEED:
        return cellkeep_notebook_add_seed(notebook, strtoull(entry->text, NULL, 10), error);
    case RECORD_COMMENT:
        record_reader_free(reader);
        return (reader->comment = strdup(entry->text)) ? CELLKEEP_OK : fail_memory(error);
    }
    return CELLKEEP_OK;
}

void record_reader_free(struct record_reader *reader)
{
    free(TAKE(reader->comment));
}

static cellkeep_status read_all(const struct record *record, struct record_reader *reader,
                                cellkeep_error **error)
{
    size_t end = record->size;
    AUTO_BUFFER storage = BUFFER(end);
    for (size_t offset = 0; offset < end;) {
        struct record_entry entry;
        if (!record_read(record, &offset, &storage, &entry))
            return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the session's record");
        TRY(record_reader_take(reader, &entry, error));
    }
    return CELLKEEP_OK;
}

cellkeep_notebook *record_to_notebook(const struct record *record,
                                      const cellkeep_executor *executor,
                                      const cellkeep_options *options, bool is_for_report,
                                      cellkeep_error **error)
{
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    AUTO_FREE char *description = cellkeep_executor_describe(executor);
    AUTO_FREE char *secrets = cellkeep_options_secrets(options);
    if (!notebook || !description || !secrets) {
        fail_memory(error);
        return NULL;
    }
    CLEANUP(record_reader_free) struct record_reader reader = {notebook, is_for_report};
    if (cellkeep_notebook_hide_secrets(notebook, secrets, error) ||
        cellkeep_notebook_set_kernel(notebook, description, error) ||
        read_all(record, &reader, error))
        return NULL;
    return TAKE(notebook);
}

char *record_finish_export(const struct record *record, const cellkeep_notebook *notebook,
                           const char *report, const char *path, cellkeep_error **error)
{
    if (path && cellkeep_notebook_save(notebook, path, error))
        return NULL;
    AUTO_BUFFER gaps = BUFFER(KIB);
    record_tell_replay_gaps(&gaps, notebook);
    json_auto_t *answer =
        *report ? json_read(report, strlen(report), NULL)
                : json_pack("{sb ss}", "complete", !record->incomplete, "note", buffer_text(&gaps));
    json_object_set_new(answer, "cells",
                        json_integer((json_int_t)cellkeep_notebook_count(notebook)));
    char *text = answer ? json_to_text(answer) : NULL;
    if (!text)
        fail_memory(error);
    return text;
}

void record_tell_replay_gaps(struct buffer *out, const cellkeep_notebook *notebook)
{
    size_t count = 0, first = 0;
    for (size_t cell = 0; cell < cellkeep_notebook_count(notebook); cell++)
        if (cellkeep_notebook_has_tag(notebook, cell, "interrupted") && !count++)
            first = cell + 1;
    if (!count)
        return;
    buffer_printf(out, "a replay may lack part of what was done by cell %zu", first);
    if (count > 1)
        buffer_printf(out, " and %zu more", count - 1);
    buffer_add(out, ", tagged 'interrupted'");
}
