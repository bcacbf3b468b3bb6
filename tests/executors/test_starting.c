/* Finding Python and kernels on the host, and starts that fail. */
#include "tests/harness/session.h"

/* A virtual environment of Debian's Python, which has ipykernel only if it sees the system's. */
static const char *make_venv(const char *name, bool with_kernel)
{
    write_file(format("%s/pyvenv.cfg", name),
               format("home = /usr/bin\ninclude-system-site-packages = %s\n",
                      with_kernel ? "true" : "false"));
    make_link(format("%s/bin/python", name), DEBIAN_PYTHON);
    make_link(format("%s/bin/python3", name), "python");
    return in_scratch(name);
}

static void add_kernelspec(const char *name, const char *spec)
{
    write_file(format("jupyter/kernels/%s/kernel.json", name),
               keep(json_to_text(parse(spec)), free));
    set_env("JUPYTER_PATH", in_scratch("jupyter"));
}

static void assert_environment(const char *setting, const char *wanted)
{
    cellkeep_executor *executor = start(SETTINGS(setting));
    assert_prints(executor, "import sys; print(sys.prefix)", wanted);
    assert_printed(run_in(executor, "sh", "python -c 'import sys; print(sys.prefix)'"), wanted);
    cellkeep_executor_stop(executor);
}

TEST_ON(PYTHON, python_is_the_named_one_else_the_active_one_else_the_first_on_path)
{
    set_env("PATH", format("%s/bin:/usr/bin:/bin", make_venv("path", true)));
    assert_environment("python", in_scratch("path"));
    set_env("CONDA_PREFIX", make_venv("conda", true));
    assert_environment("python", in_scratch("conda"));
    set_env("VIRTUAL_ENV", make_venv("active", true));
    assert_environment("python", in_scratch("active"));
    const char *named = make_venv("it's named", true);
    assert_environment(format("python=%s", named), named);
    assert_environment(format("python=%s/bin/python3", named), named);
}

TEST_ON(PYTHON | KERNEL, the_search_passes_over_interpreters_without_a_kernel)
{
    write_program("shims/python3", "#!/bin/sh\nexit 127\n");
    set_env("PATH", format("%s:%s/bin:%s/bin:/usr/bin:/bin", in_scratch("shims"),
                           make_venv("bare", false), make_venv("full", true)));
    assert_environment("python", in_scratch("full"));
}

TEST_ON(PYTHON | KERNEL, a_chosen_python_without_a_kernel_gets_the_command_that_mends_it)
{
    const char *venv = make_venv("bare", false);
    const char *remedy = format("%s/bin/python -m pip install ipykernel", venv);
    assert_error(failed_start(SETTINGS(format("python=%s", venv))), CELLKEEP_UNAVAILABLE, remedy);
    set_env("VIRTUAL_ENV", venv);
    assert_error(failed_start(SETTINGS("python")), CELLKEEP_UNAVAILABLE, remedy);
}

TEST_ON(PYTHON, a_python_that_is_not_there_is_named)
{
    const char *paths[] = {in_scratch("missing"), write_file("text", ""), make_folder("folder")};
    for (size_t i = 0; i < COUNT(paths); i++)
        assert_error(failed_start(SETTINGS(format("python=%s", paths[i]))), CELLKEEP_UNAVAILABLE,
                     paths[i]);
}

TEST_ON(PYTHON | KERNEL, a_kernel_that_dies_at_start_fails_at_once_with_its_stderr)
{
    write_file("broken/zmq.py", "raise RuntimeError('a broken ' + 'install')");
    const cellkeep_error *error = failed_start(
        SETTINGS(format("env=PYTHONPATH=%s", in_scratch("broken")), "start-timeout=0"));
    assert_error(error, CELLKEEP_UNAVAILABLE, "RuntimeError: a broken install");
    assert_error(error, CELLKEEP_UNAVAILABLE, "pip install");
}

TEST_ON(BUNDLED, the_stock_kernel_stands_in_where_ours_cannot_run)
{
    const char *python = write_program(
        "bin/python",
        "#!/bin/sh\ncase $1 in *cellkeep_kernel) exit 78; esac\nexec " DEBIAN_PYTHON " \"$@\"\n");
    cellkeep_executor *executor = start(SETTINGS(format("python=%s", python)));
    assert_json(json_object_get(describe(executor), "checkpoints"), "false");
    assert_prints(executor, "6 * 7", "42");
    assert_error(failed_start(SETTINGS(format("python=%s", python), "atomic")), CELLKEEP_INVALID,
                 "--atomic");
}

TEST_ON(STOCK, a_kernelspec_is_run_with_its_env)
{
    add_kernelspec("Mine", "{'argv': ['python', '-m', 'ipykernel_launcher', '-f',"
                           " '{connection_file}'], 'language': 'python', 'display_name': 'My own',"
                           " 'env': {'GREETING': 'hello ${WHO}'}}");
    write_file("work/random.py", "raise SystemExit(9)");
    cellkeep_executor *executor = start(SETTINGS("kernel=mINE", "env=WHO=you"));
    assert_prints(executor, "import os; print(os.environ['GREETING'], os.getcwd())",
                  format("hello you %s", in_scratch("work")));
    assert_text(json_text_or(json_object_get(describe(executor), "kernelspec"), "display_name", ""),
                "My own");
    assert_has(keep(cellkeep_kernels_list(NULL, NULL), free), in_scratch("jupyter/kernels/Mine"));
}

