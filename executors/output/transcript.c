#include "executors/output/transcript.h"

#include "executors/output/capped_text.h"
#include "executors/output/display_text.h"
#include "executors/output/displays.h"
#include "executors/output/outputs.h"
#include "executors/output/traceback.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#define MAX_ERROR_TEXT (16 * KIB)
#define MAX_EARLIER_DISPLAY KIB
#define STDERR_TAIL (64 * KIB)

struct transcript {
    struct events *events;
    bool short_tracebacks;

    struct capped_text output;
    struct outputs outputs;
    /* The start of a character whose end has not come yet, for each stream. */
    struct buffer unfinished[2];
    struct buffer stderr_tail;
    struct buffer last_frame;
    bool clear_pending;

    struct displays displays;
    bool omitted;

    json_t *error;
    struct buffer traceback;
    struct buffer earlier;
    struct buffer notes;
};

struct transcript *transcript_new(const cellkeep_options *options, struct output_dir *folder,
                                  struct events *events, size_t index)
{
    struct transcript *transcript = malloc(sizeof *transcript);
    if (!transcript)
        return NULL;
    *transcript = (struct transcript){
        .events = events,
        .short_tracebacks =
            text_equals(cellkeep_options_text(options, CELLKEEP_OPTION_TRACEBACK), "short"),
        .unfinished = {BUFFER(GIB), BUFFER(GIB)},
        .stderr_tail = BUFFER(STDERR_TAIL),
        .last_frame = BUFFER(2 * MAX_ERROR_TEXT),
        .displays = displays_new(folder, index),
        .traceback = BUFFER(GIB),
        .earlier = BUFFER(64 * KIB),
        .notes = BUFFER(64 * KIB),
    };
    capped_text_init(&transcript->output, folder, index,
                     (size_t)cellkeep_options_number(options, CELLKEEP_OPTION_MAX_OUTPUT));
    outputs_init(&transcript->outputs,
                 (size_t)cellkeep_options_number(options, CELLKEEP_OPTION_MAX_STRUCTURED));
    return transcript;
}

void transcript_free(struct transcript *transcript)
{
    if (!transcript)
        return;
    capped_text_free(&transcript->output);
    outputs_free(&transcript->outputs);
    buffer_free(&transcript->unfinished[0]);
    buffer_free(&transcript->unfinished[1]);
    buffer_free(&transcript->stderr_tail);
    buffer_free(&transcript->last_frame);
    displays_free(&transcript->displays);
    json_decref(transcript->error);
    buffer_free(&transcript->traceback);
    buffer_free(&transcript->earlier);
    buffer_free(&transcript->notes);
    free(transcript);
}

void transcript_clear(struct transcript *transcript, bool wait)
{
    transcript->clear_pending = wait;
    if (wait)
        return;
    displays_clear(&transcript->displays);
    transcript->omitted = false;
    buffer_free(&transcript->traceback);
    capped_text_clear(&transcript->output);
    outputs_clear(&transcript->outputs);
    events_add(transcript->events, CELLKEEP_EVENT_CLEAR, "", 0);
}

static void before_output(struct transcript *transcript)
{
    if (transcript->clear_pending)
        transcript_clear(transcript, false);
}

static void write_characters(struct transcript *transcript, bool is_stderr, const char *data,
                             size_t size)
{
    if (!size)
        return;
    AUTO_FREE char *repaired = NULL;
    if (text_find_invalid(data, size) && !(data = repaired = text_valid_copy(data, size, &size)))
        return;
    before_output(transcript);
    capped_text_write(&transcript->output, is_stderr, data, size);
    outputs_write(&transcript->outputs, is_stderr, data, size);
    if (is_stderr) {
        buffer_keep_tail(&transcript->stderr_tail, data, size);
        traceback_keep_last_frame(&transcript->last_frame, data, size);
    }
    events_add(transcript->events, is_stderr ? CELLKEEP_EVENT_STDERR : CELLKEEP_EVENT_STDOUT, data,
               size);
}

void transcript_write(struct transcript *transcript, bool is_stderr, const char *data, size_t size)
{
    AUTO_BUFFER joined = transcript->unfinished[is_stderr];
    transcript->unfinished[is_stderr] = BUFFER(GIB);
    if (joined.size && buffer_append(&joined, data, size)) {
        data = joined.data;
        size = joined.size;
    }
    size_t whole = text_whole_size(data, size);
    write_characters(transcript, is_stderr, data, whole);
    if (whole < size)
        buffer_append(&transcript->unfinished[is_stderr], data + whole, size - whole);
}

static void tell_omission(struct transcript *transcript, const char *what)
{
    AUTO_BUFFER line = BUFFER(KIB);
    buffer_printf(&line, "[%s]", what);
    if (!transcript->omitted)
        capped_text_show(&transcript->output, NULL, &line);
    transcript->omitted = true;
}

