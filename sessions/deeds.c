/* What the person has done in a session, in words for its agent. */
#include "sessions/listings.h"
#include "sessions/person.h"
#include "sessions/private.h"

#include "support/json.h"
#include "support/text.h"

#define MOST_DEEDS 12
#define MOST_NAMES 10
#define LONGEST_CODE 400
#define LONGEST_NAME 100
#define USED_WIDGET "used a widget, which may have changed variables"
#define NOTE_START "[cellkeep: "

/* As a JSON string, so that it is one line whatever it holds. */
static void add_quoted(struct buffer *out, const char *text, size_t size, size_t longest)
{
    size_t shown = text_skip_characters(text, size, longest);
    json_auto_t *quoted = json_from_bytes(text, shown);
    json_write(out, quoted, 0);
    buffer_add(out, shown < size ? "..." : "");
}

static void add_name(struct buffer *out, const char *name)
{
    add_quoted(out, name, strlen(name), LONGEST_NAME);
}

static void add_file(struct buffer *out, const json_t *path)
{
    add_name(out, json_is_text(path) ? json_string_value(path) : "");
}

static void add_change(struct buffer *out, const json_t *change)
{
    listing_add_name(out, json_text_or(change, "summary", json_text_or(change, "name", "")));
}

static void add_list(struct buffer *out, const char *start, const json_t *items,
                     void (*add_item)(struct buffer *, const json_t *))
{
    size_t count = json_array_size(items);
    for (size_t i = 0; i < count && i < MOST_NAMES; i++) {
        buffer_add(out, i ? ", " : start);
        add_item(out, json_array_get(items, i));
    }
    if (count > MOST_NAMES)
        buffer_printf(out, " and %zu more", count - MOST_NAMES);
}

static void describe_block(struct buffer *out, const cellkeep_block *block, const json_t *result)
{
    size_t size;
    const char *code = cellkeep_block_code(block, &size);
    const char *status = json_text_or(result, "status", "ok");
    const char *state = json_text_or(result, "state", "");
    buffer_printf(out, "ran step %lld, ", json_integer_value(json_object_get(result, "index")));
    add_quoted(out, code, size, LONGEST_CODE);
    if (!text_equals(status, "ok"))
        buffer_printf(out, ", which ended as '%s'", status);
    if (text_equals(state, "lost"))
        buffer_add(out, ", and all variables are gone");
    else if (text_equals(state, "restored"))
        buffer_add(out, ", and was undone");
    add_list(out, ", changing ", json_object_get(result, "changes"), add_change);
    add_list(out, ", wrote ", json_object_get(result, "changed_files"), add_file);
    add_list(out, ", deleted ", json_object_get(result, "deleted_files"), add_file);
}

static void describe_rollback(struct buffer *out, const json_t *answer)
{
    json_int_t step = json_integer_value(json_object_get(answer, "step"));
    buffer_printf(out,
                  "rolled back from step %lld to step %lld, so variables are as they were after "
                  "step %lld",
                  json_integer_value(json_object_get(answer, "left")), step, step);
    AUTO_BUFFER rest = BUFFER(2 * KIB);
    listing_not_restored(&rest, answer);
    for (size_t i = 0; i < rest.size; i++)
        if (rest.data[i] == '\n')
            rest.data[i] = ' ';
    if (rest.size)
        buffer_printf(out, " (%.*s)", (int)rest.size - 1, rest.data);
}

static void describe_named(struct buffer *out, const char *deed, const char *name)
{
    buffer_printf(out, "%s ", deed);
    add_name(out, name ? name : "");
}

static void describe_query(struct buffer *out, const struct query_arguments *query,
                           const json_t *answer)
{
    if (query->kind == CELLKEEP_QUERY_ROLLBACK || query->kind == CELLKEEP_QUERY_ROLLBACK_TO_STEP)
        describe_rollback(out, answer);
    else if (query->kind == CELLKEEP_QUERY_CHECKPOINT)
        describe_named(out, "took the checkpoint", query->text);
    else if (query->kind == CELLKEEP_QUERY_DROP_CHECKPOINT)
        describe_named(out, "dropped the checkpoint", query->text);
    else if (query->kind == CELLKEEP_QUERY_WIDGETS && json_is_true(json_object_get(answer, "used")))
        buffer_add(out, USED_WIDGET);
}

static void describe(struct buffer *out, const struct call *call,
                     const struct call_outcome *outcome)
{
    bool has_answer = call->operation != CALL_GET_VALUE;
    json_auto_t *answer = has_answer ? json_read(outcome->json, outcome->size, NULL) : NULL;
    switch (call->operation) {
    case CALL_EXECUTE:
        describe_block(out, call->block, answer);
        break;
    case CALL_QUERY:
        describe_query(out, &call->query, answer);
        break;
    case CALL_RESTART:
        buffer_add(out, "restarted the kernel, so all variables are gone");
        break;
    case CALL_SET_VALUE:
        describe_named(out, "set the variable", call->value.text);
        break;
    case CALL_GET_VALUE:
        /* Any other expression may have changed something. */
        if (strchr(call->value.text, '(') || strchr(call->value.text, '='))
            describe_named(out, "evaluated", call->value.text);
        break;
    case CALL_PUT_FILE:
        describe_named(out, "wrote the file", json_text_or(answer, "path", call->file.path));
        break;
    default:
        break;
    }
}

