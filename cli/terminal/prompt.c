#include "cli/terminal/prompt.h"

#include "support/json.h"
#include "support/text.h"

void prompt_begin(struct prompt *prompt, struct view *view, const char *json)
{
    json_auto_t *question = json ? json_read(json, strlen(json), NULL) : NULL;
    *prompt = (struct prompt){.is_open = true, .line = BUFFER(CELLKEEP_MAX_CODE_SIZE)};
    if (json_is_true(json_object_get(question, "password")) &&
        tcgetattr(STDIN_FILENO, &prompt->usual) == 0) {
        struct termios quiet = prompt->usual;
        quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
        prompt->is_hidden = tcsetattr(STDIN_FILENO, TCSANOW, &quiet) == 0;
    }
    view_prompt(view, json_text_or(question, "prompt", ""));
}

bool prompt_read(struct prompt *prompt, char **line)
{
    /* One byte, so that what follows the line stays for its next reader. */
    char byte = 0;
    bool more = read(STDIN_FILENO, &byte, 1) == 1;
    if (more && byte != '\n' && (byte == '\r' || buffer_append(&prompt->line, &byte, 1)))
        return false;
    if (!prompt->line.failed && (more || prompt->line.size))
        *line = text_valid_copy(buffer_text(&prompt->line), prompt->line.size, NULL);
    return true;
}

void prompt_end(struct prompt *prompt, struct view *view, bool answered)
{
    if (!prompt->is_open)
        return;
    if (prompt->is_hidden)
        tcsetattr(STDIN_FILENO, TCSANOW, &prompt->usual);
    buffer_free(&prompt->line);
    prompt->is_open = false;
    view_answered(view, answered);
}
