#include "executors/output/html_tokens.h"

#include "support/text.h"

#include <strings.h>
#include <unistr.h>

#define SPACES " \t\n\f\r"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_letter(char byte)
{
    return byte && strchr(LETTERS, byte);
}

static const char *after(const char *at, const char *ending)
{
    const char *found = strstr(at, ending);
    return found ? found + strlen(ending) : strchr(at, '\0');
}

struct attribute {
    const char *name, *value;
    size_t name_size, value_size;
};

/* Returns what follows it. */
static const char *read_attribute(const char *at, struct attribute *attribute)
{
    *attribute = (struct attribute){at, "", 1 + strcspn(at + 1, SPACES "=/>")};
    at += attribute->name_size;
    at += strspn(at, SPACES);
    if (*at != '=')
        return at;
    at += 1 + strspn(at + 1, SPACES);
    bool is_quoted = *at == '"' || *at == '\'';
    attribute->value = at + is_quoted;
    attribute->value_size = strcspn(attribute->value, is_quoted ? (char[]){*at, '\0'} : SPACES ">");
    at = attribute->value + attribute->value_size;
    return at + (is_quoted && *at);
}

static const char *skip_raw_text(const char *at, const char *name)
{
    while (*(at = after(at, "</")))
        if (strncasecmp(at, name, strlen(name)) == 0)
            return at - 2;
    return at;
}

static const char *read_tag(const char *at, struct html_token *tag)
{
    tag->type = at[1] == '/' ? HTML_CLOSE : HTML_OPEN;
    at += tag->type == HTML_CLOSE ? 2 : 1;
    size_t size = strcspn(at, SPACES "/>");
    for (size_t i = 0; size < sizeof tag->name && i < size; i++)
        tag->name[i] = (char)(is_letter(at[i]) ? at[i] | 0x20 : at[i]);
    tag->start = at += size;
    struct attribute attribute;
    while (*(at += strspn(at, SPACES "/")) && *at != '>')
        at = read_attribute(at, &attribute);
    tag->end = at;
    at += *at == '>';
    bool holds_code = tag->type == HTML_OPEN && text_among(tag->name, "script style");
    return holds_code ? skip_raw_text(at, tag->name) : at;
}

bool html_next_token(const char **at, struct html_token *token)
{
    const char *start = *at;
    while (*start == '<' && (start[1] == '!' || start[1] == '?'))
        start = after(start + 2, text_starts(start, "<!--") ? "-->" : ">");
    if (!*start)
        return false;
    *token = (struct html_token){.type = HTML_TEXT, .start = start};
    if (*start == '<' && is_letter(start[start[1] == '/' ? 2 : 1]))
        *at = read_tag(start, token);
    else
        *at = token->end = strchrnul(start + 1, '<');
    return true;
}

const char *html_attribute(const struct html_token *tag, const char *attribute, size_t *size)
{
    for (const char *at = tag->start; (at += strspn(at, SPACES "/")) < tag->end;) {
        struct attribute found;
        at = read_attribute(at, &found);
        if (found.name_size == strlen(attribute) &&
            strncasecmp(found.name, attribute, found.name_size) == 0) {
            *size = found.value_size;
            return found.value;
        }
    }
    *size = 0;
    return "";
}

unsigned long html_number(const struct html_token *tag, const char *attribute)
{
    return strtoul(html_attribute(tag, attribute, &(size_t){0}), NULL, 10);
}

static const char *add_numbered(struct buffer *out, const char *at)
{
    bool is_hex = *at == 'x' || *at == 'X';
    at += is_hex;
    if (!strspn(at, is_hex ? "0123456789abcdefABCDEF" : "0123456789"))
        return NULL;
    char *rest;
    unsigned long number = strtoul(at, &rest, is_hex ? 16 : 10);
    uint8_t bytes[4];
    int size = number && number <= 0x10FFFF ? u8_uctomb(bytes, (ucs4_t)number, sizeof bytes) : 0;
    if (size > 0)
        buffer_append(out, bytes, (size_t)size);
    else
        buffer_add(out, REPLACEMENT_CHARACTER);
    return rest + (*rest == ';');
}

const char *html_add_reference(struct buffer *out, const char *at)
{
    /* Those that escaping and table libraries write. Any other name reads well as it is. */
    static const char *const names[][2] = {
        {"&amp;", "&"},   {"&lt;", "<"},     {"&gt;", ">"},     {"&quot;", "\""},
        {"&apos;", "'"},  {"&nbsp;", " "},   {"&times;", "×"},  {"&minus;", "-"},
        {"&ndash;", "–"}, {"&mdash;", "—"},  {"&hellip;", "…"}, {"&plusmn;", "±"},
        {"&deg;", "°"},   {"&middot;", "·"}, {"&euro;", "€"},   {"&pound;", "£"},
    };
    const char *rest = at[1] == '#' ? add_numbered(out, at + 2) : NULL;
    for (size_t i = 0; !rest && i < COUNT(names); i++) {
        if (text_starts(at, names[i][0])) {
            buffer_add(out, names[i][1]);
            rest = at + strlen(names[i][0]);
        }
    }
    if (!rest)
        buffer_add(out, "&");
    return rest ? rest : at + 1;
}
