#include "servers/mcp/arguments.h"

#include "support/handles.h"
#include "support/text.h"

#include <ctype.h>

#define BLANKS " \t\r\n"
#define WORD_SIZE 64

/* In lower case, without '_' and '-': clients' bookkeeping, and models' notes on their calls. */
#define WITHOUT_EFFECT                                                                             \
    "toolcallid tooluseid callid requestid messageid runid traceid meta chatinput randomstring "   \
    "description explanation reason reasoning thought intent purpose"
/* n8n adds these beside "chatInput". Alone, the first could be meant for "session". */
#define BESIDE_CHAT_INPUT "sessionid action"
#define SHELLS "sh bash"

/* Copies in lower case, without the characters in `dropped`. False if it is empty or too long. */
static bool fold(char word[WORD_SIZE], const char *text, const char *dropped)
{
    size_t size = 0;
    for (; *text && size < WORD_SIZE - 1; text++)
        if (!strchr(dropped, *text))
            word[size++] = (char)tolower((unsigned char)*text);
    word[size] = '\0';
    return size && !*text;
}

bool arguments_can_ignore(const json_t *arguments, const char *name)
{
    char word[WORD_SIZE];
    if (json_is_null(json_object_get(arguments, name)))
        return true;
    return fold(word, name, "_- ") &&
           (text_among(word, WITHOUT_EFFECT) ||
            (json_object_get(arguments, "chatInput") && text_among(word, BESIDE_CHAT_INPUT)));
}

void arguments_unquote(json_t *arguments, const char *name)
{
    const json_t *given = json_object_get(arguments, name);
    char word[WORD_SIZE];
    if (!json_is_text(given) || !fold(word, json_string_value(given), "") ||
        strlen(word) != json_string_length(given))
        return;
    AUTO_FREE char *list = text_format("[%s]", word);
    json_auto_t *values = list ? json_read(list, strlen(list), NULL) : NULL;
    if (json_array_size(values) == 1)
        json_object_set(arguments, name, json_array_get(values, 0));
}

cellkeep_status arguments_write_as_text(json_t *arguments, const char *name, cellkeep_error **error)
{
    const json_t *given = json_object_get(arguments, name);
    if (!json_is_object(given) && !json_is_array(given))
        return CELLKEEP_OK;
    /* Not indented, which would multiply the size of what is nested deeply. */
    AUTO_BUFFER text = BUFFER(GIB);
    if (!json_write(&text, given, JSON_WRITE_NAN) || !buffer_add(&text, "\n") ||
        json_object_set_new(arguments, name, json_stringn(text.data, text.size)) < 0)
        return fail_memory(error);
    return CELLKEEP_OK;
}

static bool is_in_fence(const char *code, size_t size)
{
    const char *start = code + strspn(code, BLANKS), *end = code + size;
    while (end > start && end[-1] && strchr(BLANKS, end[-1]))
        end--;
    return (text_starts(start, "```") || text_starts(start, "~~~")) &&
           memchr(start, '\n', (size_t)(end - start)) && memcmp(end - 3, start, 3) == 0;
}

static bool languages_agree(const char *one, const char *other)
{
    return !one || !other || text_equals(one, other) ||
           (text_among(one, SHELLS) && text_among(other, SHELLS));
}

static cellkeep_block *take_out_of_fence(const cellkeep_block *whole, cellkeep_error **error)
{
    size_t size;
    const char *code = cellkeep_block_code(whole, &size), *named = cellkeep_block_language(whole);
    AUTO(cellkeep_document) *document =
        cellkeep_document_parse(CELLKEEP_FORMAT_MARKDOWN, named, code, size, error);
    if (!document)
        return NULL;
    if (cellkeep_document_count(document) != 1 || cellkeep_document_notice(document, 0, NULL)) {
        fail(error, CELLKEEP_INVALID,
             "code is Markdown, and not one block to run; give one block, without its fence");
        return NULL;
    }
    const cellkeep_block *inner = cellkeep_document_block(document, 0);
    const char *tagged = cellkeep_block_language(inner);
    if (!languages_agree(named, tagged)) {
        fail(error, CELLKEEP_INVALID, "language is %s, but the fence around code says %.64s", named,
             tagged);
        return NULL;
    }
    code = cellkeep_block_code(inner, &size);
    return cellkeep_block_new(named ? named : tagged, code, size, error);
}

cellkeep_block *arguments_make_block(const json_t *arguments, cellkeep_error **error)
{
    const json_t *given = json_object_get(arguments, "code");
    const char *code = json_string_value(given);
    size_t size = json_string_length(given);
    AUTO(cellkeep_block) *block =
        cellkeep_block_new(json_text_or(arguments, "language", NULL), code, size, error);
    return block && is_in_fence(code, size) ? take_out_of_fence(block, error) : TAKE(block);
}