TEST_ON(STOCK, a_bad_kernelspec_fails_with_its_cause)
{
    add_kernelspec("absent", "{'argv': ['no-such-program']}");
    add_kernelspec("dies", "{'argv': ['sh', '-c', 'echo last words >&2; exit 3']}");
    add_kernelspec("mute", "{'argv': ['sh', '-c', 'echo warming up; sleep 600']}");
    const char *cases[][2] = {{"kernel=unknown", "no kernel named 'unknown'"},
                              {"kernel=unknown", "mute"},
                              {"kernel=absent", "no-such-program"},
                              {"kernel=dies", "last words"},
                              {"kernel=dies", in_scratch("jupyter/kernels/dies/kernel.json")}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_error(failed_start(SETTINGS(cases[i][0], "start-timeout=0")), CELLKEEP_UNAVAILABLE,
                     cases[i][1]);
    assert_error(failed_start(SETTINGS("kernel=mute", "start-timeout=0.3")), CELLKEEP_UNAVAILABLE,
                 "--start-timeout");
    assert_no_leftovers(0.1 + slack());
}

TEST_ON(PYTHON, a_folder_that_cannot_be_used_is_named)
{
    const char *below_a_file = format("%s/folder", write_file("file", ""));
    assert_error(failed_start(SETTINGS(format("work-dir=%s", below_a_file))), CELLKEEP_INVALID,
                 below_a_file);
    assert_error(failed_start(SETTINGS(format("output-dir=%s", below_a_file))), CELLKEEP_INVALID,
                 below_a_file);
    set_env("TMPDIR", "/tmp/../nonexistent");
    assert_printed(run_in(start(NULL), "sh", "echo on"), "on");
}

TEST_ON(PYTHON, failing_init_and_preload_code_is_quoted)
{
    assert_error(failed_start(SETTINGS("init=echo no luck; exit 3")), CELLKEEP_UNAVAILABLE,
                 "no luck");
    if (profile_has(KERNEL)) {
        assert_error(failed_start(SETTINGS("preload=1 / 0")), CELLKEEP_UNAVAILABLE, "ZeroDivision");
        assert_error(failed_start(SETTINGS("preload=" CRASH)), CELLKEEP_UNAVAILABLE, "preload");
    }
}

static struct child *start_own_kernel(const char *transport)
{
    expect_no_leftovers();
    set_env("IPYTHONDIR", in_scratch("ipython"));
    unlink(in_scratch("kernel.json"));
    struct child *kernel = spawn(ARGV(
        profile_python(profile), "-m", "ipykernel_launcher", "-f", in_scratch("kernel.json"),
        format("--transport=%s", transport),
        format("--ip=%s", text_equals(transport, "ipc") ? in_scratch("socket") : "127.0.0.1")));
    WAIT_FOR(strstr(read_file(kernel->log), "--existing"), PATIENCE, "%s", read_file(kernel->log));
    return kernel;
}

#define ATTACH SETTINGS("kernel", format("connection-file=%s", in_scratch("kernel.json")))

TEST_ON(STOCK, an_attached_kernel_is_shared_and_never_ended)
{
    const char *transports[] = {"tcp", "ipc"};
    for (size_t i = 0; i < COUNT(transports); i++) {
        start_own_kernel(transports[i]);
        cellkeep_executor *first = start(ATTACH), *second = start(ATTACH);
        assert_prints(first, format("import os; os.chdir('%s'); print('mine')", in_scratch("work")),
                      "mine");
        assert_ends(run_past_deadline(second, NULL, "x = 7\n" READY SLEEP, LONG_GRACE),
                    "timeout 124 kept");
        assert_prints(first, "x", "7");
        assert_int_equal(cellkeep_executor_restart(first, NULL), CELLKEEP_UNSUPPORTED);
        cellkeep_executor_stop(first);
        cellkeep_executor_stop(second);
        assert_prints(start(ATTACH), "x", "7");
    }
}

TEST_ON(KERNEL, an_encrypted_kernel_can_be_attached_to)
{
    cellkeep_executor *owner = start(SETTINGS("transport=tcp"));
    assert_runs(owner, "x = 7");
    const char *path = output_of(ARGV("sh", "-c", "printf %s $0/*/run/*.json", in_scratch("tmp")));
    assert_has(read_file(path), "curve_secretkey");
    assert_prints(start(SETTINGS("kernel", format("connection-file=%s", path))), "x", "7");
}

TEST_ON(STOCK, an_attached_kernel_that_will_not_stop_or_has_died_is_reported)
{
    struct child *kernel = start_own_kernel("ipc");
    cellkeep_executor *executor =
        start(SETTINGS("kernel", "grace=0.3", format("connection-file=%s/kernel.json", scratch())));
    assert_runs(executor, format("import os, time; os.chdir('%s')", in_scratch("work")));
    begin_until_ready(executor, NULL,
                      IGNORE_INTERRUPTS READY "while not os.path.exists('go'): time.sleep(0.01)\n"
                                              "print('late')");
    cellkeep_executor_cancel(executor);
    const cellkeep_result *result = await_result(executor);
    assert_ends(result, "cancelled 125 kept");
    assert_has(closing_line(result), "still running");
    write_file("work/go", "");
    assert_prints(executor, "print('next')", "next");

    assert_ends(run(executor, "os._exit(3)"), "died 1 lost");
    assert_int_equal(child_wait(kernel), 3);
    assert_error(failed_start(ATTACH), CELLKEEP_UNAVAILABLE, "kernel.json");
}
