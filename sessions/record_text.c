#include "sessions/record_text.h"

#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

char *record_to_text(const struct record *record, json_t *deeds)
{
    size_t end = record->size;
    AUTO_BUFFER storage = BUFFER(end);
    AUTO_BUFFER text = BUFFER(2 * GIB);
    for (size_t offset = 0; offset < end;) {
        struct record_entry entry;
        if (!record_read(record, &offset, &storage, &entry))
            return NULL;
        json_auto_t *line = json_pack(
            "{ss ss? so so?}", "kind", record_kind_name(entry.kind), "language", entry.language,
            "text", json_from_bytes(entry.text, entry.code_size), "result",
            json_read(entry.text + entry.code_size, entry.size - entry.code_size, NULL));
        if (!line || !json_write(&text, line, JSON_COMPACT))
            return NULL;
        buffer_add(&text, "\n");
    }
    if (deeds) {
        json_auto_t *line =
            json_pack("{ss ss sO}", "kind", record_kind_name(RECORD_REMARK), "text",
                      "A person had stepped in before the session was saved.", "deeds", deeds);
        if (!line || !json_write(&text, line, JSON_COMPACT))
            return NULL;
        buffer_add(&text, "\n");
    }
    buffer_add(&text, record->incomplete ? "{}\n" : "");
    return buffer_take(&text);
}

static bool add_line(struct record *record, const json_t *line)
{
    const json_t *text = json_object_get(line, "text"), *result = json_object_get(line, "result");
    enum record_kind kind;
    if (!json_is_text(text) || !record_kind_find(json_text_or(line, "kind", ""), &kind))
        return false;
    if (kind != RECORD_BLOCK || !json_is_object(result)) {
        record_add(record, kind, json_string_value(text));
        return true;
    }
    AUTO(cellkeep_block) *block =
        cellkeep_block_new(json_text_or(line, "language", NULL), json_string_value(text),
                           json_string_length(text), NULL);
    AUTO_FREE char *fields = json_to_text(result);
    if (block && fields)
        record_add_block(record, block, fields, strlen(fields));
    return block && fields;
}

json_t *record_add_text(struct record *record, const char *text)
{
    json_t *deeds = NULL;
    for (size_t size; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, "\n");
        json_auto_t *line = json_read(text, size, NULL);
        if (!deeds && json_object_get(line, "deeds"))
            deeds = json_incref(json_object_get(line, "deeds"));
        else if (!add_line(record, line))
            record->incomplete = true;
    }
    return deeds;
}
