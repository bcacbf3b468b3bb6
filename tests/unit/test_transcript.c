#include "executors/output/transcript.h"
#include "tests/harness/options.h"
#include "tests/harness/random.h"
#include "tests/harness/scratch.h"

static struct output_dir folder;
static struct events events;
static struct transcript *transcript;
static json_t *result;

static void end(void *unused)
{
    (void)unused;
    transcript_free(TAKE(transcript));
    events_clear(&events);
    if (folder.path)
        output_dir_close(&folder);
}

static void begin(const char *const *settings)
{
    end(keep(NULL, end));
    folder = OUTPUT_DIR_CLOSED;
    assert_int_equal(output_dir_open(&folder, in_scratch("out"), NULL), CELLKEEP_OK);
    transcript = transcript_new(new_options(settings), &folder, &events, 1);
}

static void print(const char *text)
{
    transcript_write(transcript, false, text, strlen(text));
}

static void warn(const char *text)
{
    transcript_write(transcript, true, text, strlen(text));
}

static void show(const char *bundle)
{
    transcript_display(transcript, "display_data", parse(format("{'data': %s}", bundle)));
}

static void send_with_id(const char *type, const char *id, const char *bundle)
{
    transcript_display(
        transcript, type,
        parse(format("{'data': %s, 'transient': {'display_id': '%s'}}", bundle, id)));
}

static const char *finish(void)
{
    result = parse("{}");
    transcript_finish(transcript, result);
    return json_text_or(result, "output", NULL);
}

static const json_t *field(const char *name)
{
    return json_object_get(result, name);
}

static const char *saved(size_t index)
{
    return json_string_value(json_array_get(field("files"), index));
}

TEST(a_replaced_display_gives_its_room_back)
{
    begin(NULL);
    json_t *content =
        parse("{'data': {'text/plain': 'view'}, 'transient': {'display_id': 'view'}}");
    json_object_set_new(json_object_get(content, "data"), "text/html",
                        json_string(repeat("x", 8 * MIB)));
    for (int i = 0; i <= 70; i++) {
        transcript_display(transcript, i ? "update_display_data" : "display_data", content);
        events_clear(&events);
    }
    assert_lacks(finish(), "not saved");
    assert_int_equal(json_array_size(field("files")), 1);
    assert_int_equal(strlen(read_file(saved(0))), 8 * MIB);
}

TEST(pieces_come_in_order_then_the_traceback_then_the_note)
{
    begin(NULL);
    print("a");
    print("b");
    warn("c");
    show("{'text/plain': 'value'}");
    transcript_error(transcript, parse("{'ename': 'E', 'evalue': 'v', 'traceback': ['E: v']}"));
    print("late");
    transcript_note(transcript, "two\nlines");
    assert_text(finish(), "abc\nvalue\nlate\nE: v\n[cellkeep: two lines]\n");
    assert_json(field("error"), "{'name': 'E', 'value': 'v'}");
    assert_json(field("truncated"), "false");
    assert_json(field("outputs"),
                "[{'output_type': 'stream', 'name': 'stdout', 'text': 'ab'},"
                " {'output_type': 'stream', 'name': 'stderr', 'text': 'c'},"
                " {'output_type': 'display_data', 'data': {'text/plain': 'value'}, 'metadata': {}},"
                " {'output_type': 'error', 'ename': 'E', 'evalue': 'v', 'traceback': ['E: v']},"
                " {'output_type': 'stream', 'name': 'stdout', 'text': 'late'}]");
}

TEST(each_stream_keeps_its_own_half_character_and_half_escape)
{
    begin(NULL);
    print("\xE6\xBC");
    warn("\x1b[3");
    print("\xA2");
    warn("1m!");
    print("\xF0\x9F");
    assert_text(finish(), "漢!" REPLACEMENT_CHARACTER);
}

TEST(a_carriage_return_cannot_reach_a_display)
{
    begin(NULL);
    show("{'text/plain': 'value'}");
    print("\x1b[A\rx");
    assert_text(finish(), "value\nx");
}

