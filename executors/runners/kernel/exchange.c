#include "executors/runners/kernel/exchange.h"

#include "executors/model/variable_changes.h"
#include "support/json.h"
#include "support/text.h"

#include <stdio.h>

#define WAIT_FOR_IDLE (3 * SECOND)
#define PROBE_AFTER (100 * MILLISECOND)

void exchange_clear(struct exchange *exchange)
{
    json_decref(exchange->reply);
    *exchange = (struct exchange){0};
}

static const char *line_after(const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    return newline ? newline + 1 : end;
}

/* IPython follows a SystemExit with a warning, and then with the line of its own that gave it. */
static void take_text(struct exchange *exchange, const struct kernel_news *news)
{
    static const char warning[] = "UserWarning: To exit: use 'exit', 'quit', or Ctrl-D.";
    const char *text = news->text, *end = text + news->size;
    const char *found = news->is_stderr ? memmem(text, news->size, warning, strlen(warning)) : NULL;
    if (found) {
        const char *newline = memrchr(text, '\n', (size_t)(found - text));
        transcript_write(exchange->transcript, true, text,
                         newline ? (size_t)(newline + 1 - text) : 0);
        text = line_after(found, end);
        text = end - text > 7 && memcmp(text, "  warn(", 7) == 0 ? line_after(text, end) : text;
    }
    transcript_write(exchange->transcript, news->is_stderr, text, (size_t)(end - text));
}

static bool is_system_exit(const json_t *content)
{
    return text_equals(json_text_or(content, "ename", NULL), "SystemExit");
}

static void take_output(struct exchange *exchange, const struct message *message)
{
    struct transcript *transcript = exchange->transcript;
    if (message->too_large)
        transcript_omit(transcript, "a message of over 64 MiB was left out");
    else if (text_among(message->type, "display_data execute_result update_display_data"))
        transcript_display(transcript, message->type, message->content);
    else if (text_equals(message->type, "clear_output"))
        transcript_clear(transcript, json_is_true(json_object_get(message->content, "wait")));
    else if (text_equals(message->type, "error") && !is_system_exit(message->content))
        transcript_error(transcript, message->content);
}

bool exchange_take(struct exchange *exchange, const struct kernel_news *news)
{
    const struct message *message = news->message;
    exchange->probe_answered |= *exchange->probe_id && text_ends(message->type, "_reply") &&
                                text_equals(message->parent_id, exchange->probe_id);
    bool ours = *exchange->id && text_equals(message->parent_id, exchange->id);
    if (!ours && !(exchange->takes_all_output && exchange->busy_at && !exchange->idle))
        return false;
    exchange->heard_at = clock_now();
    const char *state = json_text_or(message->content, "execution_state", NULL);
    if (ours && text_equals(message->type, "status")) {
        exchange->busy_at = exchange->heard_at;
        exchange->idle |= text_equals(state, "idle");
    } else if (ours && text_equals(message->type, "execute_input")) {
        exchange->began_at = exchange->heard_at;
    } else if (ours && text_ends(message->type, "_reply") && !exchange->reply) {
        exchange->reply = message->content ? json_incref(message->content) : json_object();
    } else if (exchange->transcript && news->type == KERNEL_TEXT) {
        take_text(exchange, news);
    } else if (exchange->transcript) {
        take_output(exchange, message);
    } else {
        return false;
    }
    return true;
}

bool exchange_await(struct exchange *exchange, struct kernel_client *client, struct loop *loop)
{
    if (exchange->reply)
        return exchange->idle || loop_due(loop, exchange->heard_at + WAIT_FOR_IDLE);
    if (exchange->idle && !*exchange->probe_id && loop_due(loop, exchange->heard_at + PROBE_AFTER))
        kernel_client_send(client, CHANNEL_SHELL, "kernel_info_request", json_object(), NULL,
                           exchange->probe_id);
    return exchange->probe_answered;
}

static int valid_exit_code(json_int_t code)
{
    return code >= 0 && code <= 255 ? (int)code : 1;
}

static int system_exit_code(struct exchange *exchange)
{
    const char *value = json_text_or(exchange->reply, "evalue", "");
    char *rest;
    long code = strtol(value, &rest, 10);
    if (!*value || text_among(value, "None False"))
        return 0;
    if (*rest && !text_equals(value, "True")) {
        transcript_write(exchange->transcript, true, value, strlen(value));
        transcript_write(exchange->transcript, true, "\n", 1);
    }
    return *rest ? 1 : valid_exit_code(code);
}

/* Help, as from `len?`, and a wish to exit come only with the reply. */
static bool take_payloads(struct exchange *exchange, struct ending *ending)
{
    bool exits = false;
    size_t index;
    json_t *payload;
    json_array_foreach(json_object_get(exchange->reply, "payload"), index, payload) {
        const char *source = json_text_or(payload, "source", NULL);
        const json_t *keep = json_object_get(payload, "keepkernel");
        if (text_equals(source, "page"))
            transcript_display(exchange->transcript, "display_data", payload);
        if (text_equals(source, "cellkeep_provenance"))
            ending_set_field(ending, "provenance", payload);
        if (!text_equals(source, "ask_exit"))
            continue;
        /* IPython takes the argument of exit(3) for the flag that keeps the kernel. */
        if (json_is_integer(keep) || json_is_string(keep))
            ending->exit_code =
                json_is_string(keep) ? 1 : valid_exit_code(json_integer_value(keep));
        exits = !json_is_true(keep) && !ending->exit_code;
    }
    return exits;
}

