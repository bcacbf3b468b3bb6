#include "cli/verbs/repl/editor.h"

#include "cli/report.h"
#include "cli/signals.h"
#include "cli/terminal/terminfo.h"
#include "cli/verbs/repl/completion.h"
#include "support/files.h"
#include "support/text.h"
#include "support/waiting.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <sys/stat.h>
#include <wchar.h>

#define HISTORY_SIZE 1000
/* A terminal in this mode marks where a paste begins and ends. */
#define PASTE_MODE_ON "\033[?2004h"
#define PASTE_MODE_OFF "\033[?2004l"
#define PASTE_END "\033[201~"

struct editor {
    EditLine *line;
    History *history;
    char *history_file;
    struct driver *driver;
    bool is_interactive;
    const char *prompt;
    const struct buffer *earlier;
};

static volatile sig_atomic_t was_suspended;

static bool is_editing(const struct editor *editor)
{
    return editor->is_interactive && editor->driver->view->live;
}

static struct editor *editor_of(EditLine *line)
{
    void *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *give_prompt(EditLine *line)
{
    return editor_of(line)->is_interactive ? editor_of(line)->prompt : "";
}

static bool has_typeahead(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0;
}

static void on_continue(int number)
{
    (void)number;
    was_suspended = true;
}

/* After Ctrl-Z, the shell has had the terminal and left it in its own modes. */
static void resume(EditLine *line)
{
    was_suspended = false;
    if (!is_editing(editor_of(line)))
        return;
    el_set(line, EL_PREP_TERM, 0);
    el_set(line, EL_PREP_TERM, 1);
    print_format("\r" PASTE_MODE_ON);
    el_set(line, EL_REFRESH);
}

/* As read() does, but a signal ends the wait, even one that came just before it. */
static int read_byte(EditLine *line, char *byte)
{
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {signals_fd(), POLLIN}};
    while (!sources[0].revents && !signals_stopping()) {
        poll_until(sources, COUNT(sources), NEVER);
        if (was_suspended)
            resume(line);
    }
    errno = EINTR;
    return signals_stopping() ? -1 : (int)read(STDIN_FILENO, byte, 1);
}

static int read_character(EditLine *line, wchar_t *character)
{
    mbstate_t state = {0};
    for (;;) {
        char byte;
        int count = read_byte(line, &byte);
        if (count <= 0)
            return *character = 0, count;
        size_t size = mbrtowc(character, &byte, 1, &state);
        if (size == (size_t)-1)
            *character = 0xFFFD;
        if (size != (size_t)-2)
            return 1;
    }
}

/* Pasted text goes in as it is: its tabs do not complete, and its blank lines end no block. */
static unsigned char on_paste(EditLine *line, int key)
{
    (void)key;
    AUTO_BUFFER text = BUFFER(CELLKEEP_MAX_CODE_SIZE);
    char byte, previous = 0, tail[sizeof PASTE_END] = {0};
    for (size_t last = sizeof tail - 2; memcmp(tail, PASTE_END, sizeof tail) != 0;
         previous = byte) {
        if (read_byte(line, &byte) != 1)
            return CC_ERROR;
        memmove(tail, tail + 1, last);
        tail[last] = byte;
        if (byte != '\n' || previous != '\r')
            buffer_append(&text, byte == '\r' ? "\n" : &byte, 1);
    }
    if (text.failed)
        return CC_ERROR;
    AUTO_FREE char *valid = text_valid_copy(text.data, text.size - strlen(PASTE_END), NULL);
    return valid && (!*valid || el_insertstr(line, valid) == 0) ? CC_REFRESH : CC_ERROR;
}