TEST(clearing_withdraws_text_and_files)
{
    begin(SETTINGS("max-output=100"));
    print(repeat("old\n", 200000));
    show("{'image/png': 'UE5H'}");
    transcript_clear(transcript, false);
    print("new");
    assert_text(finish(), "new");
    assert_json(field("truncated"), "false");
    assert_int_equal(json_array_size(field("outputs")), 1);
    assert_text(list_folder("out"), "");
}

TEST(a_waiting_clear_acts_on_the_next_output_only)
{
    begin(NULL);
    print("one");
    transcript_clear(transcript, true);
    print("two");
    transcript_clear(transcript, true);
    assert_text(finish(), "two");
}

TEST(an_update_changes_each_display_of_its_id_in_place)
{
    begin(NULL);
    send_with_id("display_data", "a", "{'text/plain': 'a1'}");
    print("between\n");
    send_with_id("display_data", "b", "{'text/plain': 'b1'}");
    send_with_id("display_data", "a", "{'text/plain': 'a2'}");
    send_with_id("update_display_data", "a", "{'text/plain': 'a3\\nlonger'}");
    assert_text(finish(), "a3\nlonger\nbetween\nb1\na3\nlonger\n");
    assert_int_equal(json_array_size(field("outputs")), 4);
    assert_json(json_array_get(field("outputs"), 0),
                "{'output_type': 'display_data', 'metadata': {},"
                " 'data': {'text/plain': 'a3\\nlonger'}}");
}

TEST(an_animation_leaves_only_its_last_frame)
{
    begin(NULL);
    send_with_id("display_data", "a", "{'image/svg+xml': 'frame'}");
    for (int i = 0; i < 1500; i++)
        send_with_id("update_display_data", "a", format("{'image/svg+xml': 'frame %d'}", i));
    finish();
    assert_json(field("truncated"), "false");
    assert_text(read_file(saved(0)), "frame 1499");
    assert_text(list_folder("out"), format("%s ", strrchr(saved(0), '/') + 1));
}

TEST(displays_become_files_of_their_type)
{
    begin(NULL);
    show("{'text/plain': '<Figure>', 'image/png': 'UE\\n5H', 'image/jpeg': 'SlBH',"
         " 'image/svg+xml': ['<svg', '/>'], 'text/html': '<b>', 'application/pdf': 'UERG'}");
    const char *output = finish();
    const char *wanted[][2] = {
        {".png", "PNG"}, {".jpg", "JPG"}, {".svg", "<svg/>"}, {".html", "<b>"}, {".pdf", "PDF"}};
    for (size_t i = 0; i < COUNT(wanted); i++) {
        assert_true(text_ends(saved(i), wanted[i][0]));
        assert_text(read_file(saved(i)), wanted[i][1]);
    }
    assert_has(output, saved(0));
    assert_lacks(output, "UE");
}

TEST(a_display_that_cannot_be_saved_is_owned_up_to)
{
    begin(NULL);
    show("{'image/png': '%%%'}");
    assert_has(finish(), "not base64");
    assert_json(field("files"), "[]");
    assert_json(field("truncated"), "true");
}

TEST(the_number_of_saved_files_is_capped)
{
    begin(NULL);
    for (int i = 0; i < 1100; i++)
        show("{'text/plain': '', 'image/svg+xml': 'x'}");
    finish();
    assert_int_equal(json_array_size(field("files")), 1000);
    assert_json(field("truncated"), "true");
}

TEST(markdown_is_shown_in_place_of_its_placeholder)
{
    begin(NULL);
    show("{'text/plain': '<IPython.core.display.Markdown object>', 'text/markdown': '# Title'}");
    assert_text(finish(), "# Title\n");
}

TEST(output_at_the_cap_is_whole_and_zero_is_no_cap)
{
    begin(SETTINGS("max-output=100"));
    print(repeat("x", 100));
    assert_text(finish(), repeat("x", 100));
    assert_json(field("truncated"), "false");
    begin(SETTINGS("max-output=0"));
    print(repeat("x", MIB));
    assert_text(finish(), repeat("x", MIB));
    assert_text(list_folder("out"), "");
}

static const char *file_named_in(const char *output)
{
    const char *path = strstr(output, scratch());
    REQUIRE(path, "no file is named in %s", excerpt(output));
    return read_file(format("%.*s", (int)strcspn(path, "]"), path));
}

