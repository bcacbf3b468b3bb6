#include "kernel_client/kernelspec.h"
#include "tests/harness/scratch.h"

static void clear_jupyter_variables(void)
{
    const char *names[] = {"JUPYTER_PATH", "JUPYTER_DATA_DIR", "XDG_DATA_HOME",
                           "IPYTHONDIR",   "PYTHONUSERBASE",   "JUPYTER_PLATFORM_DIRS"};
    for (size_t i = 0; i < COUNT(names); i++)
        set_env(names[i], NULL);
    set_env("HOME", "/home/u");
}

/* tests/cli/test_kernel_search.py holds the order to Jupyter's own. */
TEST(a_systems_python_puts_no_folder_ahead)
{
    clear_jupyter_variables();
    set_env("JUPYTER_PATH", "/one::/two:");
    set_env("JUPYTER_PREFER_ENV_PATH", "1");
    assert_json(keep_json(kernelspec_folders("/usr")),
                "['/one/kernels', '/two/kernels',"
                " '/home/u/.local/share/jupyter/kernels', '/usr/local/share/jupyter/kernels',"
                " '/usr/share/jupyter/kernels', '/home/u/.ipython/kernels']");
}

TEST(the_users_own_folder_follows_the_variables)
{
    clear_jupyter_variables();
    set_env("XDG_DATA_HOME", "/xdg");
    assert_json(keep_json(kernelspec_own_folders()), "['/xdg/jupyter/kernels']");
    set_env("JUPYTER_DATA_DIR", "/data");
    assert_json(keep_json(kernelspec_own_folders()), "['/data/kernels']");
}

TEST(the_first_match_wins_in_any_letter_case)
{
    write_file("first/Shared/kernel.json", "{}");
    write_file("second/shared/kernel.json", "{}");
    write_file("second/only/kernel.json", "{}");
    write_file("second/.hidden/kernel.json", "{}");
    make_folder("first/only");
    json_t *folders = parse(format("['%1$s/none', '%1$s/first', '%1$s/second']", scratch()));
    assert_json(keep_json(kernelspec_scan(folders)),
                format("{'shared': '%1$s/first/Shared', 'only': '%1$s/second/only'}", scratch()));
}

TEST(a_file_saved_on_windows_is_read)
{
    write_file("k/kernel.json", BYTE_ORDER_MARK "{\r\n \"argv\": [\"go\"]\r\n}\r\n");
    assert_json(keep_json(kernelspec_read(in_scratch("k"), NULL)),
                format("{'argv': ['go'], 'resource_dir': '%s/k'}", scratch()));
}

TEST(a_bad_file_is_named_with_its_fault)
{
    const char *cases[][2] = {{"", "not JSON"},
                              {"{\n\"argv\": [\"a\",]}", "line 2"},
                              {"[]", "argv"},
                              {"{\"argv\": []}", "argv"},
                              {"{\"argv\": \"python\"}", "argv"},
                              {"{\"argv\": [\"a\", 1]}", "argv"},
                              {"{\"argv\": [\"a\"], \"env\": {\"PORT\": 1}}", "PORT"},
                              {repeat(" ", 2 * MIB), "too large"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *path = write_file("k/kernel.json", cases[i][0]);
        cellkeep_error **error = new_error();
        assert_null(kernelspec_read(in_scratch("k"), error));
        assert_error(*error, CELLKEEP_UNAVAILABLE, cases[i][1]);
        assert_error(*error, CELLKEEP_UNAVAILABLE, path);
    }
}

TEST(placeholders_are_filled_in_once)
{
    set_env("HOME", "/home/u");
    json_t *spec = parse("{'resource_dir': '/r', 'argv': ['~/k', '-f={connection_file}', 'a~/b',"
                         " '{resource_dir}{prefix}', '{unknown} {} {prefix', '$HOME']}");
    assert_json(keep_json(kernelspec_argv(spec, "/c {prefix}", "/py", "/p")),
                "['/home/u/k', '-f=/c {prefix}', 'a~/b', '/r/p', '{unknown} {} {prefix', '$HOME']");
}

TEST(only_a_bare_python_is_replaced)
{
    const char *cases[][2] = {{"python", "/py"},
                              {"python3", "/py"},
                              {"python3.11", "/py"},
                              {"pythonic", "pythonic"},
                              {"/usr/bin/python3", "/usr/bin/python3"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_t *spec = parse(format("{'argv': ['%s', 'python']}", cases[i][0]));
        assert_json(keep_json(kernelspec_argv(spec, "/c", "/py", NULL)),
                    format("['%s', 'python']", cases[i][1]));
    }
    assert_json(keep_json(kernelspec_argv(parse("{'argv': ['python']}"), "/c", NULL, NULL)),
                "['python']");
}

TEST(variables_are_expanded_in_env)
{
    json_t *spec = parse("{'env': {'A': '$X:${X}y:$Xy:${NO}:$$X:{X}:$', 'B': 3, 'C': '$LOOP'}}");
    assert_json(keep_json(kernelspec_env(spec, parse("{'X': '1', 'LOOP': '$X'}"))),
                "['A=1:1y:$Xy:${NO}:$X:{X}:$', 'C=$X']");
    assert_json(keep_json(kernelspec_env(parse("{'env': 7}"), NULL)), "[]");
}

TEST(ipykernel_is_known_by_its_module)
{
    assert_true(kernelspec_is_ipykernel(
        parse("{'argv': ['python', '-Xfrozen_modules=off', '-m', 'ipykernel_launcher']}")));
    assert_false(kernelspec_is_ipykernel(parse("{'argv': ['python', '-m', 'bash_kernel']}")));
    assert_false(kernelspec_is_ipykernel(parse("{'argv': ['R', 'ipykernel', '-m']}")));
}

TEST(ipykernel_is_plain_only_if_nothing_depends_on_where_it_starts)
{
    const char *run = "'-m', 'ipykernel_launcher', '-f', '{connection_file}'";
    const char *plain[] = {"['python', %s]", "['/v/bin/python3.12', '-Xfrozen_modules=off', %s]",
                           "['python', %s], 'env': {'A': 'b'}"};
    const char *others[] = {
        "['uv', 'run', 'python', %s]",        "['.venv/bin/python', %s]",
        "['/bin/python-wrapper', %s]",        "['python', 'wrapper.py', %s]",
        "['python', %s, '--config=here.py']", "['python', %s], 'env': {'PYTHONPATH': 'src'}"};
    for (size_t i = 0; i < COUNT(plain); i++)
        assert_true(
            kernelspec_is_plain_ipykernel(parse(format("{'argv': %s}", format(plain[i], run)))));
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(
            kernelspec_is_plain_ipykernel(parse(format("{'argv': %s}", format(others[i], run)))));
}
