#include "executors/model/tools.h"

#include "executors/model/options.h"
#include "support/text.h"

#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

#define MAX_TEXT_SIZE (64 * KIB)
#define KEYWORDS                                                                                   \
    "False None True and as assert async await break class continue def del elif else except "     \
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "  \
    "with yield"

void tools_spell_identifier(char *out, size_t longest, const char *name)
{
    /* Python reads names in this form, so that code could not reach one in any other. */
    size_t size = 0, normal_size = 0;
    AUTO_FREE uint8_t *normal =
        u8_normalize(UNINORM_NFKC, (const uint8_t *)name, strlen(name), NULL, &normal_size);
    for (size_t at = 0; normal && at < normal_size;) {
        ucs4_t letter;
        at += (size_t)u8_mbtouc(&letter, normal + at, normal_size - at);
        if (!uc_is_property_xid_continue(letter))
            letter = '_';
        if (!size && letter != '_' && !uc_is_property_xid_start(letter))
            out[size++] = '_';
        int added = u8_uctomb((uint8_t *)out + size, letter, (int)(longest - size));
        if (added < 0)
            break;
        size += (size_t)added;
    }
    if (!size)
        out[size++] = '_';
    out[size] = '\0';
}

bool tools_is_identifier(const char *word)
{
    char spelt[TOOL_NAME_SIZE];
    tools_spell_identifier(spelt, sizeof spelt - 1, word);
    return text_equals(spelt, word) && !text_among(word, KEYWORDS);
}

static cellkeep_status check_name(const char *name, cellkeep_error **error)
{
    char copy[TOOL_NAME_SIZE];
    if (!name || !memccpy(copy, name, '\0', sizeof copy) || text_find_invalid(name, strlen(name)))
        return fail(error, CELLKEEP_INVALID, "a tool needs a name of 1 to %d bytes of UTF-8",
                    TOOL_NAME_SIZE - 1);
    for (char *rest = copy; rest;)
        if (!tools_is_identifier(strsep(&rest, ".")))
            return fail(error, CELLKEEP_INVALID,
                        "'%s' cannot name a tool; use identifiers that are not Python's "
                        "keywords, with dots between them",
                        name);
    return CELLKEEP_OK;
}

static bool is_inside(const char *name, const char *group)
{
    return text_starts(name, group) && name[strlen(group)] == '.';
}

static cellkeep_status check_room(json_t *tools, const char *name, cellkeep_error **error)
{
    if (json_object_size(tools) == MAX_TOOLS && !json_object_get(tools, name))
        return fail(error, CELLKEEP_INVALID, "there can be at most %d tools", MAX_TOOLS);
    const char *other;
    json_t *tool;
    json_object_foreach(tools, other, tool)
        if (is_inside(name, other) || is_inside(other, name))
            return fail(error, CELLKEEP_INVALID,
                        "'%s' and '%s' cannot both be tools, since one is inside the other", name,
                        other);
    return CELLKEEP_OK;
}

static cellkeep_status check_text(const char *name, const char *what, const char *text,
                                  cellkeep_error **error)
{
    size_t size = strlen(text);
    if (size > MAX_TEXT_SIZE || text_find_invalid(text, size))
        return fail(error, CELLKEEP_INVALID,
                    "the %s of the tool '%s' must be UTF-8, and at most %zu KiB", what, name,
                    MAX_TEXT_SIZE / KIB);
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_options_set_tool(cellkeep_options *options, const char *name,
                                          const char *signature, const char *doc,
                                          cellkeep_error **error)
{
    signature = signature ? signature : "(*args, **kwargs)";
    doc = doc ? doc : "";
    TRY(check_name(name, error));
    TRY(check_room(options_tools(options), name, error));
    TRY(check_text(name, "signature", signature, error));
    TRY(check_text(name, "docstring", doc, error));
    if (*signature != '(')
        return fail(error, CELLKEEP_INVALID,
                    "the signature of the tool '%s' must begin with a bracket, as in "
                    "\"(text: str) -> int\"",
                    name);
    json_t *tool = json_pack("{ss ss}", "signature", signature, "doc", doc);
    return options_put_tool(options, name, tool) ? CELLKEEP_OK : fail_memory(error);
}
