#include "executors/output/screen.h"

#include "support/text.h"

#define MAX_ARGUMENT 1000

static void raise_floor(struct screen *screen)
{
    if (screen->text.size - screen->floor <= SCREEN_REACH)
        return;
    size_t floor = screen->text.size - SCREEN_REACH;
    while (text_is_continuation(screen->text.data[floor]))
        floor++;
    screen->floor = floor;
    if (screen->cursor < floor)
        screen->cursor = floor;
}

static size_t line_start(const struct screen *screen)
{
    const char *text = buffer_text(&screen->text);
    const char *newline = memrchr(text + screen->floor, '\n', screen->cursor - screen->floor);
    return newline ? (size_t)(newline - text) + 1 : screen->floor;
}

static size_t line_end(const struct screen *screen)
{
    const char *text = buffer_text(&screen->text);
    const char *newline = memchr(text + screen->cursor, '\n', screen->text.size - screen->cursor);
    return newline ? (size_t)(newline - text) : screen->text.size;
}

/* Writes over the characters at the cursor, but not over the end of their line. */
static void put(struct screen *screen, const char *data, size_t size)
{
    const char *old = buffer_text(&screen->text) + screen->cursor;
    size_t replaced = 0, rest = screen->text.size - screen->cursor;
    if (rest) {
        replaced = text_skip_characters(old, rest, text_count_characters(data, size));
        const char *newline = memchr(old, '\n', replaced);
        replaced = newline ? (size_t)(newline - old) : replaced;
    }
    if (buffer_splice(&screen->text, screen->cursor, replaced, data, size))
        screen->cursor += size;
}

static void next_line(struct screen *screen)
{
    screen->cursor = line_end(screen);
    if (screen->cursor < screen->text.size || buffer_add(&screen->text, "\n"))
        screen->cursor++;
}

static void back_one(struct screen *screen)
{
    const char *text = screen->text.data;
    if (screen->cursor > screen->floor && text[screen->cursor - 1] != '\n')
        while (text_is_continuation(text[--screen->cursor]))
            continue;
}

static void obey(struct screen *screen, char command, unsigned argument)
{
    raise_floor(screen);
    unsigned times = argument ? argument : 1;
    if (command == 'D') {
        while (times--)
            back_one(screen);
    } else if (command == 'A' || command == 'F') {
        for (screen->cursor = line_start(screen); times-- && screen->cursor > screen->floor;) {
            screen->cursor--;
            screen->cursor = line_start(screen);
        }
    } else if (command == 'G' && argument <= 1) {
        screen->cursor = line_start(screen);
    } else if (command == 'K') {
        size_t end = argument == 1 ? screen->cursor : line_end(screen);
        screen->cursor = argument ? line_start(screen) : screen->cursor;
        buffer_splice(&screen->text, screen->cursor, end - screen->cursor, NULL, 0);
    } else if (command == 'J' && argument == 0) {
        buffer_resize(&screen->text, screen->cursor);
    }
}

/* The digits of a control sequence's parameters, as one number. */
static unsigned argument_of(const struct escape *escape)
{
    unsigned argument = 0;
    for (const char *at = escape->parameters; *at && argument < MAX_ARGUMENT; at++)
        if (*at >= '0' && *at <= '9')
            argument = 10 * argument + (unsigned)(*at - '0');
    return argument;
}

/* Whether any of the next eight bytes is ESC or below. */
static bool has_control(const char *data)
{
    uint64_t word;
    memcpy(&word, data, sizeof word);
    return (word - EACH_BYTE(ESCAPE_BYTE + 1)) & ~word & EACH_BYTE(0x80);
}

/* At the end of the text, a newline is like any other character. */
static size_t plain_size(const char *data, size_t size, bool at_end)
{
    for (size_t plain = 0; plain < size;) {
        size_t stop = size - plain < sizeof(uint64_t) ? size : plain + sizeof(uint64_t);
        if (stop - plain == sizeof(uint64_t) && !has_control(data + plain))
            plain = stop;
        for (; plain < stop; plain++)
            if (data[plain] == ESCAPE_BYTE || data[plain] == '\r' || data[plain] == '\b' ||
                (data[plain] == '\n' && !at_end))
                return plain;
    }
    return size;
}

void screen_write(struct screen *screen, struct escape *escape, const char *data, size_t size)
{
    for (const char *end = data + size; data < end;) {
        if (escape_claims(escape, *data)) {
            struct escape_piece piece = escape_read(escape, data, (size_t)(end - data));
            if (piece.command && strchr("AFGDKJ", piece.command))
                obey(screen, piece.command, argument_of(escape));
            data += piece.size;
            continue;
        }
        size_t plain = plain_size(data, (size_t)(end - data), screen->cursor == screen->text.size);
        if (plain) {
            put(screen, data, plain);
        } else if (*data == '\n') {
            next_line(screen);
        } else {
            obey(screen, *data == '\r' ? 'G' : 'D', 0);
        }
        data += plain ? plain : 1;
    }
}

void screen_seal(struct screen *screen)
{
    struct buffer *text = &screen->text;
    if (text->size && text->data[text->size - 1] != '\n')
        buffer_add(text, "\n");
    screen->cursor = screen->floor = text->size;
}

void screen_splice(struct screen *screen, size_t offset, size_t removed, const char *data,
                   size_t size)
{
    size_t end = offset + removed;
    if (!buffer_splice(&screen->text, offset, removed, data, size))
        return;
    screen->floor = (screen->floor > end ? screen->floor : end) + size - removed;
    screen->cursor = (screen->cursor > end ? screen->cursor : end) + size - removed;
}

void screen_render(struct buffer *out, const char *data, size_t size)
{
    struct screen screen = SCREEN;
    screen_write(&screen, &(struct escape){0}, data, size);
    buffer_append(out, screen.text.data, screen.text.size);
    buffer_free(&screen.text);
}
