#include "executors/output/traceback.h"

#include "executors/output/screen.h"
#include "support/json.h"
#include "support/text.h"

#define HEADER "Traceback (most recent call last):\n"
#define FRAME "  File \""

static bool is_library_frame(const char *entry)
{
    static const char *const signs[] = {"-packages/", "/lib/python", "/lib64/python",
                                        "<frozen ",   ".pyx",        ".pxi"};
    /* IPython 7 begins a frame with the bare path. */
    if (!text_starts(entry, "File ") && !text_starts(entry, FRAME) && *entry != '/' &&
        *entry != '~')
        return false;
    for (size_t i = 0; i < COUNT(signs); i++)
        if (memmem(entry, strcspn(entry, "\n"), signs[i], strlen(signs[i])))
            return true;
    return false;
}

static json_t *plain_entries(const json_t *entries)
{
    json_t *plain = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        AUTO_BUFFER text = BUFFER(GIB);
        if (json_is_string(entry))
            screen_render(&text, json_string_value(entry), json_string_length(entry));
        json_array_append_new(plain, json_stringn_nocheck(buffer_text(&text), text.size));
    }
    return plain;
}

void traceback_render(struct buffer *out, const json_t *entries, bool shorten)
{
    json_auto_t *plain = plain_entries(entries);
    size_t index, last_library = 0, hidden = 0;
    json_t *entry;
    json_array_foreach(plain, index, entry)
        if (is_library_frame(json_string_value(entry)))
            last_library = index;
    json_array_foreach(plain, index, entry) {
        const char *text = json_string_value(entry);
        size_t size = json_string_length(entry);
        if (shorten && index < last_library && is_library_frame(text)) {
            hidden++;
            continue;
        }
        if (hidden)
            buffer_printf(out, "  [%zu library frame%s left out]\n", hidden, hidden > 1 ? "s" : "");
        hidden = 0;
        if (shorten && strspn(text, "-") == size)
            continue;
        while (shorten && size && text[size - 1] == '\n')
            size--;
        buffer_append(out, text, size);
        buffer_add(out, "\n");
    }
}

/* The last line before `end` that begins with `prefix`. */
static const char *last_line(const char *text, const char *end, const char *prefix)
{
    for (const char *line = end; line-- > text;)
        if ((line == text || line[-1] == '\n') && text_starts(line, prefix))
            return line;
    return NULL;
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end == '\n');
}

static bool ends_link(const char *text, const char *end)
{
    static const char *const links[] = {"another exception occurred:\n\n",
                                        "the following exception:\n\n"};
    for (size_t i = 0; i < COUNT(links); i++)
        if ((size_t)(end - text) >= strlen(links[i]) &&
            text_starts(end - strlen(links[i]), links[i]))
            return true;
    return false;
}

static const char *find_start(const char *text, const char *last_frame)
{
    /* A syntax error has a frame and no header. */
    const char *start = last_line(text, last_frame, HEADER);
    for (const char *line = start ? next_line(start) : last_frame; line < last_frame;
         line = next_line(line))
        if (*line != ' ')
            return last_frame;
    while (start && ends_link(text, start) && last_line(text, start, HEADER))
        start = last_line(text, start, HEADER);
    return start ? start : last_frame;
}

json_t *traceback_parse(const char *text, const char **start)
{
    const char *end = text + strlen(text), *last_frame = last_line(text, end, FRAME);
    const char *name = last_frame;
    while (name && *name == ' ')
        name = next_line(name);
    size_t name_size = name ? strcspn(name, ": \n") : 0;
    if (!name_size || name[name_size] == ' ')
        return NULL;
    *start = find_start(text, last_frame);
    end -= end[-1] == '\n';

    json_t *entries = json_array();
    for (const char *entry = *start, *next; entry < name; entry = next) {
        next = next_line(entry);
        while (text_starts(entry, FRAME) && text_starts(next, "    "))
            next = next_line(next);
        json_array_append_new(entries, json_from_bytes(entry, (size_t)(next - entry) - 1));
    }
    json_array_append_new(entries, json_from_bytes(name, (size_t)(end - name)));
    const char *value = name + name_size + strspn(name + name_size, ": ");
    return json_pack("{so so so}", "ename", json_from_bytes(name, name_size), "evalue",
                     json_from_bytes(value, value < end ? (size_t)(end - value) : 0), "traceback",
                     entries);
}
