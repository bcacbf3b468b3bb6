#include "sessions/record.h"

#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_VALUE_IN_CODE (64 * KIB)
#define VALUE_TAG "$cellkeep"

#define COPY_SIZE (256 * KIB)

/* In the file, it is followed by the language with its NUL, the code and the result. */
struct header {
    size_t kind;
    size_t language_size;
    size_t code_size;
    size_t result_size;
};

void record_init(struct record *record, const struct record_settings *settings)
{
    *record = (struct record){.settings = settings, .fd = -1};
}

void record_free(struct record *record)
{
    close_descriptor(&record->fd);
}

void record_clear(struct record *record)
{
    record->size = 0;
    /* The file stays open for whoever may be reading it. */
    record->incomplete = record->fd >= 0 && ftruncate(record->fd, 0) < 0;
    record->is_full = false;
    record->blocks = record->code_size = record->results_size = 0;
}

/* Goes to the end of the last whole entry, which is not the file's end after a failed write. */
static bool seek_to_end(struct record *record)
{
    if (record->fd < 0)
        record->fd = record->settings->open_file ? record->settings->open_file()
                                                 : memfd_create("cellkeep-record", MFD_CLOEXEC);
    return lseek(record->fd, (off_t)record->size, SEEK_SET) >= 0;
}

static bool write_entry(struct record *record, const struct header *header, const char *language,
                        const char *code, const char *result)
{
    if (seek_to_end(record) && file_write_all(record->fd, header, sizeof *header) &&
        file_write_all(record->fd, language, header->language_size) &&
        file_write_all(record->fd, code, header->code_size) &&
        file_write_all(record->fd, result, header->result_size)) {
        record->size +=
            sizeof *header + header->language_size + header->code_size + header->result_size;
        return true;
    }
    record->incomplete = true;
    return false;
}

static void write_text(struct record *record, enum record_kind kind, const char *text)
{
    write_entry(record, &(struct header){.kind = kind, .code_size = strlen(text)}, "", text, "");
}

static bool take_room_for_code(struct record *record, size_t size)
{
    const struct record_settings *settings = record->settings;
    size_t used = record->code_size + (settings->limits_count_all ? record->results_size : 0);
    if (!record->is_full && used + settings->entry_cost + size <= settings->max_code) {
        record->code_size += settings->entry_cost + size;
        return true;
    }
    if (!record->is_full && settings->on_full)
        write_text(record, RECORD_REMARK, settings->on_full);
    record->is_full = true;
    record->incomplete = true;
    return false;
}

static bool take_room_for_result(struct record *record, size_t size)
{
    const struct record_settings *settings = record->settings;
    size_t used = record->results_size + (settings->limits_count_all ? record->code_size : 0);
    if (used + size > settings->max_results)
        return false;
    record->results_size += size;
    return true;
}

void record_add(struct record *record, enum record_kind kind, const char *text)
{
    if (!text)
        record->incomplete = true;
    else if (take_room_for_code(record, strlen(text)))
        write_text(record, kind, text);
}

void record_add_preload(struct record *record, const char *code)
{
    record_add(record, RECORD_BLOCK, code);
}

void record_add_value(struct record *record, const char *name, const char *value, size_t size)
{
    bool is_plain = size <= MAX_VALUE_IN_CODE && !memmem(value, size, VALUE_TAG, strlen(VALUE_TAG));
    /* JSON's strings are Python's too, and Python reads bytes past a byte order mark. */
    json_auto_t *text = is_plain ? json_stringn(value, size) : NULL;
    AUTO_FREE char *literal = text ? json_dumps(text, JSON_ENCODE_ANY) : NULL;
    AUTO_FREE char *entry =
        literal ? text_format("%s = __import__(\"json\").loads(%s.encode())", name, literal)
                : text_format("`%s` was set from outside here. A replay must set it too.", name);
    record_add(record, literal ? RECORD_BLOCK : RECORD_REMARK, entry);
}

/* A result with only what an export needs to tag its cell. NULL if it cannot be read. */
static char *without_outputs(const char *result, size_t size)
{
    static const char *const needed[] = {"language", "status",          "exit_code",
                                         "exited",   "effect",          "state",
                                         "note",     "changes_omitted", "changes_summary"};
    json_auto_t *fields = result ? json_read(result, size, NULL) : NULL;
    json_auto_t *brief = json_pack("{ss s[]}", "output", "", "outputs");
    for (size_t i = 0; i < COUNT(needed); i++)
        json_object_set(brief, needed[i], json_object_get(fields, needed[i]));
    return json_is_object(fields) ? json_to_text(brief) : NULL;
}

