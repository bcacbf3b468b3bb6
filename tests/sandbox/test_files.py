"""Which files code in a sandbox can read and change."""

import json
import os

import pytest


def test_code_writes_to_the_work_directory_and_private_folders_alone(any_caller):
    caller = any_caller
    caller.write(".ssh/key")
    name = caller.root.name
    private = [f"~/{name}", f"/tmp/{name}.txt", f"/var/tmp/{name}", f"/dev/shm/{name}"]
    assert caller.attempt(f"*map(writing, {['made', *private]})") == "ok ok ok ok ok"
    assert (caller.work / "made").stat().st_uid == caller.uid
    assert not (caller.home / name).exists()
    assert not any(map(os.path.exists, private[1:]))
    system = [f"{folder}/{name}" for folder in ("", "/usr", "/etc", "/run")]
    assert set(caller.attempt(f"*map(writing, {system})").split()) <= {"EROFS", "EACCES"}
    assert caller.attempt("reading('~/.ssh/key'), reading('/etc/passwd')") == "ENOENT ok"
    assert caller.printed("print(os.listdir(os.environ['HOME']))") == "['project']"


CHART_FILES = [
    ".fonts/a.ttf",
    ".local/share/fonts/b.ttf",
    ".config/fontconfig/fonts.conf",
    ".config/matplotlib/matplotlibrc",
    ".config/matplotlib/stylelib/c.mplstyle",
]


@pytest.mark.parametrize("kept", ["as usual", "behind a link", "by variables"])
def test_fonts_and_chart_settings_are_shown_and_nothing_beside_them(caller, kept):
    for path in [*CHART_FILES, ".config/matplotlib/other", ".local/share/other"]:
        caller.write(path)
    if kept == "behind a link":
        (caller.home / ".config").rename(caller.home / "dotfiles")
        (caller.home / ".config").symlink_to("dotfiles")
    if kept == "by variables":
        for name, path in [
            ("MPLCONFIGDIR", ".config/matplotlib"),
            ("XDG_CONFIG_HOME", ".config"),
            ("XDG_DATA_HOME", ".local/share"),
        ]:
            caller.env[name] = str((caller.home / path).rename(caller.home / name))
    shown = [f"~/{path}" for path in CHART_FILES]
    assert caller.attempt(f"*map(reading, {shown})").split() == ["ok"] * 5
    assert caller.attempt(f"*map(writing, {shown})").split() == ["EROFS"] * 5
    beside = "reading('~/.config/matplotlib/other'), reading('~/.local/share/other')"
    assert caller.attempt(f"{beside}, writing('~/.config/matplotlib/new')") == "ENOENT ENOENT ok"


def test_fonts_show_neither_the_home_nor_what_is_hidden(caller):
    caller.write(".ssh/key")
    caller.write(".local/share/fonts/b.ttf")
    (caller.home / ".fonts").symlink_to(".")
    tried = "reading('~/.ssh/key'), reading('~/.local/share/fonts/b.ttf')"
    assert caller.attempt(tried, "--hide=../.local") == "ENOENT ENOENT"


def test_without_a_work_directory_the_current_one_is_not_shown(caller):
    caller.write("project/secret")
    code = f"import os; print(os.listdir(), os.path.exists('{caller.work}'))"
    assert caller.cellkeep("run", "--sandbox", "-c", code).stdout == "[] False\n"


def test_root_gets_no_capability_secret_or_kernel_setting(caller):
    code = """
print(*[line.split()[1] for line in open('/proc/self/status') if line.startswith('CapEff')])
print(os.access('/etc/shadow', os.R_OK) and os.path.isfile('/etc/shadow'))
print(os.access('/proc/sys/vm/swappiness', os.W_OK), os.access('/sys/kernel', os.W_OK))
"""
    assert caller.printed(code).split() == ["0" * 16, "False", "False", "False"]


def test_allowed_paths(any_caller):
    caller = any_caller
    for path in ("data/a", "out/a", "out/kept/a", "project/inputs/a", "one", "other"):
        caller.write(path)
    (caller.home / "linked").symlink_to("data")
    flags = [f"--allow-read=../{path}" for path in ("linked", "out/kept", "one", "project/inputs")]
    tried = caller.attempt(
        "*map(reading, ['~/data/a', '~/linked/a', '~/one', '~/other']),"
        "*map(writing, ['~/data/a', '~/one', '~/out/kept/a', 'inputs/a', '~/out/new'])",
        *flags,
        "--allow-write=../out",
    )
    assert tried == "ok ok ok ENOENT EROFS EROFS EROFS EROFS ok"
    assert (caller.home / "out/new").exists()


def test_hidden_paths(any_caller):
    caller = any_caller
    for path in ("project/.env", "project/a/keys/one", "project/a/keys/public/two"):
        caller.write(path)
    flags = ["--hide=.env", "--hide=a/keys", "--allow-read=a/keys/public"]
    actions = (
        "*map(reading, ['.env', 'a/keys/one', 'a/keys/public/two']), writing('a/keys/new'),"
        "lambda: os.remove('.env'), lambda: os.rename('a', 'b')"
    )
    assert caller.attempt(actions, *flags) == "EACCES ENOENT ok EROFS EBUSY EBUSY"
    assert "--hide missing: No such file" in caller.refusal("--hide=missing")
    assert "is also given to the sandbox" in caller.refusal("--hide=.")


