#include "tests/harness/file_tree.h"

#include "tests/harness/random.h"

const char *with_file_tree(const char *code)
{
    return format("%s\n%s", read_file(FILE_TREE_PATH), code);
}

const char *scrambling(const char *folder, size_t count)
{
    return with_file_tree(
        format("scramble('%s', %zu, %zu)\n", folder, random_below(1 << 30), count));
}

static json_t *first_object(const char *text)
{
    const char *line = *text == '{' ? text : strstr(text, "\n{");
    json_t *tree = line ? json_loads(line, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    REQUIRE(tree, "no tree in <%s>", excerpt(text));
    return keep_json(tree);
}

json_t *tree_shown(const cellkeep_result *result)
{
    return first_object(output(result));
}

json_t *tree_here(const char *path, bool exactly)
{
    const char *code = format("show_tree('%s', %d)", in_scratch(path), exactly);
    return first_object(output_of(ARGV(DEBIAN_PYTHON, "-IS", "-c", with_file_tree(code))));
}

static const char *shown(const json_t *row)
{
    return row ? keep(json_to_text(row), free) : "missing";
}

void check_same_tree(const char *file, int line, json_t *tree, json_t *wanted)
{
    json_t *all = keep_json(json_copy(tree)), *unused;
    const char *path;
    json_object_update(all, wanted);
    json_object_foreach(all, path, unused) {
        const json_t *is = json_object_get(tree, path), *was = json_object_get(wanted, path);
        if (!json_equal(is, was))
            fail_at(file, line, "%s is %s, and should be %s", path, shown(is), shown(was));
    }
}
