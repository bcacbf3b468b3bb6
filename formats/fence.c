#include "formats/fence.h"

#include "executors/model/block.h"
#include "formats/quoting.h"
#include "formats/source.h"
#include "support/text.h"

#define TAB_SIZE 4

static void skip_spaces_to(struct cursor *cursor, size_t column)
{
    for (; cursor->column < column && (*cursor->at == ' ' || *cursor->at == '\t'); cursor->at++)
        cursor->column += *cursor->at == ' ' ? 1 : TAB_SIZE - cursor->column % TAB_SIZE;
}

void cursor_skip_spaces(struct cursor *cursor)
{
    skip_spaces_to(cursor, SIZE_MAX);
}

void cursor_pass_quote(struct cursor *cursor)
{
    size_t size = cursor->at[1] == ' ' ? 2 : 1;
    cursor->at += size;
    cursor->column += size;
}

/* False if the line is outside the fence's quotes. */
static bool pass_quotes(const struct fence *fence, struct cursor *cursor)
{
    for (size_t i = 0; i < fence->quotes; i++) {
        cursor_skip_spaces(cursor);
        if (*cursor->at != '>')
            return false;
        cursor_pass_quote(cursor);
    }
    return true;
}

size_t fence_run(const char *at)
{
    return *at == '`' ? strspn(at, "`") : *at == '~' ? strspn(at, "~") : 0;
}

bool fence_has_lone_tag(const char *after_run)
{
    if (!source_is_one_of(after_run, LETTERS))
        return false;
    const char *end = after_run + strspn(after_run, TAG_CHARACTERS);
    return end[-1] != '.' && source_is_blank(end);
}

/* Tells "```python" from a closing fence with a marker or a sentence after it. */
static bool has_tag(const char *after_run)
{
    const char *word = source_skip_spaces(after_run);
    bool is_lower_case = source_is_one_of(word, LOWER_CASE);
    if (*word == '{')
        return true;
    if (word > after_run)
        return is_lower_case && fence_has_lone_tag(word);
    return is_lower_case || fence_has_lone_tag(word);
}

/* What a line of the code looks like. */
struct line {
    enum {
        PLAIN,
        OPENS,
        CLOSES,
        /* It has a closing fence after some code, or indented too far. */
        MAY_CLOSE,
    } kind;
    const char *text, *run;
    bool has_comment;
};

static struct line look_at(const struct fence *fence, struct cursor cursor)
{
    size_t margin = cursor.column;
    cursor_skip_spaces(&cursor);
    struct line line = {.text = cursor.at};
    const char *last = memrchr(line.text, *fence->opening, strcspn(line.text, "\n"));
    if (!last)
        return line;
    if (*line.text == *fence->opening && fence_run(line.text) >= fence->size) {
        bool is_near = cursor.column - margin < fence->indent + CODE_INDENT;
        line.run = line.text;
        if (has_tag(line.run + fence_run(line.run)))
            line.kind = is_near ? OPENS : PLAIN;
        else
            line.kind = is_near ? CLOSES : MAY_CLOSE;
        return line;
    }
    for (line.run = last; line.run > line.text && line.run[-1] == *last;)
        line.run--;
    if (fence_run(line.run) < fence->size)
        return line;
    line.has_comment = memchr(line.text, '#', (size_t)(line.run - line.text));
    if (source_is_blank(last + 1) || last[1] == '<')
        line.kind = MAY_CLOSE;
    else if (!line.has_comment && fence_has_lone_tag(last + 1) && line.run[-1] == ' ')
        line.kind = OPENS;
    return line;
}

struct search {
    struct fence *fence;
    struct quoting quoting;
    /* Whether fences inside pair up with each other, and how many of them are open. */
    bool nests;
    size_t depth;
    bool stops_at_inner;
    /* Backticks are never Python, so outside a string or comment they can only be the fence. */
    bool is_python;
    /* The kinds of the first and the latest fence in the string that is open. */
    int first_quoted, last_quoted;
};

static void close_at(struct fence *fence, const char *start, struct line line)
{
    fence->code_end = line.run > line.text ? line.run : start;
    fence->after = line.run + fence_run(line.run);
}

