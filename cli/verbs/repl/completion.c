#include "cli/verbs/repl/completion.h"

#include "support/json.h"
#include "support/text.h"

#define MAX_LISTED ((size_t)120)
#define USUAL_WIDTH ((size_t)80)

static const char *match_at(const json_t *matches, size_t index)
{
    const char *match = json_string_value(json_array_get(matches, index));
    return match ? match : "";
}

static char *common_start(const json_t *matches)
{
    const char *first = match_at(matches, 0);
    size_t size = strlen(first);
    for (size_t i = 1; i < json_array_size(matches); i++) {
        size_t shared = 0;
        while (shared < size && first[shared] == match_at(matches, i)[shared])
            shared++;
        size = shared;
    }
    return strndup(first, text_whole_size(first, size));
}

static size_t width_of(const char *text)
{
    return text_count_characters(text, strlen(text));
}

static char *in_columns(const json_t *matches)
{
    size_t total = json_array_size(matches), count = total < MAX_LISTED ? total : MAX_LISTED;
    size_t column = 0, width = terminal_begin(STDOUT_FILENO).width;
    for (size_t i = 0; i < count; i++)
        column = width_of(match_at(matches, i)) > column ? width_of(match_at(matches, i)) : column;
    column += 2;
    size_t across = (width == SIZE_MAX ? USUAL_WIDTH : width) / column;
    AUTO_BUFFER text = BUFFER(MIB);
    for (size_t i = 0; i < count; i++) {
        const char *match = match_at(matches, i);
        if (!across || (i + 1) % across == 0 || i + 1 == count)
            buffer_printf(&text, "%s\n", match);
        else
            buffer_printf(&text, "%s%*s", match, (int)(column - width_of(match)), "");
    }
    if (count < total)
        buffer_printf(&text, "... and %zu more\n", total - count);
    return strdup(buffer_text(&text));
}

bool completion_find(struct completion *completion, struct driver *driver, const char *code,
                     size_t cursor)
{
    json_auto_t *answer = driver->kind->query(driver, CELLKEEP_QUERY_COMPLETE, code, cursor, NULL);
    const json_t *matches = json_object_get(answer, "matches");
    completion->start = (size_t)json_integer_value(json_object_get(answer, "cursor_start"));
    if (!json_array_size(matches) || completion->start > cursor)
        return false;
    completion->common = common_start(matches);
    completion->choices = json_array_size(matches) > 1 ? in_columns(matches) : NULL;
    return completion->common;
}

void completion_free(struct completion *completion)
{
    free(completion->common);
    free(completion->choices);
}
