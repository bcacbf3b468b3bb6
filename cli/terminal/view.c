#include "cli/terminal/view.h"

#include "cli/report.h"
#include "cli/terminal/images.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <fnmatch.h>
#include <stdio.h>

static bool can_redraw(int fd)
{
    return isatty(fd) && !text_equals(getenv("TERM"), "dumb");
}

struct view view_new(bool json)
{
    return (struct view){
        .json = json,
        .live = !json && can_redraw(STDOUT_FILENO),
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

static void end_line(struct view *view)
{
    AUTO_BUFFER out = BUFFER(KIB);
    terminal_end_line(&view->terminal, &out);
    print_bytes(out.data, out.size);
}

void view_erase_meter(struct view *view)
{
    if (view->shows_meter)
        dprintf(STDERR_FILENO, "\r\033[K");
    view->shows_meter = false;
}

/* A line on how far a copy has got is redrawn in place, and kept out of logs. Others stay. */
static void show_progress(struct view *view, const char *text, size_t size)
{
    bool is_meter = fnmatch("*: [0-9]* of [0-9]* MB", text, 0) == 0;
    if (is_meter && !can_redraw(STDERR_FILENO))
        return;
    view_erase_meter(view);
    if (view->live)
        end_line(view);
    view->shows_meter = is_meter;
    if (is_meter) {
        /* With wrapping off, so that there is one row to erase. */
        dprintf(STDERR_FILENO, "\033[?7lcellkeep: %s\033[?7h", text);
        return;
    }
    report_notice("%.*s", (int)(size - text_ends(text, "\n")), text);
    /* Nothing above the notice can be erased any more. */
    view_free(view);
    view->terminal.row = 0;
}

void view_event(struct view *view, cellkeep_event_type type, const char *text, size_t size,
                const char *json)
{
    if (type == CELLKEEP_EVENT_PROGRESS)
        show_progress(view, text, size);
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
        end_line(view);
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