static void head_and_tail_add_up(void)
{
    static const char *const pieces[] = {"a", "é", "漢", "🙂", "\n", "word ", NULL};
    size_t cap = 1 + random_below(3000);
    const char *unit = random_text(pieces, 3000);
    const char *text = repeat(unit, random_below(2) ? 1 : 1 + random_below(200));
    size_t size = strlen(text);
    begin(SETTINGS(format("max-output=%zu", cap)));
    for (size_t done = 0, part; done < size; done += part) {
        part = 1 + random_below(size - done);
        transcript_write(transcript, false, text + done, part);
    }
    const char *output = finish(), *notice = strstr(output, "\n[");
    assert_non_null(notice);
    const char *tail = strstr(notice, "]\n") + 2;
    size_t head = (size_t)(notice - output), left_out = strtoul(notice + 2, NULL, 10);
    assert_memory_equal(output, text, head);
    assert_true(text_ends(text, tail));
    assert_int_equal(head + left_out + strlen(tail), size);
    assert_in_range(head + strlen(tail) + 7, cap, cap + 7);
    assert_null(text_find_invalid(output, strlen(output)));
    assert_text(file_named_in(output), text);
    assert_json(field("truncated"), "true");
}

TEST(past_the_cap_head_tail_and_count_add_up_and_the_file_has_all)
{
    for_seeds(100, head_and_tail_add_up);
}

TEST(a_flood_is_capped_everywhere_and_leaves_room_for_a_plot)
{
    begin(SETTINGS("max-structured=64k"));
    const char *chunk = repeat("x", MIB);
    for (int i = 0; i < 20; i++, events_clear(&events))
        print(chunk);
    show("{'image/png': 'UE5H'}");
    const char *output = finish();
    assert_in_range(strlen(output), 32 * KIB, 33 * KIB);
    assert_has(output, "the first 16777216 are in");
    assert_int_equal(strlen(file_named_in(output)), 16 * MIB);
    const char *outputs = keep(json_to_text(field("outputs")), free);
    assert_true(strlen(outputs) < 64 * KIB);
    assert_has(outputs, "UE5H");
}

TEST(too_many_structured_outputs_set_truncated)
{
    begin(SETTINGS("max-structured=16k"));
    for (int i = 0; i < 1000; i++)
        show("{'text/plain': 'x'}");
    assert_text(finish(), repeat("x\n", 1000));
    assert_true(strlen(keep(json_to_text(field("outputs")), free)) < 16 * KIB);
    assert_json(field("truncated"), "true");
}

static void bytes_split_anywhere_agree(void)
{
    static const char *const pieces[] = {"ab",   "é",    "🙂",  "\n",       "\r",       "\b",
                                         "\xFF", "\xE6", "\xBC",  "\x1b[1",   "\xF0\x9F", "A",
                                         "m",    "\xC0", "\x1b]", "\xED\xA0", NULL};
    const char *text = random_text(pieces, random_below(30));
    begin(NULL);
    print(text);
    finish();
    json_t *whole = result;
    begin(NULL);
    for (size_t size; *text; text += size) {
        size = strnlen(text, 1 + random_below(3));
        transcript_write(transcript, false, text, size);
    }
    assert_text(finish(), json_text_or(whole, "output", NULL));
    assert_true(json_equal(result, whole));
}

TEST(any_split_of_any_bytes_gives_the_same_result)
{
    for_seeds(3000, bytes_split_anywhere_agree);
}

