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

static const char *entry_at(const json_t *entries, size_t index)
{
    const char *text = json_string_value(json_array_get(entries, index));
    return text ? text : "";
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end == '\n');
}

static bool is_rule_or_blank(const char *entry)
{
    return !entry[strspn(entry, "-\n")];
}

/* The sentence between two exceptions of a chain. */
static bool is_link(const char *entry)
{
    entry += strspn(entry, "\n");
    return text_starts(entry, "During handling of the above exception, ") ||
           text_starts(entry, "The above exception was the direct cause ");
}

static bool is_header(const char *entry)
{
    return text_ends(entry, "Traceback (most recent call last)") ||
           text_ends(entry, "Traceback (most recent call last):");
}

static size_t skip_blanks(const json_t *entries, size_t index)
{
    while (index < json_array_size(entries) && is_rule_or_blank(entry_at(entries, index)))
        index++;
    return index;
}

/* For a header at `index`: an exception that a library caught itself needs only its message, and
 * not even that if the last one repeats it. Returns the next entry that is worth showing. */
static size_t skip_caught_in_library(const json_t *entries, size_t index, size_t last_library)
{
    size_t message = index + 1;
    while (is_library_frame(entry_at(entries, message)))
        message++;
    size_t link = skip_blanks(entries, message + 1);
    if (message == index + 1 || message > last_library || !is_link(entry_at(entries, link)))
        return index;
    const char *last = entry_at(entries, json_array_size(entries) - 1);
    return text_equals(entry_at(entries, message), last) ? link + 1 : message;
}

/* Of the source that IPython shows around it, only the line with the arrow. */
static bool add_library_frame(struct buffer *out, const char *frame)
{
    for (const char *line = next_line(frame); *line; line = next_line(line)) {
        if (line[strspn(line, "-")] == '>') {
            buffer_append(out, frame, (size_t)(next_line(frame) - frame));
            buffer_append(out, line, strcspn(line, "\n"));
            return true;
        }
    }
    return false;
}

static void add_short_entry(struct buffer *out, const char *entry)
{
    size_t size = strlen(entry);
    while (size && entry[size - 1] == '\n')
        size--;
    size_t blank = is_link(entry) ? strspn(entry, "\n") : 0;
    if (!is_library_frame(entry) || !add_library_frame(out, entry))
        buffer_append(out, entry + blank, size - blank);
    buffer_add(out, "\n");
}

static void render_short(struct buffer *out, const json_t *entries)
{
    size_t count = json_array_size(entries), last_library = 0, hidden = 0, next;
    for (size_t index = 0; index < count; index++)
        if (is_library_frame(entry_at(entries, index)))
            last_library = index;
    for (size_t index = 0; index < count; index = next) {
        const char *entry = entry_at(entries, index);
        next = is_header(entry) ? skip_caught_in_library(entries, index, last_library) : index;
        if (next != index)
            continue;
        next = index + 1;
        if (index < last_library && is_library_frame(entry)) {
            hidden++;
            continue;
        }
        if (hidden)
            buffer_printf(out, "  [%zu library frame%s left out]\n", hidden, hidden > 1 ? "s" : "");
        hidden = 0;
        if (!is_rule_or_blank(entry))
            add_short_entry(out, entry);
    }
}

void traceback_render(struct buffer *out, const json_t *entries, bool shorten)
{
    json_auto_t *plain = plain_entries(entries);
    if (shorten) {
        render_short(out, plain);
        return;
    }
    for (size_t index = 0; index < json_array_size(plain); index++) {
        buffer_add(out, entry_at(plain, index));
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

void traceback_keep_last_frame(struct buffer *kept, const char *data, size_t size)
{
    const char *end = data + size;
    for (const char *frame = data;
         (frame = memmem(frame, (size_t)(end - frame), FRAME, strlen(FRAME))); data = frame++)
        buffer_resize(kept, 0);
    size_t room = kept->ceiling - kept->size, rest = (size_t)(end - data);
    if (kept->size || (rest >= strlen(FRAME) && text_starts(data, FRAME)))
        buffer_append(kept, data, rest < room ? rest : room);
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