static unsigned char on_tab(EditLine *line, int key)
{
    (void)key;
    struct editor *editor = editor_of(line);
    const LineInfo *typed = el_line(line);
    const char *before = typed->cursor;
    while (before > typed->buffer && before[-1] == ' ')
        before--;
    if (before == typed->buffer || before[-1] == '\n')
        return el_insertstr(line, "    ") == 0 ? CC_REFRESH : CC_ERROR;

    AUTO_BUFFER code = BUFFER(CELLKEEP_MAX_CODE_SIZE);
    buffer_append(&code, editor->earlier->data, editor->earlier->size);
    size_t start = code.size, cursor = start + (size_t)(typed->cursor - typed->buffer);
    buffer_append(&code, typed->buffer, (size_t)(typed->lastchar - typed->buffer));
    AUTO_COMPLETION completion = {0};
    if (code.failed || !completion_find(&completion, editor->driver, code.data, cursor) ||
        completion.start < start)
        return CC_ERROR;
    size_t replaced = cursor - completion.start;
    if (strlen(completion.common) > replaced || !completion.choices) {
        el_deletestr(line, (int)text_count_characters(code.data + completion.start, replaced));
        el_insertstr(line, completion.common);
        return CC_REFRESH;
    }
    print_bytes("\n", 1);
    view_text(completion.choices);
    return CC_REDISPLAY;
}

static void bind_keys(EditLine *line)
{
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_ADDFN, "cellkeep-complete", "Complete the word", on_tab);
    el_set(line, EL_ADDFN, "cellkeep-paste", "Insert pasted text", on_paste);
    el_set(line, EL_BIND, "^I", "cellkeep-complete", NULL);
    el_set(line, EL_BIND, "\\e[200~", "cellkeep-paste", NULL);
    el_set(line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(line, NULL);
}

static void load_history(struct editor *editor)
{
    HistEvent event;
    if (editor->history_file && access(editor->history_file, R_OK) == 0) {
        history(editor->history, &event, H_CLEAR);
        history(editor->history, &event, H_LOAD, editor->history_file);
    }
}

struct editor *editor_new(struct driver *driver)
{
    /* Code is UTF-8 whatever the locale, and libedit decodes by the locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
#ifdef CELLKEEP_BUNDLED
    terminfo_pass_on();
#endif
    AUTO(editor) *editor = malloc(sizeof *editor);
    if (!editor)
        return NULL;
    *editor = (struct editor){.line = el_init("cellkeep", stdin, stdout, stderr),
                              .history = history_init(),
                              .driver = driver,
                              .is_interactive = isatty(STDIN_FILENO)};
    if (!editor->line || !editor->history)
        return NULL;
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(editor->history, &event, H_SETUNIQUE, 1);
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, give_prompt);
    el_set(editor->line, EL_GETCFN, read_character);
    el_set(editor->line, EL_HIST, history, editor->history);
    if (editor->is_interactive) {
        bind_keys(editor->line);
        signals_handle(SIGCONT, on_continue);
        editor->history_file =
            path_under_home("XDG_STATE_HOME", ".local/state", "cellkeep/history");
        load_history(editor);
    }
    return TAKE(editor);
}

void editor_free(struct editor *editor)
{
    if (!editor)
        return;
    if (editor->line)
        el_end(editor->line);
    if (editor->history)
        history_end(editor->history);
    free(editor->history_file);
    free(editor);
}

bool editor_read(struct editor *editor, const char *prompt, const char *indent, struct buffer *code)
{
    was_suspended = false;
    editor->prompt = prompt;
    editor->earlier = code;
    /* Lines that come faster than anyone types are pasted, and bring their own indent. */
    if (!is_editing(editor) || has_typeahead())
        indent = "";
    if (*indent)
        el_push(editor->line, indent);
    if (is_editing(editor)) {
        el_resize(editor->line);
        print_format(PASTE_MODE_ON);
    }
    int count = 0;
    const char *text = el_gets(editor->line, &count);
    (void)fflush(stdout);
    if (is_editing(editor))
        print_format(PASTE_MODE_OFF);
    if (!text || count <= 0 || signals_stopping())
        return false;
    size_t size = strlen(text);
    while (size && strchr("\r\n", text[size - 1]))
        size--;
    if (size != strlen(indent) || strncmp(text, indent, size) != 0)
        buffer_append(code, text, size);
    return true;
}

void editor_remember(struct editor *editor, const char *code)
{
    HistEvent event;
    /* Another REPL may have added to the file. */
    load_history(editor);
    history(editor->history, &event, H_ENTER, code);
    AUTO_FREE char *folder = editor->history_file ? path_folder(editor->history_file) : NULL;
    if (folder && folder_make(folder, S_IRWXU))
        history(editor->history, &event, H_SAVE, editor->history_file);
}
