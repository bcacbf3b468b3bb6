#include "servers/mcp/answers.h"
#include "servers/mcp/files.h"
#include "servers/mcp/remarks.h"
#include "sessions/listings.h"

#include <string.h>

/* All that is deeper counts as this deep. */
#define MAX_DEPTH 63

static size_t depth_of(const json_t *file)
{
    size_t depth = 0;
    for (const char *at = json_text_or(file, "path", ""); *at; at++)
        depth += *at == '/' && depth < MAX_DEPTH;
    return depth;
}

/* The deepest level down to which all fits, or else the top one. So one full folder does not hide
 * those after it. */
static size_t choose_depth(const json_t *files, size_t room)
{
    size_t sizes[MAX_DEPTH + 1] = {0};
    for (size_t i = 0; i < json_array_size(files); i++) {
        AUTO_BUFFER line = BUFFER(MIB);
        listing_file(&line, json_array_get(files, i));
        sizes[depth_of(json_array_get(files, i))] += line.size;
    }
    size_t depth = 0, total = sizes[0];
    while (depth < MAX_DEPTH && (!total || total + sizes[depth + 1] <= room))
        total += sizes[++depth];
    return depth;
}

json_t *file_list_answer(const json_t *listing, size_t room, struct buffer *remarks)
{
    const json_t *files = json_object_get(listing, "files");
    size_t depth = choose_depth(files, room), left_out = json_array_size(files);
    AUTO_BUFFER text = BUFFER(GIB);
    if (!left_out)
        listing_files(&text, listing);
    for (size_t i = 0; i < json_array_size(files); i++) {
        size_t before = text.size;
        if (depth_of(json_array_get(files, i)) > depth)
            continue;
        listing_file(&text, json_array_get(files, i));
        if (text.size > room) {
            buffer_resize(&text, before);
            break;
        }
        left_out--;
    }
    if (left_out)
        remarks_add(remarks, "%zu more left out; give a folder as path, or search with execute",
                    left_out);
    if (json_is_false(json_object_get(listing, "complete")))
        remarks_add(remarks, LISTING_IS_PARTIAL);
    return answer_new(false, json_from_bytes(buffer_text(&text), text.size));
}