bool exchange_conclude(struct exchange *exchange, struct ending *ending)
{
    const json_t *reply = exchange->reply, *extra = json_object_get(reply, "cellkeep");
    const json_t *exit_code = json_object_get(extra, "exit_code");
    if (exit_code)
        ending->exit_code = valid_exit_code(json_integer_value(exit_code));
    else if (is_system_exit(reply))
        ending->exit_code = system_exit_code(exchange);
    else
        ending->exit_code = !text_equals(json_text_or(reply, "status", NULL), "ok");
    if (json_text_or(reply, "ename", NULL) && !is_system_exit(reply) && !exit_code &&
        !json_object_get(extra, "died") && !transcript_has_error(exchange->transcript))
        transcript_error(exchange->transcript, reply);
    bool exits = take_payloads(exchange, ending);
    ending_set_field(ending, "exited", json_boolean(exits || exit_code || is_system_exit(reply)));
    ending->outcome = ending->exit_code ? CELLKEEP_OUTCOME_ERROR : CELLKEEP_OUTCOME_OK;
    variable_changes_set_fields(ending->fields, extra);

    json_t *count = json_object_get(reply, "execution_count");
    if (json_is_integer(count))
        ending_set_field(ending, "execution_count", count);
    if (!reply)
        snprintf(ending->cause, sizeof ending->cause,
                 "The kernel ended the block without a reply, as it does for an error that it "
                 "cannot encode.");
    if (!exchange->idle) {
        transcript_omit(exchange->transcript,
                        "the end of the output did not arrive; a message may be over 256 MiB");
    }
    return exits;
}

/* Cuts between characters, since the text goes into JSON. */
static void copy_phrase(char *to, size_t room, const char *text)
{
    snprintf(to, room, "%s", text);
    const char *cut = text_find_invalid(to, strlen(to));
    if (cut)
        to[cut - to] = '\0';
}

static void read_advice(struct ending *ending, const json_t *account)
{
    AUTO_BUFFER advice = BUFFER(64 * KIB);
    const json_t *held = json_object_get(account, "checkpoints_held");
    long long automatic = json_integer_value(json_object_get(held, "automatic")) >> 20;
    long long named = json_integer_value(json_object_get(held, "named")) >> 20;
    if (automatic)
        buffer_printf(&advice,
                      " The checkpoint held %lld MiB of the memory; it will not be kept at that "
                      "cost if the same code is run again.",
                      automatic);
    if (named)
        buffer_printf(&advice, " Named checkpoints held %lld MiB; drop them before trying again.",
                      named);
    const json_t *labels = json_object_get(account, "checkpoints");
    for (size_t i = 0; i < json_array_size(labels); i++)
        if (json_is_text(json_array_get(labels, i)))
            buffer_printf(&advice, "%s '%s'", i ? "," : " You can still roll back to",
                          json_string_value(json_array_get(labels, i)));
    buffer_add(&advice, json_array_size(labels) ? "." : "");
    copy_phrase(ending->advice, sizeof ending->advice, buffer_text(&advice));
}

static void read_account(struct ending *ending, const json_t *account, const json_t *death)
{
    const char *state = json_text_or(account, "state", "kept");
    ending->state = text_equals(state, "kept")       ? CELLKEEP_STATE_KEPT
                    : text_equals(state, "restored") ? CELLKEEP_STATE_RESTORED
                                                     : CELLKEEP_STATE_LOST;
    copy_phrase(ending->reason, sizeof ending->reason, json_text_or(account, "reason", ""));
    ending->refused = json_is_true(json_object_get(account, "refused"));
    read_advice(ending, account);
    ending_set_not_restored(ending, json_object_get(account, "not_restored"));
    if (death)
        ending_set_death(ending, "kernel",
                         (int)(json_integer_value(json_object_get(death, "signal")) & 127),
                         valid_exit_code(json_integer_value(json_object_get(death, "code"))));
}

static bool read_earlier_death(struct runner *runner, const json_t *death)
{
    if (json_object_get(death, "state") && runner->before.state != CELLKEEP_STATE_LOST)
        read_account(&runner->before, death, death);
    return text_equals(json_text_or(death, "state", NULL), "lost") &&
           !json_is_true(json_object_get(death, "preloaded"));
}

bool exchange_read_before(const struct exchange *exchange, struct runner *runner)
{
    return read_earlier_death(
        runner, json_object_get(json_object_get(exchange->reply, "cellkeep"), "before"));
}

bool exchange_read_state(const struct exchange *exchange, bool is_block, struct runner *runner)
{
    const json_t *account = json_object_get(exchange->reply, "cellkeep");
    read_account(&runner->ending, account, json_object_get(account, "died"));
    /* Other replies tell only of a death, which the next block's result has to pass on. */
    bool was_lost =
        is_block ? exchange_read_before(exchange, runner) : read_earlier_death(runner, account);
    return was_lost || runner->ending.state == CELLKEEP_STATE_LOST;
}

void exchange_read_gap(const struct exchange *exchange, struct checkpoint_gap *gap)
{
    const json_t *account = json_object_get(exchange->reply, "cellkeep");
    if (!json_object_get(account, "state"))
        return;
    copy_phrase(gap->cause, sizeof gap->cause, json_text_or(account, "unprotected", ""));
    copy_phrase(gap->remedy, sizeof gap->remedy, json_text_or(account, "remedy", ""));
}
