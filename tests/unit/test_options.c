#include "executors/model/options.h"
#include "executors/places/environment.h"
#include "support/handles.h"
#include "tests/harness/options.h"
#include "tests/harness/scratch.h"

#include <math.h>

TEST(defaults_are_as_documented)
{
    cellkeep_options *options = new_options(NULL);
    assert_true(cellkeep_options_number(options, CELLKEEP_OPTION_TIMEOUT) == 60);
    assert_true(cellkeep_options_number(options, CELLKEEP_OPTION_GRACE) == 2);
    assert_true(cellkeep_options_number(options, CELLKEEP_OPTION_MAX_OUTPUT) == 32768);
    assert_text(cellkeep_options_text(options, CELLKEEP_OPTION_EXECUTOR), "kernel");
    assert_text(cellkeep_options_text(options, CELLKEEP_OPTION_TRANSPORT), "ipc");
    assert_null(cellkeep_options_text(options, CELLKEEP_OPTION_KERNEL));
    assert_true(cellkeep_options_flag(options, CELLKEEP_OPTION_CHECKPOINTS));
    assert_false(cellkeep_options_flag(options, CELLKEEP_OPTION_INHERIT_ENV));
    assert_false(cellkeep_options_is_set(options, CELLKEEP_OPTION_TIMEOUT));
}

TEST(sizes_take_units)
{
    const struct {
        const char *text;
        double bytes;
    } cases[] = {{"0", 0},           {"4096", 4096},      {"1k", 1024},  {"512m", 512 * MIB},
                 {"2GB", 2.0 * GIB}, {"1.5MiB", 1572864}, {"100b", 100}, {"0.5", 1}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        cellkeep_options *options = new_options(SETTINGS(format("memory=%s", cases[i].text)));
        REQUIRE(cellkeep_options_number(options, CELLKEEP_OPTION_MEMORY) == cases[i].bytes,
                "misread %s", cases[i].text);
    }
}

TEST(a_bad_value_is_named_and_changes_nothing)
{
    const char *cases[][2] = {{"timeout=-1", "0 or more"},
                              {"timeout=nan", "timeout"},
                              {"timeout=inf", "at most"},
                              {"timeout=5m", "'5m'"},
                              {"timeout=1,5", "'1,5'"},
                              {"timeout", "seconds"},
                              {"memory=lots", "512m"},
                              {"memory=m", "512m"},
                              {"executor=shell", "kernel"},
                              {"atomic=yes", "on or off"},
                              {"kernel=", "empty"},
                              {"kernel=\xFF", "UTF-8"},
                              {"env==1", "name"},
                              {"time=1", "no option 'time'"},
                              {format("kernel=%s", repeat("k", MIB)), "KiB"}};
    cellkeep_options *options = new_options(SETTINGS("timeout=2.5", "kernel=ir"));
    for (size_t i = 0; i < COUNT(cases); i++) {
        cellkeep_error **error = new_error();
        assert_int_equal(apply_setting(options, cases[i][0], error), CELLKEEP_INVALID);
        assert_error(*error, CELLKEEP_INVALID, cases[i][1]);
    }
    assert_true(cellkeep_options_number(options, CELLKEEP_OPTION_TIMEOUT) == 2.5);
    assert_text(cellkeep_options_text(options, CELLKEEP_OPTION_KERNEL), "ir");
}

TEST(a_setter_of_the_wrong_type_or_a_later_version_is_refused)
{
    cellkeep_options *options = new_options(NULL);
    assert_int_equal(cellkeep_options_set_text(options, CELLKEEP_OPTION_TIMEOUT, "1", NULL),
                     CELLKEEP_INVALID);
    assert_int_equal(cellkeep_options_set_number(options, CELLKEEP_OPTION_ATOMIC, 1, NULL),
                     CELLKEEP_INVALID);
    assert_int_equal(cellkeep_options_set_flag(options, (cellkeep_option)999, true, NULL),
                     CELLKEEP_INVALID);
    assert_null(cellkeep_options_text(options, (cellkeep_option)999));
}

