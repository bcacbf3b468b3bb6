#include "executors/output/outputs.h"

#include "support/json.h"
#include "support/text.h"

#include <stdint.h>

/* About what jansson needs for one output beyond its text. */
#define OVERHEAD KIB

void outputs_init(struct outputs *outputs, size_t limit)
{
    *outputs = (struct outputs){.limit = limit ? limit : SIZE_MAX / 4,
                                .list = json_array(),
                                .ids = json_array(),
                                .latest = json_object(),
                                .stream = BUFFER(SIZE_MAX / 4)};
}

void outputs_free(struct outputs *outputs)
{
    json_decref(outputs->list);
    json_decref(outputs->ids);
    json_decref(outputs->latest);
    buffer_free(&outputs->stream);
}

static size_t cost(const json_t *value)
{
    return value ? json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) + OVERHEAD : 0;
}

void outputs_clear(struct outputs *outputs)
{
    /* Updates stay, since they may be to displays of earlier blocks. */
    for (size_t i = 0; i < json_array_size(outputs->list); i++) {
        const json_t *output = json_array_get(outputs->list, i);
        if (json_object_get(output, "data") || json_object_get(output, "traceback"))
            outputs->other_bytes -= cost(output);
    }
    json_array_clear(outputs->list);
    json_array_clear(outputs->ids);
    buffer_free(&outputs->stream);
    outputs->stream_bytes = 0;
    outputs->truncated = false;
}

static void append(struct outputs *outputs, json_t *output, const char *id)
{
    if (json_array_append(outputs->list, output) < 0)
        outputs->truncated = true;
    else
        json_array_append_new(outputs->ids, id ? json_string(id) : json_null());
}

static void end_stream(struct outputs *outputs)
{
    if (!outputs->stream.size)
        return;
    json_auto_t *output =
        json_pack("{ss ss so}", "output_type", "stream", "name",
                  outputs->stream_is_stderr ? "stderr" : "stdout", "text",
                  json_stringn_nocheck(outputs->stream.data, outputs->stream.size));
    append(outputs, output, NULL);
    outputs->stream_bytes += OVERHEAD / 4;
    buffer_free(&outputs->stream);
}

void outputs_write(struct outputs *outputs, bool is_stderr, const char *data, size_t size)
{
    if (is_stderr != outputs->stream_is_stderr)
        end_stream(outputs);
    outputs->stream_is_stderr = is_stderr;
    size_t budget = outputs->limit / 8;
    size_t room = budget > outputs->stream_bytes ? budget - outputs->stream_bytes : 0;
    size_t kept = size <= room ? size : text_whole_size(data, room);
    outputs->truncated |= !buffer_append(&outputs->stream, data, kept) || kept < size;
    outputs->stream_bytes += size <= room ? size : room;
}

static bool afford(struct outputs *outputs, size_t spent, size_t freed)
{
    bool fits = outputs->other_bytes - freed + spent <= outputs->limit;
    outputs->other_bytes += fits ? spent - freed : 0;
    outputs->truncated |= !fits;
    return fits;
}

void outputs_add(struct outputs *outputs, json_t *output, const char *id)
{
    if (id)
        outputs_update(outputs, output, id);
    if (afford(outputs, cost(output), 0)) {
        end_stream(outputs);
        append(outputs, output, id);
    }
}

void outputs_update(struct outputs *outputs, json_t *output, const char *id)
{
    json_auto_t *content = json_pack("{sO sO}", "data", json_object_get(output, "data"), "metadata",
                                     json_object_get(output, "metadata"));
    if (afford(outputs, cost(content), cost(json_object_get(outputs->latest, id))))
        json_object_set(outputs->latest, id, content);
}

void outputs_finish(struct outputs *outputs, json_t *result)
{
    end_stream(outputs);
    size_t index, total = 0;
    json_t *id;
    json_array_foreach(outputs->ids, index, id) {
        json_t *content = json_object_get(outputs->latest, json_string_value(id));
        /* One large update to an id that many displays share must not multiply without bound. */
        if (content && total <= outputs->limit && (total += cost(content)) <= outputs->limit) {
            json_t *updated = json_copy(json_array_get(outputs->list, index));
            json_object_update(updated, content);
            json_array_set_new(outputs->list, index, updated);
        }
    }
    outputs->truncated |= total > outputs->limit;
    json_object_set(result, "outputs", outputs->list);
    json_object_set(result, "display_ids", outputs->ids);
    json_object_set(result, "displays", outputs->latest);
}
