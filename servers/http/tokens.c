#include "servers/http/tokens.h"

#include "support/files.h"
#include "support/handles.h"
#include "support/text.h"

#include <ctype.h>
#include <sodium.h>
#include <strings.h>

#define MAX_TOKENS 10000
#define MIN_TOKEN_SIZE 16
#define MAX_TOKEN_SIZE 1024
#define BLANKS " \t"

static void digest_of(const char *token, unsigned char digest[32])
{
    crypto_generichash(digest, 32, (const unsigned char *)token, strlen(token), NULL, 0);
}

static bool is_owner_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("._@-", *at)))
            return false;
    return strlen(name) <= MAX_OWNER_SIZE;
}

static bool is_token(const char *token)
{
    for (const char *at = token; *at; at++)
        if (*at <= ' ' || *at > '~')
            return false;
    return strlen(token) >= MIN_TOKEN_SIZE && strlen(token) <= MAX_TOKEN_SIZE;
}

/* As in a shell or a .env file, quotes around a word are no part of it. */
static const char *next_word(char *line, char **rest)
{
    char *word = strtok_r(line, BLANKS, rest);
    size_t size = word ? strlen(word) : 0;
    if (size <= 2 || (*word != '"' && *word != '\'') || word[size - 1] != *word)
        return word;
    word[size - 1] = '\0';
    return word + 1;
}

static cellkeep_status add_line(struct buffer *items, char *line, size_t number,
                                cellkeep_error **error)
{
    char *rest;
    const char *owner = next_word(line, &rest);
    if (!owner || *owner == '#')
        return CELLKEEP_OK;
    const char *secret = next_word(NULL, &rest), *more = strtok_r(NULL, BLANKS, &rest);
    if (!secret || (more && *more != '#'))
        return fail(error, CELLKEEP_INVALID, "line %zu is not OWNER TOKEN", number);
    if (!is_owner_name(owner))
        return fail(error, CELLKEEP_INVALID,
                    "line %zu: an owner's name is up to %d ASCII letters, digits and ._@-, and "
                    "begins with a letter or a digit",
                    number, MAX_OWNER_SIZE);
    if (!is_token(secret))
        return fail(error, CELLKEEP_INVALID,
                    "line %zu: a token is %d to %d visible ASCII characters; 'openssl rand -hex "
                    "32' makes one",
                    number, MIN_TOKEN_SIZE, MAX_TOKEN_SIZE);
    struct token token = {.line = number};
    memcpy(token.owner, owner, strlen(owner) + 1);
    digest_of(secret, token.digest);
    if (!buffer_append(items, &token, sizeof token))
        return fail(error, CELLKEEP_INVALID, "there are over %d tokens", MAX_TOKENS);
    return CELLKEEP_OK;
}

static cellkeep_status add_lines(struct buffer *items, char *text, cellkeep_error **error)
{
    if (text_starts(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (size_t number = 1; *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + (text_starts(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        TRY(add_line(items, line, number, error));
    }
    return CELLKEEP_OK;
}

static int compare_digests(const void *one, const void *other)
{
    const struct token *first = one, *second = other;
    return memcmp(first->digest, second->digest, sizeof first->digest);
}

static int compare_owners(const void *one, const void *other)
{
    return strcasecmp(((const struct token *)one)->owner, ((const struct token *)other)->owner);
}

/* Sorts the tokens. Those that `compare` finds equal must have the very same owner. */
static cellkeep_status check_clashes(struct tokens *tokens,
                                     int (*compare)(const void *, const void *), const char *clash,
                                     cellkeep_error **error)
{
    qsort(tokens->items, tokens->count, sizeof *tokens->items, compare);
    for (size_t i = 1; i < tokens->count; i++) {
        const struct token *one = &tokens->items[i - 1], *other = &tokens->items[i];
        if (compare(one, other) == 0 && !text_equals(one->owner, other->owner))
            return fail(error, CELLKEEP_INVALID, "lines %zu and %zu %s", one->line, other->line,
                        clash);
    }
    return CELLKEEP_OK;
}

static cellkeep_status parse(struct tokens **tokens, const char *text, size_t size,
                             cellkeep_error **error)
{
    if (memchr(text, '\0', size))
        return fail(error, CELLKEEP_INVALID, "it has NUL bytes, as UTF-16 does; save it as UTF-8");
    AUTO_FREE char *copy = strndup(text, size);
    if (!copy)
        return fail_memory(error);
    AUTO_BUFFER items = BUFFER(MAX_TOKENS * sizeof(struct token));
    TRY(add_lines(&items, copy, error));
    if (!(*tokens = malloc(sizeof **tokens + items.size)))
        return fail_memory(error);
    (*tokens)->count = items.size / sizeof(struct token);
    memcpy((*tokens)->items, buffer_text(&items), items.size);
    TRY(check_clashes(*tokens, compare_digests, "give one token to two owners", error));
    /* Some file systems would give them one folder. */
    return check_clashes(*tokens, compare_owners, "have owners that differ only in case", error);
}

struct tokens *tokens_parse(const char *text, size_t size, cellkeep_error **error)
{
    AUTO_FREE struct tokens *tokens = NULL;
    return parse(&tokens, text, size, error) == CELLKEEP_OK ? TAKE(tokens) : NULL;
}

struct tokens *tokens_read(const char *path, cellkeep_error **error)
{
    AUTO_BUFFER text = BUFFER(MAX_TOKENS_FILE_SIZE);
    if (!file_read(path, &text)) {
        fail_errno(error, CELLKEEP_INVALID, "cannot read the tokens in %s", path);
        return NULL;
    }
    AUTO(cellkeep_error) *cause = NULL;
    struct tokens *tokens = tokens_parse(buffer_text(&text), text.size, &cause);
    if (!tokens)
        fail(error, cellkeep_error_status(cause), "%s: %s", path, cellkeep_error_message(cause));
    return tokens;
}

const char *tokens_find(const struct tokens *tokens, const char *token)
{
    unsigned char digest[sizeof tokens->items->digest];
    digest_of(token, digest);
    const char *owner = NULL;
    for (size_t i = 0; i < tokens->count; i++)
        if (sodium_memcmp(digest, tokens->items[i].digest, sizeof digest) == 0)
            owner = tokens->items[i].owner;
    return owner;
}