static void odd_content_gives_strict_json(void)
{
    static const char *const values[] = {"null", "7", "'x'", "[]", "['a', 1]", "{}", "'\\u0000'"};
    static const char *const types[] = {"display_data", "execute_result", "update_display_data"};
    begin(NULL);
    for (int i = 0; i < 6; i++) {
        const char *a = RANDOM_ITEM(values), *b = RANDOM_ITEM(values), *c = RANDOM_ITEM(values);
        const char *bundle = format("{'text/plain': %s, 'image/png': %s}", a, b);
        json_t *content = parse(format(
            "{'data': %s, 'metadata': %s, 'transient': {'display_id': %s}, 'execution_count': %s,"
            " 'ename': %s, 'evalue': %s, 'traceback': %s}",
            random_below(3) ? bundle : a, b, c, a, a, b, c));
        if (random_below(4))
            transcript_display(transcript, RANDOM_ITEM(types), content);
        else
            transcript_error(transcript, content);
    }
    assert_non_null(finish());
    size_t index;
    json_t *output;
    json_array_foreach(field("outputs"), index, output)
        assert_true(json_unpack(output, "{s{} s{}}", "data", "metadata") == 0 ||
                    json_unpack_ex(output, NULL, JSON_VALIDATE_ONLY, "{ss ss s[]}", "ename",
                                   "evalue", "traceback") == 0);
}

TEST(content_of_any_shape_gives_well_formed_outputs)
{
    for_seeds(500, odd_content_gives_strict_json);
}

TEST(a_result_has_one_line_of_cellkeeps_whatever_was_left_out)
{
    begin(SETTINGS("max-output=200"));
    print(repeat("line\n", 1000));
    transcript_omit(transcript, "a message was left out");
    transcript_note(transcript, "First.");
    transcript_note(transcript, "Second.");
    const char *output = finish();
    assert_has(output, " bytes left out; the whole output is in ");
    assert_has(output, "\n[a message was left out]\n");
    assert_text(strstr(output, "[cellkeep"), "[cellkeep: First. Second.]\n");
}

TEST(an_error_whose_name_falls_in_the_gap_is_named_in_the_note)
{
    begin(SETTINGS("max-output=200"));
    print(repeat("line\n", 1000));
    transcript_error(transcript,
                     parse(format("{'ename': 'Odd', 'evalue': '%s'}", repeat("x", 999))));
    result = parse("{'status': 'error'}");
    transcript_finish(transcript, result);
    assert_json(field("note"), "'The error is Odd.'");
}

TEST(a_commands_error_keeps_its_name_before_a_message_of_any_length)
{
    begin(NULL);
    warn("Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\nOdd: ");
    for (int i = 0; i < 100; i++)
        warn(repeat("x\n", 4000));
    transcript_adopt_traceback(transcript);
    finish();
    assert_text(json_text_or(field("error"), "name", NULL), "Odd");
}

TEST(html_stands_in_for_text_that_says_nothing)
{
    begin(NULL);
    show("{'text/plain': '<Styler at 0x7f>', 'text/html': '<table><tr><td>1<td>2</table>'}");
    show("{'text/plain': 'good text', 'text/html': '<b>rich</b>'}");
    show("{'text/plain': '<Map at 0x7f>', 'text/html': '<div></div>'}");
    const char *output = finish();
    assert_text(output, format("| 1 | 2 |\n[saved %s]\ngood text\n<Map at 0x7f>\n[saved %s]\n",
                               saved(0), saved(2)));
}

TEST(a_chart_is_one_line_and_its_loader_no_file)
{
    begin(NULL);
    show("{'text/html': ' <script>if (a<b) load()</script>\\n<style>p {}</style>'}");
    show("{'text/html': '<div></div>', 'application/vnd.plotly.v1+json': {'layout': {'title':"
         " {'text': 'Sales\\nmore'}}, 'data': [{'type': 'bar'}, {}, {'type': 'bar'}]}}");
    show("{'text/html': '<div></div>', 'application/vnd.vegalite.v5+json': {'title': 'T',"
         " 'hconcat': [{'mark': 'line'}, {'spec': {'layer': [{'mark': {'type': 'rule'}}]}}]}}");
    const char *output = finish();
    assert_text(output, format("[Plotly chart \"Sales\" (bar, scatter), saved %s; for a picture, "
                               "install kaleido and Chrome]\n"
                               "[Vega chart \"T\" (line, rule), saved %s; for a picture, install "
                               "vl-convert-python]\n",
                               saved(0), saved(1)));
    assert_int_equal(json_array_size(field("files")), 2);
    assert_true(text_ends(saved(0), ".json") && text_ends(saved(1), ".html"));
    assert_has(read_file(saved(0)), "\"type\":\"bar\"");
    assert_int_equal(json_array_size(field("outputs")), 3);
}
