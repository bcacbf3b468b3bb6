#include "formats/page/safe_html.h"

#include "executors/output/html_tokens.h"
#include "formats/source.h"
#include "support/base64.h"
#include "support/text.h"

#define MAX_DEPTH 64
#define MAX_SPAN 1000
#define PAIRED                                                                                     \
    "a b blockquote caption code dd del details div dl dt em h1 h2 h3 h4 h5 h6 i li ol p pre s "   \
    "small span strong sub summary sup table tbody td tfoot th thead tr u ul"
#define SINGLE "br hr"
#define UNSEEN "iframe noscript object select svg template textarea title"

struct rewriting {
    struct buffer *out;
    struct html_token open[MAX_DEPTH];
    size_t depth, open_unseen;
    bool has_content;
};

/* Where `escaped` lacks "&", references stay, and stand only for characters. */
static void add_escaped(struct buffer *out, const char *text, size_t size, const char *escaped)
{
    for (const char *end = text + size, *stop; text < end; text = stop + 1) {
        for (stop = text; stop < end && !strchr(escaped, *stop);)
            stop++;
        buffer_append(out, text, (size_t)(stop - text));
        if (stop == end)
            return;
        buffer_add(out, *stop == '&'   ? "&amp;"
                        : *stop == '<' ? "&lt;"
                        : *stop == '>' ? "&gt;"
                        : *stop == '"' ? "&quot;"
                                       : REPLACEMENT_CHARACTER);
    }
}

void safe_html_add_text(struct buffer *out, const char *text, size_t size)
{
    add_escaped(out, text, size, "&<>\"");
}

void safe_html_add_picture(struct buffer *out, const char *type, const char *base64,
                           long long width)
{
    buffer_printf(out, "<img alt=\"A figure\" src=\"data:%s;base64,", type);
    for (size_t size; *(base64 += strcspn(base64, BASE64_DIGITS)); base64 += size) {
        size = strspn(base64, BASE64_DIGITS);
        buffer_append(out, base64, size);
    }
    buffer_printf(out, width > 0 ? "\" width=\"%lld\">" : "\">", width);
}

/* A picture from elsewhere would tell its host of each reader, so only its words are kept. */
static void add_image(struct rewriting *self, const struct html_token *tag)
{
    static const char *const types[] = {"image/png", "image/jpeg", "image/gif", "image/svg+xml"};
    size_t size;
    const char *value = html_attribute(tag, "src", &size);
    for (size_t i = 0; i < COUNT(types); i++) {
        AUTO_FREE char *start = text_format("data:%s;base64,", types[i]);
        AUTO_FREE char *whole = start && text_starts(value, start) ? strndup(value, size) : NULL;
        if (whole) {
            safe_html_add_picture(self->out, types[i], whole + strlen(start), 0);
            self->has_content = true;
            return;
        }
    }
    value = html_attribute(tag, "alt", &size);
    add_escaped(self->out, value, size, "<>\"");
}

static void add_number(struct buffer *out, const struct html_token *tag, const char *name)
{
    unsigned long number = html_number(tag, name);
    if (number > 1 && number <= MAX_SPAN)
        buffer_printf(out, " %s=\"%lu\"", name, number);
}

static void add_attributes(struct buffer *out, const struct html_token *tag)
{
    size_t size;
    if (text_among(tag->name, "td th")) {
        add_number(out, tag, "colspan");
        add_number(out, tag, "rowspan");
        const char *side = html_attribute(tag, "align", &size);
        if (source_is_among(side, size, "left center right"))
            buffer_printf(out, " align=\"%.*s\"", (int)size, side);
    } else if (text_equals(tag->name, "ol")) {
        add_number(out, tag, "start");
    } else if (text_equals(tag->name, "a")) {
        const char *target = html_attribute(tag, "href", &size);
        if (text_starts(target, "https://") || text_starts(target, "http://")) {
            buffer_add(out, " rel=\"noreferrer\" href=\"");
            add_escaped(out, target, size, "<>\"");
            buffer_add(out, "\"");
        }
    }
}

static void close_down_to(struct rewriting *self, size_t depth)
{
    while (self->depth > depth)
        buffer_printf(self->out, "</%s>", self->open[--self->depth].name);
}

static void take_tag(struct rewriting *self, const struct html_token *tag)
{
    if (tag->type == HTML_CLOSE) {
        size_t depth = self->depth;
        while (depth && !text_equals(self->open[depth - 1].name, tag->name))
            depth--;
        close_down_to(self, depth ? depth - 1 : self->depth);
    } else if (text_equals(tag->name, "img")) {
        add_image(self, tag);
    } else if (text_among(tag->name, SINGLE)) {
        buffer_printf(self->out, "<%s>", tag->name);
    } else if (text_among(tag->name, PAIRED) && self->depth < MAX_DEPTH) {
        /* HTML lets these go unclosed. */
        if (self->depth && text_among(tag->name, "td th li") &&
            text_equals(self->open[self->depth - 1].name, tag->name))
            close_down_to(self, self->depth - 1);
        self->open[self->depth++] = *tag;
        buffer_printf(self->out, "<%s", tag->name);
        add_attributes(self->out, tag);
        buffer_add(self->out, ">");
    }
}

bool safe_html_add(struct buffer *out, const char *html)
{
    struct rewriting self = {.out = out};
    for (struct html_token token; html_next_token(&html, &token);) {
        size_t size = (size_t)(token.end - token.start);
        if (token.type != HTML_TEXT && text_among(token.name, UNSEEN)) {
            if (token.type == HTML_CLOSE)
                self.open_unseen -= self.open_unseen > 0;
            else
                self.open_unseen += !(size && token.end[-1] == '/');
        } else if (self.open_unseen) {
            continue;
        } else if (token.type == HTML_TEXT) {
            add_escaped(out, token.start, size, "<>");
            self.has_content |= strspn(token.start, " \t\n\f\r") < size;
        } else {
            take_tag(&self, &token);
        }
    }
    close_down_to(&self, 0);
    return self.has_content;
}
