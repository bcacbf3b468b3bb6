#include "servers/mcp/code_tools.h"

#include "support/json.h"
#include "support/text.h"

/* The description is in every request to the model. Tools past the first size are only named, and
 * those past the second only counted. */
#define ROOM_FOR_SIGNATURES (8 * KIB)
#define ROOM_FOR_NAMES (12 * KIB)
#define LONGEST_SIGNATURE 400
#define LONGEST_SUMMARY 120

/* The first sentence, within the first line. */
static void add_summary(struct buffer *out, const char *doc)
{
    size_t size = strcspn(doc, "\r\n");
    const char *stop = memmem(doc, size, ". ", 2);
    size = stop ? (size_t)(stop + 1 - doc) : size;
    size_t shown = text_skip_characters(doc, size, LONGEST_SUMMARY);
    if (size)
        buffer_printf(out, "  # %.*s%s", (int)shown, doc, shown < size ? "..." : "");
}

static void add_tool(struct buffer *out, const json_t *tool)
{
    const char *signature = json_text_or(tool, "signature", "");
    bool has_room = out->size < ROOM_FOR_SIGNATURES;
    buffer_printf(out, "\n%s%s", json_text_or(tool, "name", ""),
                  has_room && strlen(signature) <= LONGEST_SIGNATURE ? signature : "(...)");
    if (has_room)
        add_summary(out, json_text_or(tool, "doc", ""));
}

cellkeep_status code_tools_describe(const cellkeep_options *options, char **text,
                                    cellkeep_error **error)
{
    if (!cellkeep_options_is_set(options, CELLKEEP_OPTION_TOOLS))
        return CELLKEEP_OK;
    AUTO_FREE char *list = cellkeep_tools_list(options, error);
    if (!list)
        return CELLKEEP_UNAVAILABLE;
    json_auto_t *tools = json_read(list, strlen(list), NULL);
    size_t count = json_array_size(tools), shown = 0;
    if (!count)
        return CELLKEEP_OK;
    AUTO_BUFFER out = BUFFER(MIB);
    buffer_add(&out, "\n\nPython code can call these functions, with no import. They run outside, "
                     "and return values or raise. help() on one tells more, and dir(tools) lists "
                     "their groups.");
    for (; shown < count && out.size < ROOM_FOR_NAMES; shown++)
        add_tool(&out, json_array_get(tools, shown));
    if (shown < count)
        buffer_printf(&out, "\nThere are %zu more.", count - shown);
    return (*text = buffer_take(&out)) ? CELLKEEP_OK : fail_memory(error);
}
