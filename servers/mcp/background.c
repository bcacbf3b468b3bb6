#include "servers/mcp/background.h"

#include "servers/mcp/answers.h"
#include "servers/mcp/remarks.h"
#include "support/text.h"

cellkeep_status background_read_arguments(struct call *call, const json_t *arguments,
                                          cellkeep_error **error)
{
    double *seconds = &call->watch.seconds;
    if (call->operation == CALL_BACKGROUND) {
        json_to_number(json_object_get(arguments, "timeout"), seconds);
        return CELLKEEP_OK;
    }
    if (!json_to_number(json_object_get(arguments, "seconds"), seconds))
        *seconds = DEFAULT_WAIT_SECONDS;
    if (*seconds < 0 || *seconds > MAX_WAIT_SECONDS)
        return fail(error, CELLKEEP_INVALID, "seconds must be 0 to %d", MAX_WAIT_SECONDS);
    return call_set_handle(call, json_text_or(arguments, "handle", ""), error);
}

static json_t *answer_unfinished(const json_t *state, struct buffer *remarks)
{
    const char *handle = json_text_or(state, "handle", "");
    json_t *output = json_object_get(state, "output");
    if (text_equals(json_text_or(state, "status", ""), "waiting"))
        remarks_add(remarks, "block %s has not begun, since earlier ones have not ended", handle);
    else
        remarks_add(remarks,
                    "block %s is still running, after %lld s%s; wait again or interrupt it", handle,
                    json_integer_value(json_object_get(state, "duration_ms")) / 1000,
                    json_string_length(output) ? "" : ", with no new output");
    return answer_new(false, json_incref(output));
}

json_t *background_answer(const struct call *call, const json_t *reply, json_t *heard_warnings,
                          struct buffer *remarks)
{
    const struct watch *watch = &call->watch;
    json_t *answer;
    if (call->operation == CALL_BACKGROUND) {
        answer = answer_text(false, "Started block %s in the background. Call wait for its output.",
                             watch->handle);
    } else if (!reply) {
        return NULL;
    } else if (watch->has_ended) {
        remarks_add(remarks, "block %s has ended, and this is all its output", watch->handle);
        answer = answer_block(reply, heard_warnings, remarks);
    } else {
        answer = answer_unfinished(reply, remarks);
    }
    /* An interrupt that has stopped its block has done what was asked of it. */
    if (call->operation == CALL_INTERRUPT)
        json_object_set_new(answer, "isError", json_false());
    json_auto_t *facts = json_pack("{s{s{ss sb}}}", "_meta", "cellkeep/background", "handle",
                                   watch->handle, "ended", watch->has_ended);
    json_object_update_recursive(answer, facts);
    return answer;
}