TEST(a_copy_is_independent_and_null_restores_the_default)
{
    cellkeep_options *options = new_options(SETTINGS("env=A=1", "executor=command"));
    AUTO(cellkeep_options) *copy = cellkeep_options_copy(options);
    apply_settings(options, SETTINGS("env=B", "executor"));
    assert_json(options_list(options, CELLKEEP_OPTION_ENV), "['A=1', 'B']");
    assert_json(options_list(copy, CELLKEEP_OPTION_ENV), "['A=1']");
    assert_text(cellkeep_options_text(options, CELLKEEP_OPTION_EXECUTOR), "kernel");
    assert_text(cellkeep_options_text(copy, CELLKEEP_OPTION_EXECUTOR), "command");
}

TEST(options_that_contradict_each_other_are_refused)
{
    const char *cases[][3] = {{"atomic", "executor=command", "--atomic"},
                              {"atomic", "kernel=python3", "--atomic"},
                              {"atomic", "checkpoints=off", "--atomic"},
                              {"kernel=ir", "executor=command", "--kernel"},
                              {"connection-file=c", "docker", "--connection-file"},
                              {"memory=1g", "docker=off", "add --docker"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        cellkeep_error **error = new_error();
        options_check(new_options(SETTINGS(cases[i][0], cases[i][1])), error);
        assert_error(*error, CELLKEEP_INVALID, cases[i][2]);
    }
    assert_int_equal(options_check(new_options(SETTINGS("atomic=off", "kernel=ir")), NULL),
                     CELLKEEP_OK);
}

TEST(a_language_is_the_first_word_of_its_tag)
{
    const char *cases[][2] = {{"Py", "python"},         {" PYTHON3 title=x", "python"},
                              {"{r, echo=FALSE}", "r"}, {"{.python}", "python"},
                              {"PowerShell", "pwsh"},   {"Cobol", "cobol"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(cellkeep_block) *block = cellkeep_block_new(cases[i][0], "", 0, NULL);
        assert_text(cellkeep_block_language(block), cases[i][1]);
    }
    AUTO(cellkeep_block) *untagged = cellkeep_block_new(" ", "", 0, NULL);
    assert_null(cellkeep_block_language(untagged));
}

TEST(a_bad_block_is_refused)
{
    cellkeep_error **encoding = new_error(), **size = new_error(), **timeout = new_error();
    assert_null(cellkeep_block_new(NULL, "caf\xE9", 4, encoding));
    assert_error(*encoding, CELLKEEP_INVALID, "byte 4");
    const char *code = keep(calloc(1, CELLKEEP_MAX_CODE_SIZE + 1), free);
    assert_null(cellkeep_block_new(NULL, code, CELLKEEP_MAX_CODE_SIZE + 1, size));
    assert_error(*size, CELLKEEP_INVALID, "16 MiB");
    AUTO(cellkeep_block) *block = cellkeep_block_new(NULL, code, CELLKEEP_MAX_CODE_SIZE, NULL);
    cellkeep_block_set_timeout(block, NAN, timeout);
    assert_error(*timeout, CELLKEEP_INVALID, "timeout");
}

/* Which of some telling variables reach the code. */
static const char *passed_with(const char *const *settings)
{
    const char *names[] = {"TZ", "LC_TIME", "HOME", "HTTPS_PROXY", "API_TOKEN", "JPY_PARENT_PID"};
    for (size_t i = 0; i < COUNT(names); i++)
        set_env(names[i], "value");
    json_t *env = keep_json(environment_for_code(new_options(settings)));
    struct buffer *passed = new_buffer();
    for (size_t i = 0; i < COUNT(names); i++)
        if (json_object_get(env, names[i]))
            buffer_printf(passed, "%s ", names[i]);
    return buffer_text(passed);
}

TEST(code_gets_only_listed_variables)
{
    assert_text(passed_with(NULL), "TZ LC_TIME HOME HTTPS_PROXY ");
    assert_text(passed_with(SETTINGS("docker")), "TZ LC_TIME ");
    assert_text(passed_with(SETTINGS("docker", "env=API_TOKEN")), "TZ LC_TIME API_TOKEN ");
    assert_text(passed_with(SETTINGS("inherit-env")), "TZ LC_TIME HOME HTTPS_PROXY API_TOKEN ");
}
