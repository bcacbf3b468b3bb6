#include "cli/terminal/terminal.h"

#include "support/text.h"

#include <stdint.h>
#include <sys/ioctl.h>
#include <unistr.h>
#include <uniwidth.h>

#define TAB_STOP 8
#define MAX_MOVE 1000

struct terminal terminal_begin(int fd)
{
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    return (struct terminal){.width = size.ws_col ? size.ws_col : SIZE_MAX};
}

static void end_control(struct terminal *terminal, struct buffer *out, char command)
{
    const char *parameters = terminal->escape.parameters;
    size_t count = strtoul(parameters, NULL, 10);
    count = count < 1 ? 1 : count > MAX_MOVE ? MAX_MOVE : count;
    if (parameters[strspn(parameters, "0123456789;:")])
        return;
    if (command == 'm' || command == 'K') {
        terminal->coloured |= command == 'm';
        buffer_printf(out, "\033[%s%c", parameters, command);
        return;
    }
    size_t *axis = strchr("AB", command) ? &terminal->row : &terminal->column;
    if (strchr("AD", command)) {
        /* Never back into what was there before the block. */
        count = count < *axis ? count : *axis;
        *axis -= count;
    } else if (strchr("BC", command)) {
        *axis += count;
    } else if (command == 'G') {
        *axis = count - 1;
    } else {
        return;
    }
    if (count)
        buffer_printf(out, "\033[%zu%c", count, command);
}

/* Moves the cursor as the character would. False for a control character that must not pass. */
static bool advance(struct terminal *terminal, ucs4_t character)
{
    if (character == '\n' || character == '\r') {
        terminal->row += character == '\n';
        terminal->column = 0;
    } else if (character == '\b') {
        terminal->column -= terminal->column > 0;
    } else if (character == '\t') {
        size_t stop = terminal->column + TAB_STOP - terminal->column % TAB_STOP;
        terminal->column = stop < terminal->width ? stop : terminal->width - 1;
    } else {
        int width = character >= ' ' && character <= '~' ? 1 : uc_width(character, "UTF-8");
        if (width < 0 || !character)
            return false;
        if (terminal->column + (size_t)width > terminal->width) {
            terminal->row++;
            terminal->column = 0;
        }
        terminal->column += (size_t)width;
    }
    return true;
}

void terminal_write(struct terminal *terminal, struct buffer *out, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        bool breaks_sequence = false;
        if (escape_claims(&terminal->escape, *text)) {
            struct escape_piece piece = escape_read(&terminal->escape, text, (size_t)(end - text));
            if (piece.command)
                end_control(terminal, out, piece.command);
            text += piece.size;
            if (!piece.is_broken)
                continue;
            breaks_sequence = true;
        }
        ucs4_t character;
        size_t length = (size_t)u8_mbtouc(&character, (const uint8_t *)text, (size_t)(end - text));
        /* What breaks a sequence goes with it, unless it ends the line. */
        if ((!breaks_sequence || character == '\n') && advance(terminal, character))
            buffer_append(out, text, length);
        text += length;
    }
}

void terminal_end_line(struct terminal *terminal, struct buffer *out)
{
    terminal->escape = (struct escape){0};
    if (terminal->coloured)
        buffer_add(out, "\033[0m");
    terminal->coloured = false;
    if (terminal->column)
        terminal_write(terminal, out, "\n", 1);
}

void terminal_erase_from(struct terminal *terminal, struct buffer *out, size_t row)
{
    if (terminal->row > row) {
        buffer_printf(out, "\033[%zuA", terminal->row - row);
        terminal->row = row;
    }
    buffer_add(out, "\r\033[J");
    terminal->column = 0;
}
