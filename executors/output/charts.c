#include "executors/output/charts.h"

#include "support/json.h"
#include "support/text.h"

#define PLOTLY "application/vnd.plotly.v1+json"
#define MAX_PHRASE 200
#define MAX_MARKS 4

const char *chart_type(const json_t *bundle)
{
    const char *type;
    json_t *value;
    json_object_foreach((json_t *)bundle, type, value)
        if (json_is_object(value) &&
            (text_equals(type, PLOTLY) || text_starts(type, "application/vnd.vegalite.") ||
             text_starts(type, "application/vnd.vega.")))
            return type;
    return NULL;
}

bool chart_needs_loader(const char *type)
{
    return text_equals(type, PLOTLY);
}

static void add_phrase(struct buffer *out, const char *text)
{
    size_t size = strcspn(text, "\r\n");
    buffer_append(out, text, text_whole_size(text, size < MAX_PHRASE ? size : MAX_PHRASE));
}

/* Both formats take a plain string in place of an object with that one member. */
static const char *text_or_member(const json_t *value, const char *member)
{
    return json_is_text(value) ? json_string_value(value) : json_text_or(value, member, NULL);
}

static void note_mark(json_t *marks, const char *mark)
{
    if (mark && json_object_size(marks) < MAX_MARKS)
        json_object_set(marks, mark, json_null());
}

static void find_vega_marks(json_t *marks, const json_t *view)
{
    static const char *const groups[] = {"layer", "concat", "hconcat", "vconcat"};
    note_mark(marks, text_or_member(json_object_get(view, "mark"), "type"));
    if (json_object_get(view, "spec"))
        find_vega_marks(marks, json_object_get(view, "spec"));
    for (size_t i = 0; i < COUNT(groups); i++) {
        const json_t *views = json_object_get(view, groups[i]);
        for (size_t j = 0; j < json_array_size(views); j++)
            find_vega_marks(marks, json_array_get(views, j));
    }
}

static void add_marks(struct buffer *out, const json_t *chart, bool is_plotly)
{
    json_auto_t *marks = json_object();
    const json_t *traces = json_object_get(chart, "data");
    for (size_t i = 0; is_plotly && i < json_array_size(traces); i++)
        note_mark(marks, json_text_or(json_array_get(traces, i), "type", "scatter"));
    if (!is_plotly)
        find_vega_marks(marks, chart);
    const char *mark, *before = " (";
    json_t *unused;
    json_object_foreach(marks, mark, unused) {
        buffer_add(out, before);
        add_phrase(out, mark);
        before = ", ";
    }
    buffer_add(out, json_object_size(marks) ? ")" : "");
}

static void add_remedy(struct buffer *out, const json_t *display, bool is_plotly)
{
    const json_t *extra = json_object_get(json_object_get(display, "metadata"), "cellkeep");
    const char *failure = json_text_or(extra, "no_picture", NULL);
    if (failure) {
        buffer_add(out, "; drawing it failed: ");
        add_phrase(out, failure);
    } else {
        buffer_add(out, is_plotly ? "; for a picture, install kaleido and Chrome"
                                  : "; for a picture, install vl-convert-python");
    }
}

void chart_describe(struct buffer *out, const json_t *display, const json_t *paths)
{
    const json_t *bundle = json_object_get(display, "data");
    const char *type = chart_type(bundle);
    const json_t *chart = json_object_get(bundle, type);
    bool is_plotly = text_equals(type, PLOTLY);
    buffer_add(out, is_plotly ? "[Plotly chart" : "[Vega chart");
    const json_t *titled = is_plotly ? json_object_get(chart, "layout") : chart;
    const char *title = text_or_member(json_object_get(titled, "title"), "text");
    if (title) {
        buffer_add(out, " \"");
        add_phrase(out, title);
        buffer_add(out, "\"");
    }
    add_marks(out, chart, is_plotly);
    for (size_t i = 0; i < json_array_size(paths); i++)
        buffer_printf(out, "%s%s", i ? " and " : ", saved ",
                      json_string_value(json_array_get(paths, i)));
    if (!json_object_get(bundle, "image/png") && !json_object_get(bundle, "image/jpeg"))
        add_remedy(out, display, is_plotly);
    buffer_add(out, "]");
}
