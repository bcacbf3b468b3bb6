"""Credentials and repositories in the user's folders, in every kind of closed place."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from suites import wait_until

SECRET = "private words"
GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.test"]
MOUNTED = ["sandbox", "sandbox as a user", "docker", "docker as a user"]
EVERYWHERE = [*MOUNTED, "copied"]
SANDBOXES = MOUNTED[:2]


class Place:
    """One session on the caller's project."""

    def __init__(self, caller, flags):
        self.caller, self.flags, self.work = caller, flags, caller.work
        # There, nothing can be mounted once the container runs.
        self.is_fixed = "--docker" in flags and caller.uid != 0

    def start(self, *flags, **options):
        usual = ["session", "start", "s", "--executor=command", "--work-dir", self.work]
        return self.caller.cellkeep(*usual, *self.flags, *flags, **options)

    def sh(self, script):
        words = ["run", "--session=s", "--json", "-l", "sh", "-c", f"{script}\ntrue"]
        return json.loads(self.caller.cellkeep(*words).stdout)["output"]

    def write(self, path, text=SECRET):
        return self.caller.write(self.work / path, text)

    def replace(self, path):
        self.write(self.caller.home / "draft").rename(self.work / path)


@pytest.fixture
def place(request):
    kind = request.param
    caller = request.getfixturevalue("ordinary_caller" if "user" in kind else "caller")
    if kind.startswith("sandbox"):
        return Place(caller, ["--sandbox"])
    if kind == "copied":
        program = Path(request.getfixturevalue("cellkeep")).parent / "tests/cellkeep-unshared"
        caller.program = shutil.copy(program, caller.root)
        place = Place(caller, ["--docker", "--env=CELLKEEP_TEST_PLACE=unshared"])
        place.is_fixed = False
        return place
    image = request.getfixturevalue("docker_image")
    caller.env["DOCKER_HOST"] = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    caller.groups = [os.stat(caller.env["DOCKER_HOST"].removeprefix("unix://")).st_gid]
    return Place(caller, ["--docker", "--image", image])


def places(kinds):
    return pytest.mark.parametrize("place", kinds, indirect=True)


@places(EVERYWHERE)
def test_credentials_are_hidden_unless_they_are_allowed(place):
    hidden = [".env", ".env.local", "a/b/prod.env", ".ssh/key", "a/.aws/credentials", ".netrc"]
    hidden += [".streamlit/secrets.toml", "id_ed25519", "behind/link", "named/file"]
    shown = [".env.example", "environment", ".streamlit/config.toml", ".ssh/known_hosts", "a/.env"]
    for path in hidden:
        place.write(path)
    for path in [*shown, "venv/.env/pyvenv.cfg"]:
        place.write(path, "plain\n")
    (place.work / ".envrc").symlink_to("behind/link")
    # Relative paths are found in the work directory, wherever the command is run.
    flags = ["--allow-read=.ssh/known_hosts", "--allow-read=a/.env", "--hide=named"]
    place.start(*flags, cwd=place.caller.home)
    assert SECRET not in place.sh(f"cat .envrc {' '.join(hidden)}; grep -r private .")
    assert place.sh(f"cat {' '.join(shown)} venv/.env/pyvenv.cfg") == "plain\n" * 6
    place.sh(f"for f in {' '.join(hidden)} a/.env; do echo new > $f; rm -f $f; done")
    assert {(place.work / path).read_text() for path in hidden} == {SECRET}
    assert (place.work / "a/.env").read_text() == "plain\n"
    for path in (".env", "named/file"):
        place.caller.cellkeep("session", "get", "s", path, "../back", code=2)
    assert "named/file" not in place.caller.cellkeep("session", "files", "s").stdout


@places(EVERYWHERE)
def test_a_file_stays_hidden_when_it_is_replaced_or_comes_later(place):
    for path in (".env", "notes"):
        place.write(path, "old")
    place.start("--hide=notes")
    place.sh("echo 1 > /dev/null")
    place.replace(".env")
    place.replace("notes")
    place.write("later/.ssh/key")
    told = place.sh("cat .env notes later/.ssh/key")
    assert SECRET not in told
    assert ("moved to a new container" in told) == place.is_fixed


@places(SANDBOXES)
def test_it_is_hidden_again_while_a_block_runs_and_in_a_fork(place):
    caller = place.caller
    place.write(".env", "old")
    caller.cellkeep("session", "start", "s", "--sandbox", "--work-dir=.")
    caller.cellkeep("session", "fork", "s", "copy")
    caller.cellkeep("session", "stop", "s")
    wait = "while os.path.isfile('.env') or not os.path.exists('go'): time.sleep(0.01)"
    code = f"import os, time\nopen('running', 'w').close()\n{wait}\nprint('hidden')"
    with caller.launch("run", "--session=copy", "-c", code) as running:
        wait_until((place.work / "running").exists)
        place.replace(".env")
        place.write("go")
        assert running.communicate()[0] == "hidden\n"


@places(EVERYWHERE)
def test_code_uses_credentials_that_it_makes_but_not_what_the_user_puts_in_them(place):
    place.start()
    assert place.sh("mkdir app; echo KEY= > app/.env; sleep 0.1; cat app/.env") == "KEY=\n"
    assert "new container" not in place.sh("")
    assert (place.work / "app/.env").read_text() == "KEY=\n"
    place.write("app/.env")
    assert SECRET not in place.sh("cat app/.env")


@places(["sandbox", "docker", "copied"])
def test_a_home_is_refused_as_the_work_directory(place):
    (place.caller.root / "link").symlink_to("home")
    for folder in (place.caller.home, place.caller.root, place.caller.root / "link", "/"):
        place.work = folder
        assert "name a folder inside it with --work-dir" in place.start(code=2).stderr


