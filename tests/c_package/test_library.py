"""The installed libraries and header, and the code in docs/reference/c-api.md."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
DRIVER = r"""
int main(void)
{
    cellkeep_executor *executor = cellkeep_executor_new(NULL, NULL);
    cellkeep_executor_start(executor, NULL);
    bool ok = run_reply(executor, "```py\nx = 7; x\n```\n```json\n{}\n```", NULL);
    cellkeep_block *block = cellkeep_block_new(NULL, "x + 1", 5, NULL);
    fputs(cellkeep_result_output(execute(executor, block), NULL), stdout);
    print_variables(executor);
    offer_pid(executor, NULL);
    fputs(cellkeep_result_output(cellkeep_executor_run(executor, "caller_pid() > 1", NULL), NULL),
          stdout);
    ok = ok && save_with_limit(executor, "saved", NULL);
    cellkeep_pool *pool = make_pool(NULL);
    fputs(cellkeep_result_output(run_alone(pool, "json.dumps([9])", NULL), NULL), stdout);
    cellkeep_pool_free(pool);
    cellkeep_executor_free(executor);
    return !ok;
}
"""


def documented(language):
    page = (ROOT / "docs/reference/c-api.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def symbols(installed, library, *options):
    listing = installed.run("nm", "--defined-only", "-j", *options, installed.libdir / library)
    return set(listing.split())


def functions(installed):
    declarations = installed.run("cc", "-E", "-P", installed.header)
    return set(re.findall(r"\b(cellkeep_\w+)\(", declarations))


def test_shared_library_exports_the_header_under_a_version(installed):
    exported = symbols(installed, "libcellkeep.so", "--dynamic")
    versions = {name for name in exported if name.startswith("CELLKEEP_")}
    named = dict(symbol.split("@@") for symbol in exported - versions)
    assert set(named) == set(functions(installed))
    assert set(named.values()) == versions


def test_static_library_exports_the_header(installed):
    assert symbols(installed, "libcellkeep.a", "--extern-only") == functions(installed)


@pytest.mark.parametrize(
    ("compiler", "standard", "name"),
    [("cc", "c11", "a.c"), ("c++", "c++11", "a.cpp"), ("c++", "c++20", "a.cpp")],
)
def test_first_program(installed, tmp_path, compiler, standard, name):
    (tmp_path / name).write_text(documented("c")[0])
    installed.run(compiler, f"-std={standard}", *STRICT, name, *installed.flags(), cwd=tmp_path)
    assert installed.run("./a.out", cwd=tmp_path, LD_LIBRARY_PATH=installed.libdir) == "42\n\n"


def test_program_may_use_the_static_library_s_private_names(installed, tmp_path):
    private = symbols(installed, "libcellkeep.a") - functions(installed)
    assert {"fail", "buffer_append", "json_read"} <= private
    (tmp_path / "program.c").write_text(documented("c")[0] + "int fail, buffer_append, json_read;")
    (command,) = [each for each in documented("sh") if "libcellkeep.a" in each]
    installed.run("sh", "-c", command, cwd=tmp_path)
    assert installed.run("./a.out", cwd=tmp_path) == "42\n\n"


def test_other_code_in_the_manual(installed, tmp_path):
    names = ("cellkeep", "poll", "stdio", "string", "unistd")
    headers = "".join(f"#include <{name}.h>\n" for name in names)
    (tmp_path / "a.c").write_text(headers + "".join(documented("c")[1:]) + DRIVER)
    installed.run("cc", "-std=c11", *STRICT, "a.c", *installed.flags(), cwd=tmp_path)
    output = installed.run("./a.out", cwd=tmp_path, LD_LIBRARY_PATH=installed.libdir)
    assert re.fullmatch(r"7\n8\n\{.*\"name\":\"x\".*\}\nTrue\n'\[9\]'\n", output)


def test_meson_subproject(installed, tmp_path):
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects/cellkeep").symlink_to(ROOT)
    (tmp_path / "program.c").write_text(documented("c")[0])
    (tmp_path / "meson.build").write_text(*documented("meson"))
    options = ["--buildtype=plain", "--force-fallback-for=cellkeep"]
    installed.run("meson", "setup", *options, "build", cwd=tmp_path)
    for kind in "shared", "static":
        choice = f"-Dcellkeep:default_library={kind}"
        installed.run("meson", "configure", choice, "build", cwd=tmp_path)
        installed.run("ninja", "-C", "build", "program", cwd=tmp_path)
        assert installed.run("build/program", cwd=tmp_path) == "42\n\n"
        needs = installed.run("readelf", "--dynamic", "build/program", cwd=tmp_path)
        assert ("libcellkeep.so.0" in needs) == (kind == "shared")