/* False if the string has turned out to run from one block into the next. */
static bool follow_string(struct search *search, struct line line)
{
    if (line.kind == OPENS || line.kind == CLOSES) {
        search->first_quoted = search->first_quoted ? search->first_quoted : (int)line.kind;
        search->last_quoted = line.kind;
    }
    quoting_follow(&search->quoting, line.text);
    if (search->quoting.closer)
        return true;
    bool joins_blocks = search->first_quoted == CLOSES && search->last_quoted == OPENS;
    search->first_quoted = search->last_quoted = PLAIN;
    return !joins_blocks;
}

/* Returns whether the search goes on. */
static bool take_line(struct search *search, const char *start, struct line line)
{
    struct fence *fence = search->fence;
    bool was_quoted = search->quoting.closer;
    if (was_quoted && !follow_string(search, line))
        return false;
    if (!was_quoted)
        quoting_follow(&search->quoting, line.text);
    bool is_text = was_quoted ? search->quoting.closer || line.run == line.text
                              : search->quoting.closer && line.kind != CLOSES;
    if (is_text)
        return true;
    if (line.kind == OPENS && search->nests) {
        search->depth++;
    } else if (line.kind == OPENS) {
        if (fence->code_end)
            return false;
        fence->inner = fence->inner ? fence->inner : line.run;
        return !search->stops_at_inner;
    } else if (line.kind == CLOSES && search->depth) {
        search->depth--;
    } else if (line.kind == CLOSES) {
        close_at(fence, start, line);
        return false;
    } else if (line.kind == MAY_CLOSE && !search->depth) {
        /* It stands unless a proper closing fence comes before the next block. */
        close_at(fence, start, line);
        return !search->is_python || line.has_comment;
    }
    return true;
}

static size_t run_search(struct search search)
{
    struct fence *fence = search.fence;
    fence->code_end = fence->inner = NULL;
    const char *start = source_next_line(fence->tag);
    for (; *start; start = source_next_line(start)) {
        struct cursor cursor = {start};
        if (!pass_quotes(fence, &cursor) || !take_line(&search, start, look_at(fence, cursor)))
            break;
    }
    if (!fence->code_end)
        fence->after = start;
    return (size_t)(start - fence->tag);
}

size_t fence_find_end(struct fence *fence, const char *language, bool stops_at_inner)
{
    char name[LANGUAGE_SIZE];
    language_from_tag(name, language);
    struct quoting quoting = quoting_begin(name);
    struct search literal = {fence, .stops_at_inner = stops_at_inner || quoting.is_shell ||
                                                      text_among(name, "python r julia pwsh")};
    struct search careful = literal;
    careful.quoting = quoting;
    /* Under a cell magic, such as %%writefile, comes any text. */
    careful.nests = text_among(name, "markdown md") ||
                    text_starts(source_skip_spaces(source_next_line(fence->tag)), "%%");
    careful.is_python = text_equals(name, "python") && !careful.nests;
    size_t read = run_search(careful);
    /* A string that is never ended is a mistake in the code, for its language to report. */
    return fence->code_end ? read : read + run_search(literal);
}

void fence_copy_code(const struct fence *fence, struct buffer *code)
{
    size_t indent = fence->indent;
    bool is_first = true;
    for (const char *line = source_next_line(fence->tag), *next; line < fence->code_end;
         line = next) {
        next = source_next_line(line);
        struct cursor cursor = {line};
        pass_quotes(fence, &cursor);
        size_t margin = cursor.column;
        skip_spaces_to(&cursor, margin + indent);
        /* Code may begin to the left of its fence, and must keep its shape. */
        if (is_first && !source_is_blank(cursor.at)) {
            is_first = false;
            indent = cursor.column - margin < indent ? cursor.column - margin : indent;
        }
        for (; cursor.column > margin + indent; cursor.column--)
            buffer_add(code, " ");
        buffer_append(code, cursor.at,
                      (size_t)((next < fence->code_end ? next : fence->code_end) - cursor.at));
    }
}