void transcript_omit(struct transcript *transcript, const char *what)
{
    tell_omission(transcript, what);
    transcript->outputs.truncated = true;
}

static json_t *save_display(struct transcript *transcript, const json_t *bundle, const char *id)
{
    json_t *paths = json_array();
    AUTO(cellkeep_error) *error = NULL;
    if (displays_save(&transcript->displays, bundle, id, paths, &error) != CELLKEEP_OK)
        tell_omission(transcript, cellkeep_error_message(error));
    return paths;
}

static json_t *object_or_empty(const json_t *content, const char *key)
{
    json_t *value = json_object_get(content, key);
    return json_is_object(value) ? json_incref(value) : json_object();
}

static void announce(struct transcript *transcript, cellkeep_event_type type,
                     const struct buffer *text, json_t *output, const char *id, json_t *paths)
{
    cellkeep_event *event = events_add(transcript->events, type, buffer_text(text), text->size);
    if (!event)
        return;
    event->files = json_incref(paths);
    event->detail = json_copy(output);
    if (id)
        json_object_set_new(event->detail, "display_id", json_string(id));
}

void transcript_display(struct transcript *transcript, const char *type, const json_t *content)
{
    const char *id = json_text_or(json_object_get(content, "transient"), "display_id", NULL);
    bool is_update = text_equals(type, "update_display_data");
    json_auto_t *output = json_pack("{ss so so}", "output_type", is_update ? "display_data" : type,
                                    "data", object_or_empty(content, "data"), "metadata",
                                    object_or_empty(content, "metadata"));
    if (!output || (is_update && !id))
        return;
    json_t *count = json_object_get(content, "execution_count");
    if (text_equals(type, "execute_result"))
        json_object_set(output, "execution_count", json_is_integer(count) ? count : json_null());
    if (!is_update)
        before_output(transcript);

    const json_t *bundle = json_object_get(output, "data");
    json_auto_t *paths = save_display(transcript, bundle, id);
    AUTO_BUFFER text = BUFFER(GIB);
    display_describe(&text, output, paths);
    /* An update to a display of an earlier block is news, and so is shown. */
    if (!(id && capped_text_update(&transcript->output, id, &text) && is_update))
        capped_text_show(&transcript->output, id, &text);
    if (is_update)
        outputs_update(&transcript->outputs, output, id);
    else
        outputs_add(&transcript->outputs, output, id);
    announce(transcript, is_update ? CELLKEEP_EVENT_UPDATE : CELLKEEP_EVENT_DISPLAY, &text, output,
             id, paths);
}

static json_t *bounded_text(const json_t *content, const char *key)
{
    const char *text = json_text_or(content, key, "");
    return json_stringn(text, text_whole_size(text, strnlen(text, MAX_ERROR_TEXT)));
}

static void set_error(struct transcript *transcript, const json_t *content)
{
    json_decref(transcript->error);
    transcript->error = json_pack("{so so}", "name", bounded_text(content, "ename"), "value",
                                  bounded_text(content, "evalue"));
}

void transcript_error(struct transcript *transcript, const json_t *content)
{
    before_output(transcript);
    const char *name = json_text_or(content, "ename", ""),
               *value = json_text_or(content, "evalue", "");
    json_t *entries = json_array(), *entry;
    size_t index;
    json_array_foreach(json_object_get(content, "traceback"), index, entry)
        if (json_is_text(entry))
            json_array_append(entries, entry);
    json_auto_t *output = json_pack("{ss ss ss so}", "output_type", "error", "ename", name,
                                    "evalue", value, "traceback", entries);
    if (!output)
        return;
    /* A traceback that the code showed and then went on from keeps its place. */
    if (transcript->traceback.size)
        capped_text_show(&transcript->output, NULL, &transcript->traceback);
    buffer_free(&transcript->traceback);
    json_auto_t *bare = json_pack("[o]", json_sprintf("%s: %s", name, value));
    traceback_render(&transcript->traceback, json_array_size(entries) ? entries : bare,
                     transcript->short_tracebacks);
    set_error(transcript, content);
    outputs_add(&transcript->outputs, output, NULL);
    announce(transcript, CELLKEEP_EVENT_ERROR, &transcript->traceback, output, NULL, NULL);
}

bool transcript_has_error(const struct transcript *transcript)
{
    return transcript->error;
}

void transcript_adopt_traceback(struct transcript *transcript)
{
    AUTO_BUFFER printed = BUFFER(GIB);
    screen_render(&printed, buffer_text(&transcript->stderr_tail), transcript->stderr_tail.size);
    const char *start;
    json_auto_t *content = traceback_parse(buffer_text(&printed), &start);
    if (!content && transcript->last_frame.size == transcript->last_frame.ceiling) {
        json_auto_t *beginning = traceback_parse(transcript->last_frame.data, &start);
        if (beginning)
            set_error(transcript, beginning);
    }
    if (!content)
        return;
    set_error(transcript, content);
    buffer_drop_front(&printed, (size_t)(start - printed.data));
    if (transcript->short_tracebacks && capped_text_retract(&transcript->output, &printed))
        traceback_render(&transcript->traceback, json_object_get(content, "traceback"), true);
}

