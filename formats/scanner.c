#include "formats/scanner.h"

#include "formats/source.h"
#include "support/text.h"

#include <strings.h>

#define REASONING_ELEMENTS "think thinking"
#define EMPTY_ELEMENTS "br hr img input link meta source"
#define MARGIN_BITS 64
/* A search for a closing fence can fail far ahead, and the text is then read again. */
#define MOST_READINGS 16

static const struct finding nothing = {FOUND_NOTHING};

static struct finding skipped(const char *start, const char *reason)
{
    return (struct finding){FOUND_SKIPPED, start, .reason = reason};
}

static struct finding read_fence(struct scanner *scanner, const char *start, const char *run,
                                 bool follows_text)
{
    size_t size = fence_run(run);
    struct fence fence = {run, size, source_skip_spaces(run + size), scanner->quotes,
                          scanner->indent};
    size_t read = fence_find_end(
        &fence, source_ends_line(fence.tag) ? scanner->language : fence.tag, follows_text);
    if (read > scanner->allowance)
        return (struct finding){FOUND_TOO_TANGLED, start};
    scanner->allowance -= read;
    if (follows_text && !fence.code_end && fence.inner) {
        scanner->at = fence.tag;
        return skipped(run, "skipped a fence that follows text and is not closed before the next");
    }
    scanner->at = scanner->line_text = fence.after;
    scanner->in_paragraph = false;
    return (struct finding){FOUND_FENCE, start, fence};
}

/* ---- Reasoning, comments and other elements ---- */

static size_t name_size(const char *name)
{
    size_t size = source_is_one_of(name, LETTERS) ? strspn(name, NAME_CHARACTERS "-") : 0;
    return source_is_one_of(name + size, "> ") ? size : 0;
}

/* Whether a tag is more than a word in a sentence. */
static bool stands_apart(const struct scanner *scanner, const char *tag, const char *end)
{
    return tag == scanner->line_text || source_is_blank(end) ||
           fence_run(source_skip_spaces(end)) >= LEAST_FENCE;
}

static struct finding pass_hidden(struct scanner *scanner, const char *start, const char *end,
                                  const char *reason)
{
    scanner->at = scanner->line_text = end;
    for (const char *at = start; at < end; at++)
        if (fence_run(at) >= LEAST_FENCE)
            return skipped(at, reason);
    return nothing;
}

static struct finding pass_reasoning(struct scanner *scanner, const char *start, const char *end)
{
    scanner->has_reasoned = true;
    return pass_hidden(scanner, start, end, "skipped the code in the model's reasoning, a draft");
}

static const char *find_end_of_reasoning(const char *name, size_t size)
{
    const char *at = name;
    for (; *(at = strchrnul(at, '<')); at++) {
        if (at[1] != '/' || strncasecmp(at + 2, name, size) != 0 || at[2 + size] != '>')
            continue;
        const char *after = at + size + strlen("</>");
        /* In quotes, it is something that the reasoning speaks of. */
        if (!source_is_one_of(after, "\"'") && fence_run(after) != 1)
            return after;
    }
    return at;
}

static struct finding read_comment(struct scanner *scanner, const char *tag)
{
    if (scanner->is_quarto || !stands_apart(scanner, tag, tag + strlen("<!--")))
        return nothing;
    const char *end = tag + strlen("<!");
    while (*(end = strchrnul(end, '-')) && !text_starts(end, "-->"))
        end++;
    return pass_hidden(scanner, tag, *end ? end + strlen("-->") : end,
                       "skipped the code in an HTML comment");
}

static struct finding read_tag(struct scanner *scanner, const char *tag)
{
    scanner->at = tag + 1;
    if (text_starts(tag, "<!--"))
        return read_comment(scanner, tag);
    bool closes = tag[1] == '/';
    const char *name = tag + 1 + closes;
    size_t size = name_size(name);
    const char *end = name + strcspn(name, "<>\n");
    if (!size || *end++ != '>')
        return nothing;
    if (!scanner->is_quarto && source_is_among(name, size, REASONING_ELEMENTS)) {
        if (!stands_apart(scanner, tag, end))
            return nothing;
        if (!closes)
            return pass_reasoning(scanner, tag, find_end_of_reasoning(name, size));
        if (!scanner->has_reasoned && !scanner->lone_end)
            scanner->lone_end = end;
    } else if (closes) {
        if (size == scanner->element_size && strncasecmp(name, scanner->element, size) == 0)
            scanner->element_size = 0;
    } else if (!scanner->element_size && tag == scanner->line_text && end[-2] != '/' &&
               !source_is_among(name, size, EMPTY_ELEMENTS)) {
        scanner->element = name;
        scanner->element_size = size;
    }
    return nothing;
}

/* ---- Within a line ---- */

/* Past the code span that `run` begins, or else past the run. */
static const char *pass_code_span(const char *run)
{
    size_t size = fence_run(run);
    const char *at = run + size;
    for (size_t own; *(at += strcspn(at, "`\n")) == '`'; at += own)
        if ((own = fence_run(at)) == size || (own >= LEAST_FENCE && size >= LEAST_FENCE))
            return at + own;
    return run + size;
}

static bool opens_after_text(const struct scanner *scanner, const char *run)
{
    const char *tag = run + fence_run(run), *before = run;
    if (scanner->is_quarto || !source_ends_line(tag + strcspn(tag, *run == '`' ? "`\n" : "~\n")))
        return false;
    while (before > scanner->line_text && before[-1] == ' ')
        before--;
    if (before == scanner->line_text || before[-1] == '>')
        return true;
    return *run == '`' && (fence_has_lone_tag(tag) || source_is_one_of(before - 1, ":]"));
}

