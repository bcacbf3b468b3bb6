#include "sessions/record.h"
#include "tests/harness/session.h"

#include <fcntl.h>

static void release_record(void *record)
{
    record_free(record);
    free(record);
}

static struct record *new_record(const struct record_settings *settings)
{
    struct record *record = malloc(sizeof *record);
    record_init(record, settings);
    return keep(record, release_record);
}

static void add(struct record *record, const char *language, const char *code, const char *result)
{
    record_add_block(record, new_block(language, code), result, strlen(result));
}

/* A block as "language:code=result ", and a remark as "(text) ". */
static const char *entries(const struct record *record)
{
    struct buffer *text = new_buffer(), *storage = new_buffer();
    for (size_t offset = 0; offset < record->size;) {
        struct record_entry entry;
        assert_true(record_read(record, &offset, storage, &entry));
        if (entry.kind == RECORD_BLOCK)
            buffer_printf(text, "%s:%.*s=%s ", entry.language ? entry.language : "",
                          (int)entry.code_size, entry.text, entry.text + entry.code_size);
        else
            buffer_printf(text, "(%s) ", entry.text);
    }
    return buffer_text(text);
}

TEST(a_copy_has_what_came_before_and_goes_its_own_way)
{
    static const struct record_settings settings = {.max_results = GIB, .max_code = GIB};
    struct record *source = new_record(&settings), *copy = new_record(&settings);
    const char *large = repeat("r", MIB);
    add(source, "sh", "a", large);
    record_add(source, RECORD_REMARK, "note");
    record_copy(copy, source);
    record_clear(source);
    add(source, NULL, "b", "2");
    add(copy, NULL, "", "3");
    assert_text(entries(source), ":b=2 ");
    assert_text(entries(copy), format("sh:a=%s (note) :=3 ", large));
    assert_int_equal(copy->blocks, 2);
    assert_false(source->incomplete || copy->incomplete);
}

TEST(code_and_results_can_have_separate_limits)
{
    static const struct record_settings settings = {.max_results = 4,
                                                    .max_code = 20,
                                                    .entry_cost = 2,
                                                    .on_result_left_out = "out",
                                                    .on_full = "full"};
    struct record *record = new_record(&settings);
    add(record, NULL, "a", "123");
    assert_false(record->incomplete);
    add(record, NULL, "b", "45");
    assert_true(record->incomplete);
    add(record, NULL, "c", "6");
    add(record, NULL, "too long", "");
    add(record, NULL, "d", "");
    assert_text(entries(record), ":a=123 :b= (out) :c=6 (full) ");
    assert_int_equal(record->blocks, 3);
}

TEST(limits_can_count_code_and_results_together)
{
    static const struct record_settings settings = {
        .max_results = 5, .max_code = 8, .limits_count_all = true};
    struct record *record = new_record(&settings);
    add(record, NULL, "aa", "123");
    add(record, NULL, "bb", "4");
    add(record, NULL, "cc", "");
    assert_text(entries(record), ":aa=123 :bb= ");
    assert_true(record->incomplete);
}

static int open_full_disk(void)
{
    return open("/dev/full", O_RDWR | O_CLOEXEC);
}

TEST(a_full_disk_leaves_no_half_entry)
{
    static const struct record_settings settings = {open_full_disk, MIB, MIB};
    struct record *record = new_record(&settings);
    add(record, NULL, "a", "1");
    assert_text(entries(record), "");
    assert_true(record->incomplete);
}