bool transcript_mentions(const struct transcript *transcript, const char *text)
{
    const struct buffer *places[] = {&transcript->stderr_tail, &transcript->traceback,
                                     &transcript->output.screen.text};
    for (size_t i = 0; i < COUNT(places); i++)
        if (memmem(buffer_text(places[i]), places[i]->size, text, strlen(text)))
            return true;
    return false;
}

void transcript_take_earlier(struct transcript *transcript, struct earlier_output *earlier)
{
    earlier_output_render(earlier, &transcript->earlier);
    size_t index;
    json_t *content;
    json_array_foreach(earlier->displays, index, content) {
        json_auto_t *paths = save_display(transcript, json_object_get(content, "data"), NULL);
        AUTO_BUFFER text = BUFFER(GIB);
        display_describe(&text, content, paths);
        size_t size = text.size < MAX_EARLIER_DISPLAY ? text.size : MAX_EARLIER_DISPLAY;
        size = text_whole_size(buffer_text(&text), size);
        buffer_printf(&transcript->earlier, "%.*s%s", (int)size, buffer_text(&text),
                      size < text.size                      ? "...\n"
                      : size && text.data[size - 1] != '\n' ? "\n"
                                                            : "");
    }
    earlier_output_clear(earlier);
}

void transcript_note(struct transcript *transcript, const char *note)
{
    if (transcript->notes.size)
        buffer_add(&transcript->notes, " ");
    /* Parts of a note come from the kernel; it stays one line of plain text. */
    AUTO_FREE char *line = text_valid_copy(note, strlen(note), NULL);
    for (char *byte = line; byte && *byte; byte++)
        if ((unsigned char)*byte < ' ')
            *byte = ' ';
    buffer_add(&transcript->notes, line ? line : "");
}

/* A long message can push the exception's name into the part that is left out. */
static void name_hidden_error(struct transcript *transcript, const struct buffer *text)
{
    const char *name = json_text_or(transcript->error, "name", "");
    AUTO_FREE char *note = text_format("The error is %.200s.", name);
    if (note && !memmem(buffer_text(text), text->size, name, strlen(name)))
        transcript_note(transcript, note);
}

static void tell_earlier(struct transcript *transcript, json_t *result, struct buffer *text)
{
    const struct buffer *earlier = &transcript->earlier;
    if (!earlier->size)
        return;
    buffer_printf(text, "[earlier output, from the background]\n%s[end of earlier output]\n",
                  earlier->data);
    events_add(transcript->events, CELLKEEP_EVENT_NOTE, buffer_text(text), text->size);
    json_object_set_new(result, "earlier_output", json_string(earlier->data));
}

static void finish_text(struct transcript *transcript, json_t *result, bool *truncated)
{
    AUTO_BUFFER text = BUFFER(SIZE_MAX / 4);
    tell_earlier(transcript, result, &text);
    if (transcript->traceback.size)
        capped_text_show(&transcript->output, NULL, &transcript->traceback);
    *truncated = capped_text_finish(&transcript->output, &text);
    if (*truncated && text_equals(json_text_or(result, "status", NULL), "error"))
        name_hidden_error(transcript, &text);
    if (transcript->notes.size) {
        if (text.size && text.data[text.size - 1] != '\n')
            buffer_add(&text, "\n");
        size_t start = text.size;
        if (buffer_printf(&text, "[cellkeep: %s]\n", transcript->notes.data))
            events_add(transcript->events, CELLKEEP_EVENT_NOTE, text.data + start,
                       text.size - start);
    }
    json_object_set_new(result, "output", json_stringn_nocheck(buffer_text(&text), text.size));
    json_object_set_new(result, "note",
                        transcript->notes.size ? json_string(transcript->notes.data) : json_null());
}

void transcript_finish(struct transcript *transcript, json_t *result)
{
    for (int stream = 0; stream < 2; stream++)
        write_characters(transcript, stream, transcript->unfinished[stream].data,
                         transcript->unfinished[stream].size);
    bool truncated;
    finish_text(transcript, result, &truncated);
    outputs_finish(&transcript->outputs, result);
    json_object_set_new(result, "files", displays_paths(&transcript->displays));
    json_object_set_new(result, "outputs_complete", json_boolean(!transcript->outputs.truncated));
    json_object_set(result, "error", transcript->error ? transcript->error : json_null());
    json_object_set_new(
        result, "truncated",
        json_boolean(truncated || transcript->omitted || transcript->outputs.truncated));
}
