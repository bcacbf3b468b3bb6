#include "executors/output/earlier.h"

#include "executors/output/screen.h"
#include "support/json.h"
#include "support/text.h"

#define MAX_DISPLAYS 4

void earlier_output_write(struct earlier_output *earlier, const char *data, size_t size)
{
    tail_add(&earlier->text, data, size);
}

static const char *id_of(const json_t *content)
{
    return json_text_or(json_object_get(content, "transient"), "display_id", NULL);
}

void earlier_output_display(struct earlier_output *earlier, json_t *content)
{
    if (!earlier->displays)
        earlier->displays = json_array();
    const char *id = id_of(content);
    for (size_t i = 0; id && i < json_array_size(earlier->displays); i++) {
        if (text_equals(id_of(json_array_get(earlier->displays, i)), id)) {
            json_array_set(earlier->displays, i, content);
            return;
        }
    }
    json_array_append(earlier->displays, content);
    if (json_array_size(earlier->displays) > MAX_DISPLAYS) {
        json_array_remove(earlier->displays, 0);
        earlier->dropped_displays++;
    }
}

void earlier_output_render(const struct earlier_output *earlier, struct buffer *out)
{
    const struct tail *text = &earlier->text;
    if (text->dropped)
        buffer_printf(out, "[%zu bytes left out]\n", text->dropped);
    size_t size;
    AUTO_FREE char *valid = text_valid_copy(buffer_text(&text->bytes), text->bytes.size, &size);
    if (valid)
        screen_render(out, valid, size);
    if (out->size && out->data[out->size - 1] != '\n')
        buffer_add(out, "\n");
    if (earlier->dropped_displays)
        buffer_printf(out, "[%zu displays left out]\n", earlier->dropped_displays);
}

void earlier_output_clear(struct earlier_output *earlier)
{
    tail_clear(&earlier->text);
    json_decref(TAKE(earlier->displays));
    earlier->dropped_displays = 0;
}
