#include "sessions/record.h"

#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_VALUE_KEPT (64 * KIB)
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
    record->blocks = record->marks = record->code_size = record->results_size = 0;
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

static bool write_text(struct record *record, enum record_kind kind, const char *text)
{
    return write_entry(record, &(struct header){.kind = kind, .code_size = strlen(text)}, "", text,
                       "");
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
    else if (take_room_for_code(record, strlen(text)) && write_text(record, kind, text))
        record->marks += kind != RECORD_BLOCK && kind != RECORD_REMARK && kind != RECORD_COMMENT;
}

void record_add_preload(struct record *record, const char *code)
{
    record_add(record, RECORD_BLOCK, code);
}

static void add_number(struct record *record, enum record_kind kind, size_t number)
{
    AUTO_FREE char *text = text_format("%zu", number);
    record_add(record, kind, text);
}

void record_add_seed(struct record *record, size_t seed)
{
    add_number(record, RECORD_SEED, seed);
}

void record_add_step(struct record *record, size_t step)
{
    add_number(record, RECORD_STEP, step);
}

void record_add_query(struct record *record, cellkeep_query query, const char *label, size_t step)
{
    if (query == CELLKEEP_QUERY_CHECKPOINT)
        record_add(record, RECORD_CHECKPOINT, label);
    else if (query == CELLKEEP_QUERY_ROLLBACK)
        record_add(record, RECORD_ROLLBACK, label);
    else if (query == CELLKEEP_QUERY_ROLLBACK_TO_STEP)
        record_add_step(record, step);
}

void record_add_value(struct record *record, const char *name, const char *value, size_t size)
{
    bool is_kept = size <= MAX_VALUE_KEPT && !memchr(value, '\0', size);
    AUTO_FREE char *entry = text_format("%s=%.*s", name, is_kept ? (int)size : 0, value);
    record_add(record, RECORD_VALUE, entry);
}

/* A result without the fields that can be large. NULL if it cannot be read. */
static char *without_outputs(const char *result, size_t size)
{
    static const char *const large[] = {"displays", "display_ids",      "earlier_output", "error",
                                        "files",    "outputs_complete", "tool_calls"};
    json_auto_t *fields = result ? json_read(result, size, NULL) : NULL;
    for (size_t i = 0; i < COUNT(large); i++)
        json_object_del(fields, large[i]);
    json_object_update_new(fields, json_pack("{ss s[]}", "output", "", "outputs"));
    return json_is_object(fields) ? json_to_text(fields) : NULL;
}

void record_add_block(struct record *record, const cellkeep_block *block, const char *result,
                      size_t result_size)
{
    const char *language = cellkeep_block_language(block);
    struct header header = {.kind = RECORD_BLOCK,
                            .language_size = language ? strlen(language) + 1 : 0};
    const char *code = cellkeep_block_code(block, &header.code_size);
    if (cellkeep_block_comment(block))
        record_add(record, RECORD_COMMENT, cellkeep_block_comment(block));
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
    record->marks = source->marks;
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
    [RECORD_BLOCK] = "block",
    [RECORD_REMARK] = "remark",
    [RECORD_CHECKPOINT] = "checkpoint",
    [RECORD_ROLLBACK] = "rollback",
    [RECORD_RESTART] = "restart",
    [RECORD_STEP] = "step",
    [RECORD_VALUE] = "value",
    [RECORD_COMMENT] = "comment",
    [RECORD_SEED] = "seed",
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
