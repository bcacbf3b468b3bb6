#include "executors/output/display_text.h"

#include "executors/output/charts.h"
#include "executors/output/html.h"
#include "executors/output/screen.h"
#include "support/json.h"
#include "support/text.h"

/* Spans make a table's text longer than its HTML, so it needs a ceiling of its own. */
#define MAX_HTML_TEXT (16 * MIB)

/* Such as "<IPython.core.display.Markdown object>", or anything with an object's address in it. */
static bool is_placeholder(const struct buffer *text)
{
    const char *plain = buffer_text(text);
    return !*plain || (*plain == '<' && text_ends(plain, " object>")) || strstr(plain, " at 0x");
}

static void add_html(struct buffer *text, const json_t *bundle)
{
    AUTO_BUFFER html = BUFFER(GIB);
    AUTO_BUFFER shown = BUFFER(MAX_HTML_TEXT);
    json_join(&html, json_object_get(bundle, "text/html"));
    html_render(&shown, buffer_text(&html));
    buffer_append(text, shown.data, shown.size);
    if (shown.failed)
        buffer_add(text, "\n[the rest of this HTML is left out]");
}

static void add_richer_text(struct buffer *text, const json_t *bundle)
{
    json_join(text, json_object_get(bundle, "text/markdown"));
    if (!text->size)
        add_html(text, bundle);
    if (!text->size)
        json_join(text, json_object_get(bundle, "text/latex"));
    if (!text->size && json_object_get(bundle, "application/json"))
        json_write(text, json_object_get(bundle, "application/json"), 0);
}

void display_describe(struct buffer *out, const json_t *display, const json_t *paths)
{
    const json_t *bundle = json_object_get(display, "data");
    AUTO_BUFFER plain = BUFFER(GIB);
    AUTO_BUFFER richer = BUFFER(GIB);
    if (chart_type(bundle)) {
        chart_describe(&richer, display, paths);
        screen_render(out, buffer_text(&richer), richer.size);
        return;
    }
    json_join(&plain, json_object_get(bundle, "text/plain"));
    bool placeholder = is_placeholder(&plain);
    if (placeholder)
        add_richer_text(&richer, bundle);
    const struct buffer *text = richer.size ? &richer : &plain;
    screen_render(out, buffer_text(text), text->size);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        /* A table's HTML repeats its text. */
        if (placeholder || !text_ends(path, ".html"))
            buffer_printf(out, "%s[saved %s]", out->size ? "\n" : "", path);
    }
}
