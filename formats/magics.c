#include "formats/magics.h"

#include "formats/quoting.h"
#include "formats/source.h"
#include "support/text.h"

/* IPython runs these without a % or !, and jupytext knows it. */
#define BARE_COMMANDS "cat cd copy cp ddir echo ldir ls mkdir mv ren rm rmdir"

/* A comment that looked like a magic has been commented once more. */
static const char *skip_comment_marks(const char *at)
{
    while (*at == '#')
        at += at[1] == ' ' ? 2 : 1;
    return at;
}

static bool is_percent_magic(const char *at)
{
    size_t signs = strspn(at, "%");
    return signs >= 1 && signs <= 3 && source_is_one_of(at + signs, LETTERS);
}

static bool is_escape(const char *at, const char *signs)
{
    at = source_skip_spaces(at);
    return source_is_one_of(at, signs) &&
           source_is_one_of(source_skip_spaces(at + 1), LETTERS ".~$\\/{}");
}

static bool is_assignment_of_magic(const char *at)
{
    at = source_skip_spaces(at);
    if (!source_is_one_of(at, LETTERS "_"))
        return false;
    at = source_skip_spaces(at + strspn(at, NAME_CHARACTERS "$"));
    if (*at != '=')
        return false;
    at = source_skip_spaces(at + 1);
    return is_percent_magic(at) || (*at == '!' && source_is_one_of(at + 1, LETTERS));
}

static bool is_question(const char *at)
{
    while (text_starts(at, "# "))
        at += 2;
    size_t size = strcspn(at, " \t\n");
    return size && at[size - 1] == '?' && source_is_blank(at + size);
}

static bool is_bare_command(const char *at)
{
    size_t size = strspn(at, LOWER_CASE);
    return source_is_among(at, size, BARE_COMMANDS) &&
           (source_ends_line(at + size) ||
            (source_is_one_of(at + size, " \t") && !source_is_one_of(at + size + 1, "=,")));
}

static bool has_remark(const char *at, const char *word)
{
    while (*(at += strcspn(at, "#\n")) == '#')
        if (text_starts(source_skip_spaces(++at), word))
            return true;
    return false;
}

static bool is_magic(const char *line, bool is_python)
{
    const char *text = source_skip_spaces(line), *bare = skip_comment_marks(text);
    if (is_percent_magic(bare))
        return has_remark(bare, "escape") || !has_remark(bare, "noescape");
    const char *unindented = skip_comment_marks(line);
    return is_python && (is_escape(bare, "!?") || is_question(text) ||
                         is_assignment_of_magic(unindented) || is_bare_command(unindented));
}

static bool is_continued(const char *line)
{
    const char *last = memrchr(line, '\\', strcspn(line, "\n"));
    return last && source_is_blank(last + 1);
}

void magics_uncomment(struct buffer *out, const struct code *code)
{
    struct quoting quoting = quoting_begin(code->language);
    bool goes_on = false;
    for (const char *line = code->start, *next; line < code->end; line = next) {
        next = source_next_line(line);
        const char *text = source_skip_spaces(line);
        if (!quoting.closer && (goes_on || is_magic(line, quoting.is_python))) {
            buffer_append(out, line, (size_t)(text - line));
            source_uncomment(out, text, next);
            goes_on = quoting.is_python && is_continued(line);
        } else {
            buffer_append(out, line, (size_t)(next - line));
        }
        quoting_follow(&quoting, line);
    }
}

size_t magics_find(const struct code *code)
{
    struct quoting quoting = quoting_begin(code->language);
    size_t number = code->line;
    for (const char *line = code->start; line < code->end; line = source_next_line(line)) {
        const char *text = source_skip_spaces(line);
        if (quoting.is_python && !quoting.closer && text_starts(text, "# ") &&
            (is_percent_magic(text + 2) || is_escape(text + 2, "!") ||
             is_assignment_of_magic(text + 2)))
            return number;
        quoting_follow(&quoting, line);
        number++;
    }
    return 0;
}

bool magics_is_live(const char *line)
{
    return *source_skip_spaces(line) != '#' && is_magic(line, true);
}
