#include "cli/terminal/view.h"

#include "cli/report.h"
#include "cli/terminal/images.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

struct view view_new(bool json)
{
    return (struct view){
        .json = json,
        .live = !json && isatty(STDOUT_FILENO) && !text_equals(getenv("TERM"), "dumb"),
        .terminal = terminal_begin(STDOUT_FILENO),
    };
}

void view_free(struct view *view)
{
    free(TAKE(view->display_id));
}

static void show_display(struct view *view, struct buffer *out, bool is_update, const char *text,
                         size_t size, const json_t *output)
{
    const char *id = json_text_or(output, "display_id", NULL);
    if (is_update && text_equals(id, view->display_id))
        terminal_erase_from(&view->terminal, out, view->display_row);
    terminal_end_line(&view->terminal, out);
    view_free(view);
    view->display_id = id ? strdup(id) : NULL;
    view->display_row = view->terminal.row;
    terminal_write(&view->terminal, out, text, size);
    terminal_end_line(&view->terminal, out);
    /* How many rows a picture takes is not known, so nothing above it can be erased. */
    if (images_draw(out, images_detect(), json_object_get(output, "data"))) {
        view_free(view);
        view->terminal.row = 0;
    }
}

void view_event(struct view *view, cellkeep_event_type type, const char *text, size_t size,
                const char *json)
{
    if (type == CELLKEEP_EVENT_PROGRESS)
        report_notice("%.*s", (int)(size - text_ends(text, "\n")), text);
    if (!view->live || type == CELLKEEP_EVENT_PROGRESS)
        return;
    AUTO_BUFFER out = BUFFER(2 * GIB);
    if (type == CELLKEEP_EVENT_DISPLAY || type == CELLKEEP_EVENT_UPDATE) {
        json_auto_t *output = json ? json_read(json, strlen(json), NULL) : NULL;
        show_display(view, &out, type == CELLKEEP_EVENT_UPDATE, text, size, output);
    } else if (type == CELLKEEP_EVENT_ERROR || type == CELLKEEP_EVENT_NOTE) {
        show_display(view, &out, false, text, size, NULL);
    } else {
        view_free(view);
        if (type == CELLKEEP_EVENT_CLEAR)
            terminal_erase_from(&view->terminal, &out, 0);
        terminal_write(&view->terminal, &out, text, size);
    }
    print_bytes(out.data, out.size);
}

void view_result(struct view *view, const cellkeep_result *result)
{
    if (view->json) {
        print_json_text(cellkeep_result_to_json(result));
    } else if (view->live) {
        AUTO_BUFFER out = BUFFER(KIB);
        terminal_end_line(&view->terminal, &out);
        print_bytes(out.data, out.size);
        view_free(view);
        view->terminal = terminal_begin(STDOUT_FILENO);
    } else {
        size_t size;
        const char *output = cellkeep_result_output(result, &size);
        print_bytes(output, size);
        if (size && output[size - 1] != '\n')
            print_bytes("\n", 1);
    }
}

void view_text(const char *text)
{
    AUTO_BUFFER out = BUFFER(GIB);
    struct terminal terminal = terminal_begin(STDOUT_FILENO);
    terminal_write(&terminal, &out, text, strlen(text));
    terminal_end_line(&terminal, &out);
    print_bytes(out.data, out.size);
}

void view_prompt(struct view *view, const char *prompt)
{
    AUTO_BUFFER out = BUFFER(GIB);
    view_free(view);
    terminal_write(&view->terminal, &out, prompt, strlen(prompt));
    file_write_all(view->live ? STDOUT_FILENO : STDERR_FILENO, out.data, out.size);
}

void view_answered(struct view *view, bool entered)
{
    if (entered && isatty(STDIN_FILENO)) {
        view->terminal.row++;
        view->terminal.column = 0;
    } else if (!view->live) {
        file_write_all(STDERR_FILENO, "\n", 1);
    }
}