/* With the lock held. */
static void add_deed(struct session *session, const char *words)
{
    if (!session->deeds.list)
        session->deeds.list = json_array();
    const json_t *latest =
        json_array_get(session->deeds.list, json_array_size(session->deeds.list) - 1);
    if (text_equals(words, USED_WIDGET) && text_equals(json_string_value(latest), USED_WIDGET))
        return;
    json_array_append_new(session->deeds.list, json_from_bytes(words, strlen(words)));
    if (json_array_size(session->deeds.list) > MOST_DEEDS) {
        json_array_remove(session->deeds.list, 0);
        session->deeds.omitted++;
    }
}

void deeds_note_call(struct session *session, const struct call *call,
                     const struct call_outcome *outcome)
{
    /* The variables go even if no new kernel comes up, and an expression may fail half-way. */
    bool acts_regardless = call->operation == CALL_RESTART || call->operation == CALL_GET_VALUE;
    if (!call->is_persons || (outcome->error && !acts_regardless))
        return;
    AUTO_BUFFER words = BUFFER(16 * KIB);
    describe(&words, call, outcome);
    LOCK_SCOPE(&session->sessions->lock);
    if (words.size)
        add_deed(session, words.data);
}

bool session_interrupt_by_person(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    if (session->running && call_is_agents_block(session->running) &&
        !session->running->is_interrupted)
        add_deed(session, "interrupted your block");
    return queue_interrupt(session);
}

/* An owner's name has no line break. */
static char *key_of(const struct session *session)
{
    return text_format("%s\n%s", session->owner, session->name);
}

void session_note_stop_by_person(struct session *session)
{
    struct sessions *sessions = session->sessions;
    AUTO_FREE char *key = key_of(session);
    session->is_stopped_by_person = true;
    LOCK_SCOPE(&sessions->lock);
    if (sessions->settings.starts_on_demand)
        json_object_set_new_nocheck(sessions->stopped_by_person, key, json_true());
}

void deeds_note_opening(struct session *session)
{
    json_t *stopped = session->sessions->stopped_by_person;
    AUTO_FREE char *key = json_object_size(stopped) ? key_of(session) : NULL;
    if (key && json_object_del(stopped, key) == 0)
        add_deed(session, "stopped it");
}

json_t *deeds_to_json(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return json_pack("{so sI}", "list", json_deep_copy(session->deeds.list), "omitted",
                     (json_int_t)session->deeds.omitted);
}

static void add_deeds(struct session *session, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_text(json_array_get(list, i)))
            add_deed(session, json_string_value(json_array_get(list, i)));
}

void deeds_take_saved(struct session *session, const json_t *saved)
{
    LOCK_SCOPE(&session->sessions->lock);
    /* One that has only slept still has them. */
    if (life_of(session)->is_in_store)
        return;
    json_auto_t *later = TAKE(session->deeds.list);
    session->deeds.omitted = (size_t)json_integer_value(json_object_get(saved, "omitted"));
    add_deeds(session, json_object_get(saved, "list"));
    add_deeds(session, later);
}

bool session_was_stopped_by_person(struct session *session)
{
    return session->is_stopped_by_person;
}

void session_tell_of_person(struct session *session, struct buffer *out)
{
    LOCK_SCOPE(&session->sessions->lock);
    json_auto_t *deeds = TAKE(session->deeds.list);
    for (size_t i = 0; i < json_array_size(deeds); i++)
        buffer_printf(out, "%s%s", i ? "; then " : PERSONS_NEWS,
                      json_string_value(json_array_get(deeds, i)));
    if (deeds)
        buffer_add(out, ".");
    if (session->deeds.omitted)
        buffer_printf(out,
                      " They did %zu more things before that, so look at the history and the "
                      "variables.",
                      session->deeds.omitted);
    session->deeds.omitted = 0;
}

char *deeds_add_to_result(struct session *session, char *json)
{
    AUTO_BUFFER news = BUFFER(MIB);
    if (json)
        session_tell_of_person(session, &news);
    json_auto_t *result = news.size ? json_read(json, strlen(json), NULL) : NULL;
    if (!result)
        return json;
    const char *old_note = json_text_or(result, "note", "");
    AUTO_BUFFER note = BUFFER(2 * MIB), output = BUFFER(SIZE_MAX / 4);
    buffer_printf(&note, "%s%s%s", old_note,
                  !*old_note                 ? ""
                  : text_ends(old_note, ".") ? " "
                                             : ". ",
                  news.data);
    json_join(&output, json_object_get(result, "output"));
    AUTO_FREE char *old_line = text_format(NOTE_START "%s]\n", old_note);
    size_t old_size = old_line ? strlen(old_line) : 0;
    if (old_size && output.size >= old_size &&
        memcmp(output.data + output.size - old_size, old_line, old_size) == 0)
        buffer_resize(&output, output.size - old_size);
    bool ends_line = !output.size || output.data[output.size - 1] == '\n';
    buffer_printf(&output, "%s" NOTE_START "%s]\n", ends_line ? "" : "\n", buffer_text(&note));
    json_object_set_new(result, "note", json_from_bytes(buffer_text(&note), note.size));
    json_object_set_new(result, "output", json_from_bytes(buffer_text(&output), output.size));
    char *amended = json_to_text(result);
    if (!amended)
        return json;
    free(json);
    return amended;
}
