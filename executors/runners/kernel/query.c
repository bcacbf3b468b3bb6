#include "executors/runners/kernel/query.h"

#include "support/json.h"
#include "support/text.h"

static const struct {
    const char *type;
    /* The member that takes the text. */
    const char *text_as;
} kinds[] = {
    [CELLKEEP_QUERY_KERNEL_INFO] = {"kernel_info_request", NULL},
    [CELLKEEP_QUERY_COMPLETE] = {"complete_request", "code"},
    [CELLKEEP_QUERY_INSPECT] = {"inspect_request", "code"},
    [CELLKEEP_QUERY_IS_COMPLETE] = {"is_complete_request", "code"},
    [CELLKEEP_QUERY_VARIABLES] = {"cellkeep_variables_request", NULL},
    [CELLKEEP_QUERY_CHECKPOINT] = {"cellkeep_checkpoint_request", "label"},
    [CELLKEEP_QUERY_CHECKPOINTS] = {"cellkeep_checkpoints_request", NULL},
    [CELLKEEP_QUERY_ROLLBACK] = {"cellkeep_rollback_request", "label"},
    [CELLKEEP_QUERY_DROP_CHECKPOINT] = {"cellkeep_drop_request", "label"},
    [CELLKEEP_QUERY_HISTORY] = {"cellkeep_steps_request", NULL},
    [CELLKEEP_QUERY_ROLLBACK_TO_STEP] = {"cellkeep_rollback_request", NULL},
    [CELLKEEP_QUERY_WIDGETS] = {"cellkeep_widgets_request", "text"},
};

static cellkeep_status query_make(struct query *query, cellkeep_query kind, const char *text,
                                  size_t cursor, bool has_checkpoints, cellkeep_error **error)
{
    if ((size_t)kind >= COUNT(kinds))
        return fail(error, CELLKEEP_INVALID, "this version has no query number %d", (int)kind);
    if (text_starts(kinds[kind].type, "cellkeep_") && !has_checkpoints)
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "variables and checkpoints need the bundled Python kernel");
    const char *member = kinds[kind].text_as;
    size_t size = member && text ? strlen(text) : 0;
    if (member && (!text || size > CELLKEEP_MAX_CODE_SIZE || text_find_invalid(text, size)))
        return fail(error, CELLKEEP_INVALID, "the %s is missing, too long or not UTF-8", member);
    json_t *content = json_object();
    if (!content)
        return fail_memory(error);
    if (member)
        json_object_set_new(content, member, json_string(text));
    /* The protocol counts in characters. */
    if (kind == CELLKEEP_QUERY_COMPLETE || kind == CELLKEEP_QUERY_INSPECT)
        json_object_set_new(
            content, "cursor_pos",
            json_integer((json_int_t)text_count_characters(text, cursor < size ? cursor : size)));
    if (kind == CELLKEEP_QUERY_INSPECT)
        json_object_set_new(content, "detail_level", json_integer(0));
    if (kind == CELLKEEP_QUERY_WIDGETS)
        json_object_set_new(content, "is_new", json_boolean(cursor));
    if (kind == CELLKEEP_QUERY_ROLLBACK_TO_STEP)
        json_object_set_new(content, "step", json_integer((json_int_t)cursor));
    *query = (struct query){kinds[kind].type, content,
                            member && kind == CELLKEEP_QUERY_COMPLETE ? strdup(text) : NULL};
    return CELLKEEP_OK;
}

struct query *query_new(cellkeep_query kind, const char *text, size_t cursor, bool has_checkpoints,
                        cellkeep_error **error)
{
    AUTO_FREE struct query *query = calloc(1, sizeof *query);
    if (!query) {
        fail_memory(error);
        return NULL;
    }
    return query_make(query, kind, text, cursor, has_checkpoints, error) ? NULL : TAKE(query);
}

void query_free(void *query)
{
    if (query)
        query_clear(query);
    free(query);
}

char *query_answer(const struct query *query, json_t *reply, cellkeep_error **error)
{
    static const char *const positions[] = {"cursor_start", "cursor_end"};
    if (text_among(json_text_or(reply, "status", NULL), "error abort aborted")) {
        bool invalid = text_equals(json_text_or(reply, "ename", NULL), "Invalid");
        return fail(error, invalid ? CELLKEEP_INVALID : CELLKEEP_UNAVAILABLE, "%s",
                    json_text_or(reply, "evalue", "the kernel refused the request")),
               NULL;
    }
    json_object_del(reply, "cellkeep");
    for (size_t i = 0; query->code && i < COUNT(positions); i++) {
        json_t *position = json_object_get(reply, positions[i]);
        json_integer_set(position,
                         (json_int_t)text_skip_characters(query->code, strlen(query->code),
                                                          (size_t)json_integer_value(position)));
    }
    char *answer = json_to_text(reply);
    if (!answer)
        fail_memory(error);
    return answer;
}

void query_clear(struct query *query)
{
    json_decref(query->content);
    free(query->code);
    *query = (struct query){0};
}
