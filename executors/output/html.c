#include "executors/output/html.h"

#include "executors/output/html_tokens.h"
#include "support/text.h"

/* Cells further right are shown, but span no rows or columns. */
#define MAX_SPANNING_COLUMNS 128

#define BLOCKS                                                                                     \
    "article blockquote br caption dd details div dl dt figcaption figure footer h1 h2 h3 h4 h5 "  \
    "h6 header hr li ol p pre section summary table tr ul"

struct page {
    struct buffer *out;
    bool wants_space;
    size_t open_tables, open_pres, open_unseen;
    bool in_row, in_cell;
    size_t column;
    /* The columns that the open cell covers beyond its own. */
    size_t spanned;
    /* For each column, the rows still covered by a cell above. */
    unsigned long covered[MAX_SPANNING_COLUMNS];
};

static bool at_line_start(const struct page *page)
{
    return !page->out->size || page->out->data[page->out->size - 1] == '\n';
}

static void end_line(struct page *page)
{
    if (page->in_row)
        page->wants_space = true;
    else if (!at_line_start(page))
        buffer_add(page->out, "\n");
}

static void add_text(struct page *page, const char *at, const char *end)
{
    bool keeps_spaces = page->open_pres && !page->in_row;
    while (at < end) {
        if (!keeps_spaces && strchr(" \t\n\f\r", *at)) {
            page->wants_space = true;
            at++;
            continue;
        }
        if (page->wants_space && !at_line_start(page))
            buffer_add(page->out, " ");
        page->wants_space = false;
        if (*at == '&') {
            at = html_add_reference(page->out, at);
        } else if (*at == '|' && page->in_row) {
            buffer_add(page->out, "\\|");
            at++;
        } else {
            size_t size = 1 + strcspn(at + 1, " \t\n\f\r&|<");
            buffer_append(page->out, at, size);
            at += size;
        }
    }
}

static void end_cell(struct page *page)
{
    if (!page->in_cell)
        return;
    for (size_t i = 0; i <= page->spanned; i++, page->column++)
        buffer_add(page->out, " |");
    page->in_cell = false;
}

static void pass_covered_columns(struct page *page)
{
    for (; page->column < MAX_SPANNING_COLUMNS && page->covered[page->column]; page->column++) {
        page->covered[page->column]--;
        buffer_add(page->out, " |");
    }
}

static void end_row(struct page *page)
{
    end_cell(page);
    if (page->in_row)
        pass_covered_columns(page);
    page->in_row = false;
    end_line(page);
}

static void begin_cell(struct page *page, const struct html_token *tag)
{
    end_cell(page);
    if (!page->in_row) {
        end_line(page);
        buffer_add(page->out, "|");
        page->column = 0;
    }
    page->in_row = page->in_cell = page->wants_space = true;
    pass_covered_columns(page);
    unsigned long columns = html_number(tag, "colspan"), rows = html_number(tag, "rowspan");
    page->spanned = 0;
    for (size_t i = 0; (!i || i < columns) && page->column + i < MAX_SPANNING_COLUMNS; i++) {
        page->covered[page->column + i] = rows ? rows - 1 : 0;
        page->spanned = i;
    }
}

static void count_open(size_t *count, const struct html_token *tag)
{
    if (tag->type == HTML_OPEN)
        ++*count;
    else if (*count)
        --*count;
}

/* A table inside a cell becomes words of that cell. */
static void take_table_tag(struct page *page, const struct html_token *tag)
{
    if (text_equals(tag->name, "table")) {
        count_open(&page->open_tables, tag);
        if (page->open_tables > (tag->type == HTML_OPEN ? 1U : 0U))
            return;
        end_row(page);
        memset(page->covered, 0, sizeof page->covered);
    } else if (page->open_tables > 1 && page->in_row) {
        page->wants_space = true;
    } else if (text_equals(tag->name, "tr")) {
        end_row(page);
    } else if (tag->type == HTML_OPEN) {
        begin_cell(page, tag);
    } else {
        end_cell(page);
    }
}

static void take_tag(struct page *page, const struct html_token *tag)
{
    bool closes_itself = tag->end > tag->start && tag->end[-1] == '/';
    if (text_among(tag->name, "iframe noscript svg template title") && !closes_itself)
        count_open(&page->open_unseen, tag);
    if (page->open_unseen)
        return;
    if (text_equals(tag->name, "pre"))
        count_open(&page->open_pres, tag);
    if (text_among(tag->name, "table tr td th"))
        take_table_tag(page, tag);
    else if (text_among(tag->name, BLOCKS))
        end_line(page);
    if (tag->type == HTML_OPEN && text_equals(tag->name, "li") && !page->in_row) {
        buffer_add(page->out, "-");
        page->wants_space = true;
    }
}

void html_render(struct buffer *out, const char *html)
{
    struct page page = {.out = out};
    struct html_token token;
    while (!out->failed && html_next_token(&html, &token)) {
        if (token.type != HTML_TEXT)
            take_tag(&page, &token);
        else if (!page.open_unseen)
            add_text(&page, token.start, token.end);
    }
    end_row(&page);
    if (out->size && at_line_start(&page))
        buffer_resize(out, out->size - 1);
}

bool html_is_loader(const char *html)
{
    bool loads = false;
    struct html_token token;
    while (html_next_token(&html, &token)) {
        if (token.type == HTML_TEXT ? token.start + strspn(token.start, " \t\n\f\r") < token.end
                                    : !text_among(token.name, "script style link meta"))
            return false;
        loads |= token.type != HTML_TEXT;
    }
    return loads;
}