@places(["docker"])
def test_a_container_refuses_rules_that_it_cannot_keep(place):
    outside = place.caller.write("data/key")
    assert "--volume gives" in place.start(f"--allow-read={outside}", code=2).stderr
    flags = [f"--volume={outside.parent}:/data", f"--hide={outside}"]
    assert "is given whole" in place.start(*flags, code=2).stderr


@places(SANDBOXES)
def test_the_project_of_an_editable_package_and_a_file_in_an_allowed_folder(place):
    caller = place.caller
    library, data = caller.home / "library", caller.home / "data"
    for path in (library / ".env", library / "conf/.ssh/key", data / "key"):
        place.write(path)
    place.write(library / "module.py", "plain\n")
    place.write(library / "dev.env", "plain\n")
    caller.execute("python3", "-m", "venv", "--without-pip", "../venv")
    (site,) = caller.home.glob("venv/lib/*/site-packages")
    place.write(site / "library.pth", str(library))
    flags = [f"--allow-read={library}/dev.env", f"--allow-read={data}", f"--hide={data}/key"]
    place.start(f"--python={caller.home}/venv", *flags)
    reading = f"cat {data}/key; cd {library}; cat .env conf/.ssh/key"
    assert SECRET not in place.sh(reading)
    assert place.sh(f"cd {library}; cat module.py dev.env") == "plain\n" * 2
    place.replace(library / ".env")
    place.replace(data / "key")
    assert SECRET not in place.sh(reading)


def active_hooks(folder):
    return list(folder.rglob("hooks/pre-commit"))


@places(EVERYWHERE)
def test_no_repository_of_the_users_can_be_changed(place):
    caller = place.caller
    for words in (["."], ["inner/most"], ["--separate-git-dir=store", "filed"], ["linked"]):
        caller.execute("git", "init", "--quiet", *words)
    (place.work / "linked/.git").rename(place.work / "target")
    (place.work / "linked/.git").symlink_to("../target")
    caller.execute("git", "config", "core.hooksPath", "own/hooks")
    (place.work / "own/hooks").mkdir(parents=True)
    before = (place.work / ".git/config").read_text()
    place.start()
    folders = ".git inner/most/.git store target linked/.git own"
    place.sh(f"for f in {folders}; do echo x > $f/hooks/pre-commit; echo x >> $f/config; done")
    place.sh("rm linked/.git; mkdir -p linked/.git/hooks; echo x > linked/.git/hooks/pre-commit")
    place.sh("echo 'gitdir: ../own' > filed/.git; mv .git old; mv own other")
    local = place.write("local")
    caller.cellkeep("session", "put", "s", local, ".git/hooks/pre-commit", code=1)
    for folder in folders.split():
        assert not (place.work / folder / "hooks/pre-commit").exists()
    assert (place.work / ".git/config").read_text() == before
    assert "store" in (place.work / "filed/.git").read_text()


@places(EVERYWHERE)
def test_a_repository_that_code_makes_is_its_own_but_runs_nothing(place):
    place.start()
    place.sh("mkdir -p .git/hooks; printf '[core]\\nbare = false\\n' > .git/config")
    assert place.sh("echo main > .git/HEAD") == ""
    assert (place.work / ".git/HEAD").exists() and (place.work / ".git/config").exists()
    told = place.sh("echo x > .git/hooks/pre-commit; echo 'fsmonitor = x' >> .git/config")
    assert ".git/hooks was renamed" in told and ".git/config was renamed" in told
    assert not active_hooks(place.work) and not (place.work / ".git/config").exists()


@places(["sandbox", "docker", "copied"])
def test_allow_write_lets_code_change_a_repository(place):
    place.caller.execute("git", "init", "--quiet")
    place.start("--allow-write=.git")
    assert place.sh("echo x > .git/hooks/pre-commit") == ""
    assert active_hooks(place.work)


@places(["sandbox", "docker"])
def test_a_worktree_sees_its_repository_and_nothing_else_of_the_main_one(place):
    caller, main = place.caller, place.work
    caller.execute("git", "init", "--quiet")
    caller.execute(*GIT, "commit", "--quiet", "--allow-empty", "-m", "first")
    caller.execute("git", "worktree", "add", "--quiet", "../branch")
    place.write("notes")
    place.work = caller.home / "branch"
    place.start()
    assert place.sh("cat $(cut -d' ' -f2 .git)/HEAD") == "ref: refs/heads/branch\n"
    assert SECRET not in place.sh(f"cat {main}/notes; echo x > {main}/.git/hooks/pre-commit")
    assert not active_hooks(main)
    caller.cellkeep("session", "stop", "s")
    # Code could have written this pointer.
    place.work = caller.home / "forged"
    place.write(".git", (caller.home / "branch/.git").read_text())
    place.start()
    assert "refs/heads" not in place.sh(f"cat {main}/.git/HEAD")


@places(["sandbox", "docker", "copied"])
def test_root_leaves_no_setuid_or_setgid_program(place):
    if place.caller.uid:
        pytest.skip("needs root")
    place.start()
    making = "import os; os.open('c', os.O_CREAT, 0o6755)"
    place.sh(f'touch a b d; chmod 4755 a; chmod 2755 b; chmod 755 d; python3 -c "{making}"')
    assert (place.work / "d").stat().st_mode & 0o777 == 0o755
    bits = stat.S_ISUID | stat.S_ISGID
    assert not [path for path in place.work.iterdir() if path.stat().st_mode & bits]


@places(["sandbox"])
def test_code_gets_no_mounts_of_its_own_which_would_miss_later_ones(place):
    place.start()
    assert "not permitted" in place.sh("unshare --user --mount true")
