#include "support/handles.h"
#include "tests/harness/scratch.h"

#include <sys/stat.h>

#define NOTEBOOK(minor, metadata, cells)                                                           \
    "{'nbformat': 4, 'nbformat_minor': " #minor ", 'metadata': {" metadata "},\n'cells': [" cells  \
    "]}"
#define CODE(members) "{'cell_type': 'code', 'source': 'x'" members "}"
#define TAGGED(tag) CODE(", 'metadata': {'tags': ['" tag "']}")
#define IN_LANGUAGE(name) NOTEBOOK(5, "'language_info': {'name': '" name "'}", "")

/* The JSON in this file has ' for ". */
static char *requote(const char *text)
{
    char *copy = strdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static cellkeep_notebook *notebook_of(const char *text, cellkeep_error **error)
{
    AUTO_FREE char *json = requote(text);
    return cellkeep_notebook_parse(json, strlen(json), error);
}

static json_t *written(const cellkeep_notebook *notebook)
{
    AUTO_FREE char *text = cellkeep_notebook_to_json(notebook);
    return json_read(text, strlen(text), NULL);
}

static json_t *member(const json_t *root, size_t cell, const char *key)
{
    return json_object_get(json_array_get(json_object_get(root, "cells"), cell), key);
}

static void assert_member(const cellkeep_notebook *notebook, size_t cell, const char *key,
                          const char *expected)
{
    json_auto_t *root = written(notebook);
    AUTO_BUFFER found = BUFFER(MIB);
    json_write(&found, member(root, cell, key), JSON_COMPACT | JSON_SORT_KEYS | JSON_WRITE_NAN);
    AUTO_FREE char *json = requote(expected);
    assert_string_equal(buffer_text(&found), json);
}

static void assert_code(const cellkeep_notebook *notebook, size_t cell, const char *expected)
{
    AUTO(cellkeep_block) *block = cellkeep_notebook_make_block(notebook, cell, NULL);
    assert_string_equal(cellkeep_block_code(block, NULL), expected);
}

static void add(cellkeep_notebook *notebook, const char *language, const char *members)
{
    AUTO_FREE char *text =
        text_format("{'status': 'ok', 'state': 'kept', 'output': '', %s}", members);
    AUTO_FREE char *json = requote(text);
    AUTO(cellkeep_result) *result = cellkeep_result_from_json(json, strlen(json), NULL);
    AUTO(cellkeep_block) *block = cellkeep_block_new(language, "a\nb", 3, NULL);
    assert_non_null(result);
    assert_int_equal(cellkeep_notebook_add_block(notebook, block, result, NULL), CELLKEEP_OK);
}

TEST(broken_files_are_refused_with_cause_and_place)
{
    static const char *const cases[][2] = {
        {"{'cells': [\n{'source': 'ab", "cut short: it ends on line 2"},
        {"{'cells': [\n{'source': 'caf\xC3", "cut short: it ends on line 2"},
        {"", "cut short"},
        {"{\n<<<<<<< HEAD\n}", "not JSON on line 2"},
        {"{'nbformat': 3, 'worksheets': []}", "is 3, and only version 4"},
        {"[1]", "not a notebook"},
        {NOTEBOOK(4, "", CODE("") ", 7"), "cell 2 has no cell_type"},
        {NOTEBOOK(4, "", "{'cell_type': 'code', 'source': 1.5}"), "cell 1 has no source"},
        {NOTEBOOK(4, "", "{'cell_type': 'heading'}"), "cell 1 has a cell_type other"},
        {NOTEBOOK(4, "", CODE(", 'outputs': [{}]")), "cell 1 has an output"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        cellkeep_error **error = new_error();
        assert_null(notebook_of(cases[i][0], error));
        assert_error(*error, CELLKEEP_INVALID, cases[i][1]);
    }
}

TEST(ids_follow_the_version)
{
    AUTO(cellkeep_notebook) *old = notebook_of(NOTEBOOK(2, "", CODE("")), NULL);
    cellkeep_notebook_add_markdown(old, "new", NULL);
    assert_member(old, 0, "id", "");
    assert_member(old, 1, "id", "");

    AUTO(cellkeep_notebook) *mixed = notebook_of(
        NOTEBOOK(4, "", CODE(", 'id': 'a'") "," CODE(", 'id': 'a'") "," CODE(", 'id': 'b c'")),
        NULL);
    json_auto_t *root = written(mixed);
    assert_int_equal(json_integer_value(json_object_get(root, "nbformat_minor")), 5);
    assert_member(mixed, 0, "id", "'a'");
    assert_int_equal(json_string_length(member(root, 1, "id")), 8);
    assert_int_equal(json_string_length(member(root, 2, "id")), 8);
}

TEST(numbers_and_unknown_members_survive)
{
    AUTO(cellkeep_notebook) *notebook = notebook_of(
        BYTE_ORDER_MARK NOTEBOOK(
            4, "",
            CODE(", 'own': 1, 'metadata': {'n': [NaN, 1.10, 123456789012345678901234567890]}")),
        NULL);
    assert_member(notebook, 0, "metadata",
                  "{'n':[NaN,1.10,123456789012345678901234567890],'own':1}");
}

TEST(only_code_that_is_meant_to_run_is_runnable)
{
    AUTO(cellkeep_notebook) *notebook =
        notebook_of(NOTEBOOK(4, "",
                             "{'cell_type': 'code', 'source': ['a\\r\\n', 'b']},"
                             "{'cell_type': 'code', 'source': [' \\n']},"
                             "{'cell_type': 'raw', 'source': 'x'}," TAGGED("skip-execution")),
                    NULL);
    for (size_t cell = 0; cell < 5; cell++)
        assert_int_equal(cellkeep_notebook_is_runnable(notebook, cell), cell == 0);
    assert_code(notebook, 0, "a\nb");
    cellkeep_error **error = new_error();
    assert_null(cellkeep_notebook_make_block(notebook, 2, error));
    assert_error(*error, CELLKEEP_INVALID, "no code cell");
}

TEST(parameters_follow_the_defaults_and_replace_earlier_ones)
{
    AUTO(cellkeep_notebook) *first =
        notebook_of(NOTEBOOK(5, "", CODE("") "," TAGGED("parameters") "," CODE("")), NULL);
    cellkeep_notebook_set_parameter(first, "a", "1", NULL);
    cellkeep_notebook_set_parameter(first, "b", "2", NULL);
    cellkeep_notebook_set_parameter(first, "a", "3", NULL);
    assert_code(first, 2, "# Parameters\na = 3\nb = 2");

    AUTO_FREE char *text = cellkeep_notebook_to_json(first);
    AUTO(cellkeep_notebook) *second = cellkeep_notebook_parse(text, strlen(text), NULL);
    cellkeep_notebook_set_parameter(second, "c", "4", NULL);
    assert_int_equal(cellkeep_notebook_count(second), 4);
    assert_code(second, 2, "# Parameters\nc = 4");
}

TEST(parameters_are_literals_of_the_notebooks_language)
{
    static const char *const cases[][2] = {
        {IN_LANGUAGE("python"), "{\"k\": [True, None, 1e3, \"$(\\\"\\\\\\u000a\"]}"},
        {IN_LANGUAGE("R"), "list(\"k\" = list(TRUE, NULL, 1e3, \"$(\\\"\\\\\\u000a\"))"},
        {IN_LANGUAGE("julia"), "Dict(\"k\" => [true, nothing, 1e3, \"\\$(\\\"\\\\\\u000a\"])"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(cellkeep_notebook) *notebook = notebook_of(cases[i][0], NULL);
        cellkeep_notebook_set_parameter(notebook, "v", "{\"k\":[true,null,1e3,\"$(\\\"\\\\\\n\"]}",
                                        NULL);
        AUTO_FREE char *expected = text_format("# Parameters\nv = %s", cases[i][1]);
        assert_code(notebook, 0, expected);
    }
}

TEST(bad_parameters_change_nothing)
{
    static const char *const cases[][3] = {
        {"a;b", "1", "not a variable's name"},
        {"1a", "1", "not a variable's name"},
        {"", "1", "not a variable's name"},
        {"a", "f()", "not JSON"},
        {"a", "[NaN]", "not JSON"},
        {"a", "\"\xFF\"", "not JSON"},
    };
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    for (size_t i = 0; i < COUNT(cases); i++) {
        cellkeep_error **error = new_error();
        cellkeep_notebook_set_parameter(notebook, cases[i][0], cases[i][1], error);
        assert_error(*error, CELLKEEP_INVALID, cases[i][2]);
    }
    assert_int_equal(cellkeep_notebook_count(notebook), 0);
    AUTO(cellkeep_notebook) *other = notebook_of(IN_LANGUAGE("cobol"), NULL);
    assert_int_equal(cellkeep_notebook_set_parameter(other, "a", "1", NULL), CELLKEEP_UNSUPPORTED);
}

TEST(updates_reach_the_displays_of_earlier_cells)
{
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    add(notebook, NULL,
        "'outputs': [{'output_type': 'display_data', 'data': {'text/plain': 'old'}}],"
        "'display_ids': ['d'], 'execution_count': 3");
    add(notebook, NULL,
        "'outputs': [], 'displays': {'d': {'data': {'text/html': 'a\\nb'}, 'metadata': {'m': 1}}}");
    assert_member(notebook, 0, "execution_count", "3");
    assert_member(notebook, 0, "outputs",
                  "[{'data':{'text/html':['a\\n','b']},'metadata':{'m':1},"
                  "'output_type':'display_data'}]");
    cellkeep_notebook_record(notebook, 0, NULL, NULL);
    assert_member(notebook, 0, "outputs", "[]");
    assert_member(notebook, 0, "execution_count", "null");
}

TEST(odd_outputs_are_made_valid)
{
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    add(notebook, NULL,
        "'outputs': [{'output_type': 'execute_result', 'transient': {}, 'execution_count': -1,"
        "'data': {'image/png': 1.5, 'application/x+json': 'a\\nb', 'a/b': {'c': 1}}}]");
    assert_member(notebook, 0, "outputs",
                  "[{'data':{'a/b':'{\\'c\\':1}','application/x+json':'a\\nb','image/png':'1.5'},"
                  "'execution_count':null,'metadata':{},'output_type':'execute_result'}]");
}

TEST(a_failure_without_a_traceback_shows)
{
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    add(notebook, NULL, "'outputs': [], 'exit_code': 3");
    add(notebook, NULL, "'outputs': [], 'exit_code': 124, 'note': 'Too slow.'");
    add(notebook, NULL, "'outputs': [], 'note': 'Too slow.', 'outputs_complete': false");
    assert_member(notebook, 2, "outputs",
                  "[{'name':'stderr','output_type':'stream','text':['[cellkeep: Too slow. Some "
                  "outputs were left out; --max-structured is the cap.]\\n']}]");
    assert_member(
        notebook, 0, "outputs",
        "[{'name':'stderr','output_type':'stream','text':['[cellkeep: exit code 3]\\n']}]");
    assert_member(notebook, 1, "outputs",
                  "[{'name':'stderr','output_type':'stream','text':['[cellkeep: Too slow.]\\n']}]");
}

TEST(what_an_interrupted_cell_had_finished_is_kept)
{
    static const struct {
        const char *code;
        int line;
        const char *finished;
    } cases[] = {
        {"a\nb\nc", 1, NULL},
        {"a\nb\nc", 3, "a\nb"},
        {"\n \na\n\n# it's b\nb", 4, "\n \na"},
        {"a\nfor i in x:\n    b\n# note\n\n    c", 6, "a"},
        {"a\ntry: b\nexcept E: c\nelse: d\nfinally: e", 5, "a"},
        {"if a: b\nelsewhere()", 2, "if a: b"},
        {"a\nf(')', # )\nb,\nc)", 4, "a"},
        {"a\ns = '''\\'''\n(\n''' + \\\nf()\nb", 5, "a"},
        {"s = \"\"\"\n(\n\"\"\"\nb", 4, "s = \"\"\"\n(\n\"\"\""},
        {"a\n@d\n@e\nclass C: f()", 4, "a"},
        {"!echo :(\nb", 2, "!echo :("},
        {"%%time\na\nb", 1, NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        test_context("%s", cases[i].code);
        AUTO_FREE char *json = requote(
            format("{'status': 'timeout', 'state': 'kept', 'output': '', 'outputs': [{"
                   "'output_type': 'error', 'ename': 'KeyboardInterrupt', 'traceback': ["
                   "'E Traceback (most recent call last)', '----> 1 handled',"
                   "'KeyboardInterrupt Traceback (most recent call last)',"
                   "'Cell In[1]\\n\\u001b[32m----> %d\\u001b[39m here', '--> 100 library']}]}",
                   cases[i].line));
        AUTO(cellkeep_result) *result = cellkeep_result_from_json(json, strlen(json), NULL);
        AUTO(cellkeep_block) *block =
            cellkeep_block_new(NULL, cases[i].code, strlen(cases[i].code), NULL);
        AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
        assert_int_equal(cellkeep_notebook_add_block(notebook, block, result, NULL), CELLKEEP_OK);
        assert_false(cellkeep_notebook_is_runnable(notebook, 0));
        assert_int_equal(cellkeep_notebook_count(notebook), cases[i].finished ? 2 : 1);
        AUTO(cellkeep_block) *part = cellkeep_notebook_make_block(notebook, 1, NULL);
        if (part)
            assert_text(strchr(cellkeep_block_code(part, NULL), '\n') + 1, cases[i].finished);
    }
}

TEST(blocks_in_another_language_can_run_again)
{
    AUTO(cellkeep_notebook) *python = cellkeep_notebook_new();
    add(python, "bash", "'outputs': []");
    assert_code(python, 0, "%%bash\na\nb");

    AUTO(cellkeep_notebook) *r = notebook_of(IN_LANGUAGE("R"), NULL);
    add(r, "bash", "'outputs': []");
    add(r, "r", "'outputs': []");
    AUTO(cellkeep_block) *block = cellkeep_notebook_make_block(r, 0, NULL);
    assert_string_equal(cellkeep_block_language(block), "bash");
    assert_member(r, 1, "metadata", "{}");
}

TEST(saving_keeps_the_mode_and_follows_no_link)
{
    const char *folder = make_folder("saved"), *path = in_scratch("saved/a.ipynb");
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    assert_int_equal(cellkeep_notebook_save(notebook, path, NULL), CELLKEEP_OK);
    assert_int_equal(chmod(path, 0640), 0);
    cellkeep_notebook_add_markdown(notebook, "second", NULL);
    assert_int_equal(cellkeep_notebook_save(notebook, path, NULL), CELLKEEP_OK);

    make_link("saved/b", path);
    cellkeep_notebook_add_markdown(notebook, "third", NULL);
    const char *refused[][2] = {{in_scratch("saved/b"), "it is a link"}, {folder, "not a file"}};
    for (size_t i = 0; i < COUNT(refused); i++) {
        cellkeep_error **error = new_error();
        cellkeep_notebook_save(notebook, refused[i][0], error);
        assert_error(*error, CELLKEEP_INVALID, refused[i][1]);
    }

    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
    assert_has(read_file("saved/a.ipynb"), "second");
    assert_lacks(read_file("saved/a.ipynb"), "third");
    assert_text(list_folder("saved"), "a.ipynb b ");
}
