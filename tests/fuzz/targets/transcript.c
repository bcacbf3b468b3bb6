/* All that a kernel can show in one block. Each record is a letter and its text or JSON. The result
 * is plain text and valid JSON, the same however the streams are cut. */
#include "executors/output/transcript.h"
#include "executors/model/result.h"
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

static void print(struct transcript *transcript, bool is_stderr, const char *data, size_t size,
                  bool cut)
{
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size;
        transcript_write(transcript, is_stderr, data + at, piece);
    }
}

/* Enough for the start of the output to leave memory. */
static void flood(struct transcript *transcript)
{
    AUTO_BUFFER filler = BUFFER(MIB);
    add_filler(&filler, 513 * KIB);
    transcript_write(transcript, false, filler.data, filler.size);
}

static void show(struct transcript *transcript, char kind, const char *data, size_t size, bool cut)
{
    json_auto_t *content = json_read(data, size, NULL);
    if (kind == 'o' || kind == 'e')
        print(transcript, kind == 'e', data, size, cut);
    else if (kind == 'f' && size == 4 && memcmp(data, "lood", 4) == 0)
        flood(transcript);
    else if (kind == 'c')
        transcript_clear(transcript, size > 0);
    else if (kind == 't')
        transcript_adopt_traceback(transcript);
    else if (kind == 'x' && json_is_object(content))
        transcript_error(transcript, content);
    else if (json_is_object(content))
        transcript_display(transcript,
                           kind == 'u'   ? "update_display_data"
                           : kind == 'r' ? "execute_result"
                                         : "display_data",
                           content);
}

static json_t *play(const char *data, const char *end, bool cut)
{
    /* With no folder open, no file is written. */
    struct output_dir folder = {.path = (char[]){"/nowhere"}, .fd = -1};
    struct events events = {0};
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    cellkeep_options_set_number(options, CELLKEEP_OPTION_MAX_OUTPUT, 300, NULL);
    cellkeep_options_set_number(options, CELLKEEP_OPTION_MAX_STRUCTURED, 8 * KIB, NULL);
    AUTO(transcript) *transcript = transcript_new(options, &folder, &events, 1);
    while (data < end) {
        const char *record;
        size_t size = take_record(&data, end, &record);
        if (size)
            show(transcript, *record, record + 1, size - 1, cut);
    }
    json_t *result = result_fields_new(1, "python");
    transcript_finish(transcript, result);
    for (const cellkeep_event *event = events.first; event; event = event->next)
        REQUIRE(!text_find_invalid(event->text, event->size));
    events_clear(&events);
    return result;
}

void fuzz(const char *data, size_t size)
{
    json_auto_t *whole = play(data, data + size, false);
    json_auto_t *cut = play(data, data + size, true);
    const json_t *output = json_object_get(whole, "output");
    REQUIRE(is_plain_text(json_string_value(output), json_string_length(output)));
    REQUIRE(json_equal(output, json_object_get(cut, "output")));
    AUTO_FREE char *text = json_to_text(whole);
    REQUIRE(text);
    AUTO(cellkeep_result) *result = cellkeep_result_from_json(text, strlen(text), NULL);
    REQUIRE(result);
}