void record_add_block(struct record *record, const cellkeep_block *block, const char *result,
                      size_t result_size)
{
    const char *language = cellkeep_block_language(block);
    struct header header = {.kind = RECORD_BLOCK,
                            .language_size = language ? strlen(language) + 1 : 0};
    const char *code = cellkeep_block_code(block, &header.code_size);
    if (!take_room_for_code(record, header.code_size))
        return;
    bool keeps_result = result && take_room_for_result(record, result_size);
    AUTO_FREE char *brief = keeps_result ? NULL : without_outputs(result, result_size);
    size_t brief_size = brief ? strlen(brief) : 0;
    record->code_size += brief_size;
    header.result_size = keeps_result ? result_size : brief_size;
    record->blocks += write_entry(record, &header, language, code, keeps_result ? result : brief);
    if (keeps_result)
        return;
    record->incomplete = true;
    if (record->settings->on_result_left_out)
        record_add(record, RECORD_REMARK, record->settings->on_result_left_out);
}

/* Replaces what `storage` holds. */
static bool read_at(const struct record *record, size_t offset, size_t size, struct buffer *storage)
{
    buffer_resize(storage, 0);
    char *room = buffer_reserve(storage, size);
    if (!room || pread(record->fd, room, size, (off_t)offset) != (ssize_t)size)
        return false;
    buffer_resize(storage, size);
    return true;
}

static bool copy_file(struct record *record, const struct record *source)
{
    AUTO_BUFFER piece = BUFFER(COPY_SIZE);
    if (source->size && !seek_to_end(record))
        return false;
    for (size_t offset = 0; offset < source->size; offset += piece.size) {
        size_t left = source->size - offset;
        if (!read_at(source, offset, left < COPY_SIZE ? left : COPY_SIZE, &piece) ||
            !file_write_all(record->fd, piece.data, piece.size))
            return false;
    }
    return true;
}

void record_copy(struct record *record, const struct record *source)
{
    if (!copy_file(record, source)) {
        record->incomplete = true;
        return;
    }
    record->is_full = source->is_full;
    record->blocks = source->blocks;
    record->code_size = source->code_size;
    record->results_size = source->results_size;
    record->incomplete = source->incomplete;
    record->size = source->size;
}

bool record_read(const struct record *record, size_t *offset, struct buffer *storage,
                 struct record_entry *entry)
{
    struct header header;
    if (pread(record->fd, &header, sizeof header, (off_t)*offset) != sizeof header)
        return false;
    size_t text_size = header.code_size + header.result_size;
    if (!read_at(record, *offset + sizeof header, header.language_size + text_size, storage))
        return false;
    *offset += sizeof header + storage->size;
    *entry = (struct record_entry){
        .kind = (enum record_kind)header.kind,
        .language = header.language_size ? storage->data : NULL,
        .text = storage->data + header.language_size,
        .size = text_size,
        .code_size = header.code_size,
    };
    return true;
}

static const char *const kind_names[] = {
    [RECORD_BLOCK] = "block",           [RECORD_REMARK] = "remark",
    [RECORD_CHECKPOINT] = "checkpoint", [RECORD_ROLLBACK] = "rollback",
    [RECORD_RESTART] = "restart",
};

const char *record_kind_name(enum record_kind kind)
{
    return kind_names[kind];
}

bool record_kind_find(const char *name, enum record_kind *kind)
{
    for (*kind = 0; *kind < COUNT(kind_names); ++*kind)
        if (text_equals(name, kind_names[*kind]))
            return true;
    return false;
}

static cellkeep_status export_block(const struct record_entry *entry, cellkeep_notebook *notebook,
                                    cellkeep_error **error)
{
    AUTO(cellkeep_block) *block =
        cellkeep_block_new(entry->language, entry->text, entry->code_size, error);
    AUTO(cellkeep_result) *result = cellkeep_result_from_json(entry->text + entry->code_size,
                                                              entry->size - entry->code_size, NULL);
    return block ? cellkeep_notebook_add_block(notebook, block, result, error) : CELLKEEP_INVALID;
}

cellkeep_status record_entry_export(const struct record_entry *entry, cellkeep_notebook *notebook,
                                    cellkeep_error **error)
{
    switch (entry->kind) {
    case RECORD_BLOCK:
        return export_block(entry, notebook, error);
    case RECORD_REMARK:
        return cellkeep_notebook_add_markdown(notebook, entry->text, error);
    case RECORD_CHECKPOINT:
        return cellkeep_notebook_mark_checkpoint(notebook, entry->text, error);
    case RECORD_ROLLBACK:
        /* A full disk may have cost the record its checkpoint. It is then known as incomplete. */
        cellkeep_notebook_mark_rollback(notebook, entry->text, NULL);
        break;
    case RECORD_RESTART:
        cellkeep_notebook_mark_restart(notebook);
        break;
    }
    return CELLKEEP_OK;
}

cellkeep_status record_export(const struct record *record, cellkeep_notebook *notebook,
                              cellkeep_error **error)
{
    size_t end = record->size;
    AUTO_BUFFER storage = BUFFER(end);
    for (size_t offset = 0; offset < end;) {
        struct record_entry entry;
        if (!record_read(record, &offset, &storage, &entry))
            return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the session's record");
        TRY(record_entry_export(&entry, notebook, error));
    }
    return CELLKEEP_OK;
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
