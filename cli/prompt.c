#include "cli/prompt.h"

#include "cli/signals.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <poll.h>
#include <termios.h>

/* Byte by byte, so that what follows the line stays for its next reader. */
static char *read_line(int give_up_fd)
{
    AUTO_BUFFER line = BUFFER(CELLKEEP_MAX_CODE_SIZE);
    for (char byte = 0; byte != '\n';) {
        struct pollfd sources[] = {
            {STDIN_FILENO, POLLIN}, {signals_fd(), POLLIN}, {give_up_fd, POLLIN}};
        if (poll(sources, COUNT(sources), -1) < 0 && errno == EINTR)
            continue;
        if (sources[1].revents || sources[2].revents)
            return NULL;
        if (read(STDIN_FILENO, &byte, 1) != 1) {
            if (!line.size)
                return NULL;
            break;
        }
        if (byte != '\n' && byte != '\r' && !buffer_append(&line, &byte, 1))
            return NULL;
    }
    return text_valid_copy(buffer_text(&line), line.size, NULL);
}

char *prompt_ask(struct view *view, const char *json, int give_up_fd)
{
    json_auto_t *question = json ? json_read(json, strlen(json), NULL) : NULL;
    struct termios usual;
    bool hidden =
        json_is_true(json_object_get(question, "password")) && tcgetattr(STDIN_FILENO, &usual) == 0;
    if (hidden) {
        struct termios quiet = usual;
        quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
        tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    }
    view_prompt(view, json_text_or(question, "prompt", ""));
    char *line = read_line(give_up_fd);
    if (hidden)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    view_answered(view, line);
    return line;
}
