/* A notebook as one HTML file, which runs nothing and loads nothing. */
#include "formats/notebook/statements.h"
#include "formats/notebook/writing.h"
#include "formats/page/prose.h"
#include "formats/page/safe_html.h"
#include "formats/source.h"
#include "support/base64.h"
#include "support/text.h"

/* The policy holds even if something were to get past safe_html.c. */
static const char head[] =
    "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    ":root { color-scheme: light dark; --line: #8884; --shade: #8881; --bad: #d33 }\n"
    "body { font: 16px/1.55 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; "
    "padding: 0 1rem }\n"
    "pre, code { font: 13px/1.45 ui-monospace, monospace; overflow-wrap: anywhere }\n"
    "pre { margin: .5rem 0; white-space: pre; overflow-x: auto }\n"
    "img { max-width: 100%; background: white }\n"
    "table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .2rem .7rem; border-bottom: 1px solid var(--line) }\n"
    "th:not([align]) { text-align: inherit }\n"
    "section { margin: 1rem 0 }\n"
    "section > details > summary, .remark { color: gray; font-size: 13px }\n"
    "section > details > pre, article pre { background: var(--shade); padding: .6rem .8rem; "
    "border-radius: 4px }\n"
    "figure { margin: .5rem 0; overflow-x: auto }\n"
    "figure table { text-align: right; white-space: nowrap }\n"
    ".stderr { color: gray }\n"
    ".error, .differs { border-left: 3px solid var(--bad); padding-left: .6rem }\n"
    "@media print { pre { white-space: pre-wrap } }\n"
    "</style>\n";

/* As a terminal would leave it: a carriage return begins its line again. */
static void add_printed(struct buffer *out, const char *kind, const char *text)
{
    AUTO_BUFFER plain = BUFFER(2 * GIB);
    add_without_colours(&plain, text);
    buffer_printf(out, "<pre class=\"%s\">\n", kind);
    for (const char *line = buffer_text(&plain); *line; line = source_next_line(line)) {
        size_t size = strcspn(line, "\n");
        while (size && line[size - 1] == '\r')
            size--;
        const char *start = memrchr(line, '\r', size);
        start = start ? start + 1 : line;
        safe_html_add_text(out, start, (size_t)(line + size - start));
        buffer_add(out, "\n");
    }
    buffer_add(out, "</pre>");
}

static bool add_picture(struct buffer *out, const json_t *bundle, const json_t *metadata)
{
    static const char *const types[] = {"image/png", "image/jpeg", "image/gif", "image/svg+xml"};
    for (size_t i = 0; i < COUNT(types); i++) {
        AUTO_BUFFER data = BUFFER(2 * GIB);
        json_join(&data, json_object_get(bundle, types[i]));
        if (!data.size)
            continue;
        /* A browser runs no script of a drawing that it shows as a picture. */
        json_auto_t *drawing =
            text_ends(types[i], "xml") ? base64_encode(data.data, data.size) : NULL;
        const json_t *width = json_object_get(json_object_get(metadata, types[i]), "width");
        safe_html_add_picture(out, types[i], drawing ? json_string_value(drawing) : data.data,
                              json_integer_value(width));
        return true;
    }
    return false;
}

static bool add_html(struct buffer *out, const json_t *bundle)
{
    AUTO_BUFFER html = BUFFER(2 * GIB);
    json_join(&html, json_object_get(bundle, "text/html"));
    size_t before = out->size;
    if (safe_html_add(out, buffer_text(&html)))
        return true;
    buffer_resize(out, before);
    return false;
}

static bool needs_script(json_t *bundle)
{
    const char *type;
    json_t *content;
    json_object_foreach(bundle, type, content)
        if (text_equals(type, "text/html") || text_starts(type, "application/vnd."))
            return true;
    return false;
}

static void add_display(struct buffer *out, json_t *bundle, const json_t *metadata)
{
    if (add_picture(out, bundle, metadata) || add_html(out, bundle))
        return;
    AUTO_BUFFER text = BUFFER(2 * GIB);
    json_join(&text, json_object_get(bundle, "text/markdown"));
    if (text.size) {
        prose_add_html(out, text.data, text.size);
    } else if (needs_script(bundle)) {
        buffer_add(out, "<p class=\"remark\">This output needs a script, which this page does not "
                        "run. An export to .ipynb has it.</p>");
    } else {
        json_join(&text, json_object_get(bundle, "text/plain"));
        add_printed(out, "value", buffer_text(&text));
    }
}

static void add_output(struct buffer *out, const json_t *output)
{
    AUTO_BUFFER text = BUFFER(2 * GIB);
    const json_t *traceback = json_object_get(output, "traceback");
    buffer_add(out, "<figure>");
    if (traceback) {
        for (size_t i = 0; i < json_array_size(traceback); i++) {
            json_join(&text, json_array_get(traceback, i));
            buffer_add(&text, "\n");
        }
        if (!text.size)
            buffer_printf(&text, "%s: %s", json_text_or(output, "ename", ""),
                          json_text_or(output, "evalue", ""));
        add_printed(out, "error", buffer_text(&text));
    } else if (json_object_get(output, "text")) {
        json_join(&text, json_object_get(output, "text"));
        bool is_stderr = text_equals(json_text_or(output, "name", NULL), "stderr");
        add_printed(out, is_stderr ? "stderr" : "stdout", buffer_text(&text));
    } else {
        add_display(out, json_object_get(output, "data"), json_object_get(output, "metadata"));
    }
    buffer_add(out, "</figure>\n");
}

static void add_code(struct buffer *out, const json_t *cell, size_t number,
                     const struct buffer *source)
{
    const json_t *own = json_object_get(json_object_get(cell, "metadata"), "cellkeep");
    json_int_t step = json_integer_value(json_object_get(own, "step"));
    const char *difference = json_text_or(own, "difference", NULL);
    buffer_printf(out, "<section%s>\n<details open><summary>Cell %zu",
                  difference ? " class=\"differs\"" : "", number);
    if (step)
        buffer_printf(out, ", step %lld", (long long)step);
    if (difference) {
        buffer_add(out, ". In the replay, it ");
        safe_html_add_text(out, difference, strlen(difference));
    }
    buffer_add(out, "</summary><pre><code>");
    safe_html_add_text(out, buffer_text(source), source->size);
    buffer_add(out, "</code></pre></details>\n");
    const json_t *outputs = json_object_get(cell, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++)
        add_output(out, json_array_get(outputs, i));
    buffer_add(out, "</section>\n");
}

static void add_prose(struct buffer *out, const json_t *cell, const struct buffer *source)
{
    buffer_add(out, "<article>\n");
    prose_add_html(out, buffer_text(source), source->size);
    const char *name;
    json_t *attachments = json_object_get(cell, "attachments"), *bundle;
    json_object_foreach(attachments, name, bundle)
        add_picture(out, bundle, NULL);
    buffer_add(out, "</article>\n");
}

void notebook_write_page(struct buffer *out, const json_t *root, const char *name)
{
    buffer_printf(out, "%s<title>", head);
    AUTO_BUFFER title = BUFFER(MIB);
    text_append_valid(&title, name, strlen(name) - strlen(".html"));
    safe_html_add_text(out, buffer_text(&title), title.size);
    buffer_add(out, "</title>\n</head>\n<body>\n");
    const json_t *cell;
    size_t index;
    json_array_foreach(json_object_get(root, "cells"), index, cell) {
        AUTO_BUFFER source = BUFFER(2 * GIB);
        json_join(&source, json_object_get(cell, "source"));
        if (text_equals(json_text_or(cell, "cell_type", NULL), "code"))
            add_code(out, cell, index + 1, &source);
        else
            add_prose(out, cell, &source);
    }
    buffer_add(out, "</body>\n</html>\n");
}
