/* JupyterLab runs every code cell, whatever its tags, so one that must not run becomes Markdown. */
#include "formats/notebook/writing.h"

#include "formats/notebook/statements.h"
#include "support/text.h"

static const char *explain(const char *skipped_as)
{
    static const char *const reasons[][2] = {
        {"undone", "was undone"},
        {"rolled-back", "was rolled back"},
        {"state-lost", "had its effect lost with the kernel's state"},
        {"interrupted", "was interrupted"},
    };
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (text_equals(skipped_as, reasons[i][0]))
            return reasons[i][1];
    return "never began";
}

static void add_fence(struct buffer *out, const char *language, const char *text)
{
    AUTO_BUFFER fence = BUFFER(GIB);
    buffer_add(&fence, "```");
    for (const char *run = text; (run = strchr(run, '`')); run += strspn(run, "`"))
        while (fence.size <= strspn(run, "`") && buffer_add(&fence, "`"))
            continue;
    buffer_printf(out, "\n\n%s%s\n%s%s%s", buffer_text(&fence), language, text,
                  text_ends(text, "\n") ? "" : "\n", buffer_text(&fence));
}

static bool add_picture(struct buffer *out, const json_t *bundle, json_t *attachments)
{
    static const char *const types[] = {"image/png", "image/jpeg", "image/svg+xml"};
    for (size_t i = 0; i < COUNT(types); i++) {
        json_t *picture = json_object_get(bundle, types[i]);
        AUTO_FREE char *name = text_format("output-%zu", json_object_size(attachments) + 1);
        if (picture &&
            !json_object_set_new(attachments, name, json_pack("{sO}", types[i], picture)))
            return buffer_printf(out, "\n\n![output](attachment:%s)", name);
    }
    return false;
}

static void add_output(struct buffer *out, const json_t *output, json_t *attachments)
{
    const json_t *bundle = json_object_get(output, "data");
    const json_t *traceback = json_object_get(output, "traceback");
    if (add_picture(out, bundle, attachments))
        return;
    AUTO_BUFFER text = BUFFER(GIB);
    AUTO_BUFFER plain = BUFFER(GIB);
    json_join(&text, json_object_get(output, "text"));
    json_join(&text, json_object_get(bundle, "text/plain"));
    for (size_t i = 0; i < json_array_size(traceback); i++)
        buffer_printf(&text, "%s\n", json_string_value(json_array_get(traceback, i)));
    if (traceback && !text.size)
        buffer_printf(&text, "%s: %s", json_text_or(output, "ename", ""),
                      json_text_or(output, "evalue", ""));
    add_without_colours(&plain, buffer_text(&text));
    if (plain.size)
        add_fence(out, "text", plain.data);
}

json_t *cell_as_markdown(const cellkeep_notebook *notebook, const json_t *cell,
                         const char *skipped_as)
{
    json_t *metadata = json_object_get(cell, "metadata");
    const char *language = json_text_or(json_object_get(metadata, "cellkeep"), "language",
                                        cellkeep_notebook_language(notebook));
    AUTO_BUFFER code = BUFFER(GIB);
    AUTO_BUFFER text = BUFFER(2 * GIB);
    json_join(&code, json_object_get(cell, "source"));
    buffer_printf(&text, "*This block %s, so a replay leaves it out.*", explain(skipped_as));
    add_fence(&text, language ? language : "python", buffer_text(&code));
    json_auto_t *attachments = json_object();
    const json_t *outputs = json_object_get(cell, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++)
        add_output(&text, json_array_get(outputs, i), attachments);
    if (code.failed || text.failed)
        return NULL;
    return json_pack("{ss sO* sO so sO*}", "cell_type", "markdown", "id",
                     json_object_get(cell, "id"), "metadata", metadata, "source",
                     notebook_split_lines(text.data, text.size), "attachments",
                     json_object_size(attachments) ? attachments : NULL);
}