static struct finding read_run(struct scanner *scanner, const char *run)
{
    size_t size = fence_run(run);
    if (size >= LEAST_FENCE && opens_after_text(scanner, run))
        return read_fence(scanner, run, run, true);
    scanner->at = *run == '`' ? pass_code_span(run) : run + size;
    const char *tag = run + size;
    if (*run == '`' && size >= LEAST_FENCE && source_is_one_of(tag, LETTERS "{") &&
        tag[strspn(tag, TAG_CHARACTERS)] != '`')
        return skipped(run, "skipped a fence within a line; its code needs lines of its own");
    return nothing;
}

static struct finding read_text(struct scanner *scanner)
{
    const char *at = scanner->at + strcspn(scanner->at, "`~<\n");
    if (!source_ends_line(at))
        return *at == '<' ? read_tag(scanner, at) : read_run(scanner, at);
    scanner->at = source_next_line(at);
    return nothing;
}

/* ---- The start of a line ---- */

static size_t list_marker_size(const char *at)
{
    size_t digits = strspn(at, "0123456789");
    bool is_marker = source_is_one_of(at + digits, digits ? ".)" : "-+*");
    return is_marker && source_is_one_of(at + digits + 1, " \t\n") ? digits + 1 : 0;
}

static uint64_t margins_up_to(uint64_t margins, size_t column)
{
    return column < MARGIN_BITS ? margins & (UINT64_MAX >> (MARGIN_BITS - 1 - column)) : margins;
}

/* How far a column is indented in the list item or quote that it belongs to. */
static size_t depth_at(const struct scanner *scanner, size_t column)
{
    return column -
           (MARGIN_BITS - 1 - __builtin_clzll(margins_up_to(scanner->margins, column) | 1));
}

/* Moves past indentation and the marks of lists and quotes. */
static struct cursor pass_margin(struct scanner *scanner)
{
    struct cursor cursor = {scanner->at};
    size_t quote_column = 0;
    scanner->quotes = 0;
    cursor_skip_spaces(&cursor);
    while (depth_at(scanner, cursor.column) < CODE_INDENT || scanner->in_paragraph) {
        size_t marker = list_marker_size(cursor.at), column = cursor.column;
        if (marker) {
            scanner->margins = margins_up_to(scanner->margins, column);
            scanner->in_paragraph = false;
            cursor = (struct cursor){cursor.at + marker, column + marker};
            cursor_skip_spaces(&cursor);
            bool is_empty = source_ends_line(cursor.at);
            column += marker;
            column = is_empty || cursor.column > column + CODE_INDENT ? column + 1 : cursor.column;
        } else if (*cursor.at == '>') {
            cursor_pass_quote(&cursor);
            scanner->quotes++;
            column = quote_column = cursor.column;
            cursor_skip_spaces(&cursor);
        } else {
            break;
        }
        scanner->margins |= column < MARGIN_BITS ? UINT64_C(1) << column : 0;
    }
    scanner->indent = cursor.column - quote_column;
    return cursor;
}

static struct finding read_line(struct scanner *scanner)
{
    const char *line = scanner->at;
    struct cursor cursor = pass_margin(scanner);
    const char *text = scanner->line_text = cursor.at;
    size_t size = fence_run(text);
    bool is_fence = size >= LEAST_FENCE &&
                    (*text == '~' || source_ends_line(text + size + strcspn(text + size, "`\n")));
    bool is_chunk = is_fence && scanner->is_quarto && *source_skip_spaces(text + size) == '{';
    if (source_ends_line(text)) {
        scanner->in_paragraph = false;
        scanner->at = source_next_line(text);
        return nothing;
    }
    /* The lines of a paragraph stay in their list item however they are indented. */
    if (!scanner->in_paragraph || is_fence || *text == '#')
        scanner->margins = margins_up_to(scanner->margins, cursor.column);
    if (depth_at(scanner, cursor.column) >= CODE_INDENT && !scanner->in_paragraph &&
        !scanner->element_size && !is_chunk) {
        scanner->at = source_next_line(text);
        scanner->in_indented_fence ^= is_fence;
        return is_fence && scanner->in_indented_fence
                   ? skipped(text, "skipped a fence that is indented as an example")
                   : nothing;
    }
    scanner->in_indented_fence = false;
    if (is_fence)
        return read_fence(scanner, line, text, false);
    scanner->in_paragraph = *text != '#';
    scanner->at = text;
    if (scanner->is_quarto && text_starts(text, "{{<") &&
        text_starts(source_skip_spaces(text + strlen("{{<")), "include ")) {
        scanner->at = source_next_line(text);
        return skipped(text, "skipped an included file, and any code in it");
    }
    return read_text(scanner);
}

struct finding scanner_next(struct scanner *scanner)
{
    if (scanner->at == scanner->text && scanner->lone_end) {
        struct finding finding = pass_reasoning(scanner, scanner->text, scanner->lone_end);
        if (finding.kind)
            return finding;
    }
    while (*scanner->at) {
        bool begins_line = scanner->at == scanner->text || scanner->at[-1] == '\n';
        struct finding finding = begins_line ? read_line(scanner) : read_text(scanner);
        if (finding.kind)
            return finding;
    }
    return nothing;
}

struct scanner scanner_begin(const char *text, const char *language, bool is_quarto)
{
    struct scanner scanner = {language, is_quarto, text, text,
                              .allowance = MOST_READINGS * strlen(text) + MIB};
    /* Some servers put <think> in the prompt, so that only its end is in the reply. */
    struct scanner ahead = scanner;
    for (bool goes_on = strcasestr(text, "</think"); goes_on && !ahead.lone_end;) {
        struct finding finding = scanner_next(&ahead);
        goes_on = finding.kind == FOUND_FENCE || finding.kind == FOUND_SKIPPED;
    }
    scanner.lone_end = ahead.lone_end;
    return scanner;
}