def test_the_whole_machine_can_be_allowed_for_reading(caller):
    file = caller.write("notes")
    flags = ["--allow-read=/", f"--allow-read={caller.home}"]
    assert caller.attempt(f"reading('{file}'), writing('{file}'), writing('~/a')", *flags) == (
        "ok EROFS ok"
    )
    assert caller.printed("print(sorted(os.listdir('/run')))", *flags) == "['cellkeep', 'sandbox']"


def test_odd_names_stay_names(caller):
    caller.work = caller.write("--bind a*[b]'\"$c\né/file").parent
    assert caller.attempt("writing('file')") == "ok"


def test_paths_that_cannot_be_granted_are_refused(caller):
    assert "--allow-read missing: No such file" in caller.refusal("--allow-read=missing")
    for flag in ("--work-dir=/tmp", "--allow-read=/run", f"--allow-write={caller.root}/tmp"):
        assert "name a folder inside it" in caller.refusal(flag)


def test_a_link_that_code_planted_widens_no_later_sandbox(caller):
    secret = caller.write(".ssh/key")
    caller.printed(f"os.symlink('{secret.parent}', 'data')")
    for flag in ("--allow-read=data", "--allow-write=data/key"):
        assert f"if you mean {secret.parent}" in caller.refusal(flag)
    caller.env["PYTHONPATH"] = str(caller.work / "data")
    assert caller.attempt(f"reading('data/key'), reading('{secret}')") == "ENOENT ENOENT"


def test_a_folder_on_the_way_to_a_protected_one_cannot_be_swapped(caller):
    caller.write("project/a/b/inputs/file")
    actions = "lambda: os.rename('a', 'c'), lambda: os.rename('a/b', 'a/c'), writing('a/b/new')"
    assert caller.attempt(actions, "--allow-read=a/b/inputs") == "EBUSY EBUSY ok"


def test_git_can_read_its_folder_and_nobody_can_change_it(any_caller):
    caller = any_caller
    caller.execute("git", "init", "--quiet")
    actions = (
        "writing('.git/config'), writing('.git/hooks/pre-commit'), lambda: os.rename('.git', 'old')"
    )
    assert caller.attempt(actions) == "EROFS EROFS EBUSY"
    assert caller.printed("open('new', 'w'); os.system('git status --short new')") == "?? new"
    assert caller.attempt("writing('.git/config')", "--allow-write=.git") == "ok"
    (caller.home / "other").mkdir()
    flags = ["--work-dir=../other", "--allow-write=."]
    assert caller.attempt("writing('../project/.git/config')", *flags) == "EROFS"


def test_a_git_file_protects_the_folder_that_it_names_and_shows_none(caller):
    caller.write("project/.bare/config")
    caller.write("project/.git", "gitdir: ./.bare\r\n")
    assert caller.attempt("writing('.git'), writing('.bare/config')") == "EROFS EROFS"
    secret = caller.write(".ssh/key")
    caller.write("project/.git", f"gitdir: {secret.parent}\n")
    assert caller.attempt(f"reading('{secret}')") == "ENOENT"
    (caller.work / ".git").unlink()
    (caller.work / ".git").symlink_to(".bare")
    actions = "reading('.git/config'), writing('.git/config'), lambda: os.remove('.git')"
    assert caller.attempt(actions) == "ok EROFS EBUSY"


def test_files_that_are_put_or_got_obey_the_same_rules(caller):
    config = caller.write("project/.git/config")
    caller.write("project/.cache/cellkeep/outputs/old")
    caller.env["XDG_CACHE_HOME"] = str(caller.work / ".cache")
    local = str(caller.write("project/local", "new"))
    caller.cellkeep("session", "start", "s", "--sandbox", "--executor=command", "--work-dir=.")
    caller.cellkeep("session", "put", "s", local, "plain")
    caller.cellkeep("session", "get", "s", "plain", "back")
    assert (caller.work / "back").read_text() == "new"
    put = caller.cellkeep("session", "put", "s", local, ".git/config", code=1)
    assert "Read-only" in put.stderr
    got = caller.cellkeep("session", "get", "s", ".cache/cellkeep/outputs/old", code=2)
    assert "old" in got.stderr
    block = "# filename: .git/config\nprint(1)"
    result = caller.cellkeep("run", "--session=s", "--json", "-c", block, code=1)
    assert "Read-only" in json.loads(result.stdout)["output"]
    assert config.read_text() == "precious"


@pytest.mark.parametrize("flag", ["--allow-write", "--allow-read"])
def test_cellkeeps_own_folders_are_hidden_even_in_a_home_that_is_shown(any_caller, flag):
    caller = any_caller
    caller.write(".cache/cellkeep/outputs/old")
    caller.write("notes")
    caller.cellkeep("session", "start", "other")
    own = ["home/.cache/cellkeep", "home/.local/state/cellkeep", "sessions", "tmp"]
    code = f"""
os.chdir('{caller.root}')
print([os.listdir(folder) for folder in {own}])
attempt(reading('home/notes'), *[writing(folder + '/planted') for folder in {own}])
attempt(lambda: os.rename('home/.cache', 'home/moved'))
"""
    listed, written, renamed = caller.printed(code, f"{flag}={caller.root}").splitlines()
    assert listed == "[[], [], [], []]"
    assert written == "ok EROFS EROFS EROFS EROFS"
    assert renamed in ("EBUSY", "EROFS", "EXDEV")


def test_a_state_directory_in_the_work_directory_is_hidden(caller):
    caller.write("project/state/saved")
    caller.cellkeep("session", "start", "s", "--sandbox", "--work-dir=.", "--state-dir=state")
    code = "import os; print(os.listdir('state'), os.access('state', os.W_OK))"
    assert caller.cellkeep("run", "--session=s", "-c", code).stdout == "[] False\n"
