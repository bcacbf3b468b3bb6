"""Clean exports: which steps they have, what they say of them, and their replay."""

import asyncio
import hashlib
import os
import secrets
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import cellkeep
import jupytext
import nbformat
import pytest

CRASH = "import os; os.kill(os.getpid(), 9)"
ROWS = "n\n1\n2\n3\n"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/data.csv").write_text(ROWS)
    return tmp_path / "work"


@pytest.fixture
def start(work):
    executors = []

    def start(**options):
        usual = {} if options.keys() & {"docker", "kernel"} else {"python": sys.executable}
        executors.append(cellkeep.Executor(**{"work_dir": work} | usual | options))
        executors[-1].start()
        return executors[-1]

    yield start
    for executor in executors:
        executor.stop()


def run(executor, *blocks):
    for block in blocks:
        result = executor.run(block)
        assert result.ok, result.output
    return result


def sources(path):
    """Without the closing cell."""
    notebook = nbformat.read(path, nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    return [cell.source for cell in notebook.cells[:-1]]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_only_the_path_to_the_present_is_kept(start):
    executor = start(preload="log = []")
    executor.run("log.append('lost')", comment="Before the restart")
    executor.restart()
    good = executor.run("log.append('good')", comment="# Title")
    executor.set("kept", 1)
    executor.run("log.append('bad')", comment="A wrong turn")
    executor.set("dropped", 2)
    executor.run("touch wrong-turn", "bash")
    executor.rollback(step=good.index)
    executor.run("log.append('undone'); 1 / 0", atomic=True)
    executor.run(CRASH)
    executor.run("print(lg)", comment="A typing error")
    executor.run("ls missing", "bash")
    last = executor.run("print(log, kept, 'dropped' in dir())")
    executor.run("", comment="The end.")
    report = executor.export("r.ipynb", verify=True)
    assert last.output == "['good'] 1 False\n"
    assert sources("r.ipynb") == [
        "log = []",
        "# Title",
        "log.append('good')",
        'kept = __import__("json").loads("1".encode())',
        "print(log, kept, 'dropped' in dir())",
        "The end.",
    ]
    assert (report.steps, report.verified, report.complete) == ([2, 9], True, True)


def test_each_branch_and_fork_has_a_path_of_its_own(start):
    executor = start()
    run(executor, "x = 1", "x += 10")
    executor.rollback(step=1)
    assert executor.export("r.ipynb", clean=True).steps == [1]
    run(executor, "x += 100")
    with executor.fork(step=2) as fork:
        run(fork, "print(x)")
        report = fork.export("r.ipynb", verify=True)
    assert (report.steps, report.verified) == ([1, 2, 4], True)
    executor.rollback(step=2)
    executor.export("all.ipynb")
    cells = nbformat.read("all.ipynb", 4).cells
    assert [cell.cell_type for cell in cells] == ["code", "code", "markdown"]


FAILURES = {
    "a missing name": ("print(nothing)", None),
    "bad syntax": ("x = (", None),
    "a missing package": ("import no_such_package", None),
    "a failed assignment": ("x = items[9]", None),
    "a change in place": ("items.reverse() or 1 / 0", "whole"),
    "a change inside a function": ("change()", "whole"),
    "a written file": ("open('made', 'w').close() or 1 / 0", "whole"),
    "a change, and then a failure": ("items[0] = 7\nitems\nitems[9]\nitems.clear()", "part"),
}


@pytest.mark.parametrize("options", [{}, {"kernel": "python3"}], ids=["bundled", "stock"])
def test_a_failed_step_goes_only_if_it_changed_nothing(start, options, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    executor = start(**options)
    run(executor, "items = [1, 2]\ndef change():\n    items[1] += 1\n    raise KeyError")
    steps = {name: executor.run(code).index for name, (code, _) in FAILURES.items()}
    run(executor, "print(items)")
    report = executor.export("r.ipynb", verify=True)
    kept = [name for name, step in steps.items() if step in report.steps]
    assert kept == [name for name, (_, fate) in FAILURES.items() if fate]
    assert sources("r.ipynb")[-2].startswith("items[0] = 7\nitems\npass  # The rest")
    assert report.differences == []


def test_packages_and_inputs(start, work):
    import pandas
    import polars

    (work / "native.csv").write_text(ROWS + "4\n")
    (work / "big.bin").write_bytes(big := bytes(9 << 20))
    (work / "helper.py").write_text("x = 1")
    (work / "edited.txt").write_text("old")
    (work / ".env").write_text("PIN=1234")
    executor = start()
    first = run(
        executor,
        "import pandas as pd, helper; pd.read_csv('data' + '.' + 'csv').to_csv('between.csv')",
        "import polars; polars.read_csv('native.csv'); pd.read_csv('between.csv')",
        "[len(open(name, 'rb').read()) for name in ('big.bin', 'edited.txt', '.env')]",
    )
    run(executor, "import nbformat")
    executor.rollback(step=first.index)
    (work / "edited.txt").write_text("new")
    report = executor.export("r.ipynb", clean=True)
    assert report.packages["pandas"] == pandas.__version__
    assert report.packages["polars"] == polars.__version__
    assert "nbformat" not in report.packages
    assert {str(each.path): (each.sha256, each.changed) for each in report.inputs} == {
        ".env": (None, False),
        "big.bin": (hashlib.sha256(big).hexdigest(), False),
        "data.csv": (sha256(ROWS), False),
        "edited.txt": (sha256("old"), True),
        "helper.py": (sha256("x = 1"), False),
        "native.csv": (sha256(ROWS + "4\n"), False),
    }
    closing = nbformat.read("r.ipynb", 4).cells[-1].source
    assert f"pandas=={pandas.__version__}\n" in closing
    assert f"| `data.csv` | {len(ROWS)} | `{sha256(ROWS)}` |" in closing
    assert report.verified is None and "`edited.txt`" in report.note


def test_a_checksum_leaves_a_database_locked(start):
    executor = start()
    run(
        executor,
        "import sqlite3, subprocess, sys\n"
        "subprocess.run([sys.executable, '-c', 'import sqlite3; "
        'sqlite3.connect("a" + ".db").execute("create table t(x)")\'])\n'
        "db = sqlite3.connect('a.db'); db.execute('insert into t values (1)'); db.commit()\n"
        "db.execute('begin exclusive')",
        "name = 'a.db'",
    )
    other = "import sqlite3; sqlite3.connect('a.db', 0).execute('begin exclusive')"
    done = subprocess.run([sys.executable, "-c", other], cwd="work", capture_output=True)
    assert b"database is locked" in done.stderr


def test_a_replay_names_the_cells_that_differ(start, work):
    executor = start()
    run(
        executor,
        "import os, sys, uuid; print(object(), os.getcwd()); print(uuid.uuid4(), file=sys.stderr)",
        "print('same\\nid', uuid.uuid4())",
        "display({'image/png': uuid.uuid4().hex}, raw=True)",
        "text = open('data.csv').read()",
        "6 * 7",
        "assert os.path.exists('../work') or os._exit(1)",
        "'after'",
    )
    (work / "data.csv").unlink()
    report = executor.export("r.html", verify=True)
    assert report.verified is False
    assert [(each.step, each.difference[:29]) for each in report.differences] == [
        (2, "gave other output"),
        (3, "gave another figure"),
        (4, "failed with FileNotFoundError"),
        (6, "crashed"),
        (7, "was not reached"),
    ]
    first = report.differences[0]
    assert first.recorded.startswith("id ") and first.recorded != first.replayed
    assert "Cell 2 (step 2) gave other output" in report.note
    assert Path("r.html").read_text().count('<section class="differs">') == 5
    assert run(executor, "len(text)").output == f"{len(ROWS)}\n"


@pytest.mark.parametrize("place", ["host", "sandbox", "docker"])
def test_a_replay_leaves_the_files_alone(start, work, place, request):
    options = {} if place == "host" else {place: True, "hide": ["private.txt"]}
    if place == "docker":
        options["image"] = request.getfixturevalue("docker_image")
    (work / "private.txt").write_text("private")
    (work / "empty").mkdir()
    (work / "link").symlink_to("data.csv")
    executor = start(**options)
    here = run(executor, "import os; print(os.getcwd())").output.strip()
    run(
        executor,
        f"os.mkdir('out'); print('once', file=open('{here}/out/log', 'a'), flush=True)",
        "open('empty/made', 'x').close(); print(open('out/log').read(), open('link').read())",
        "import socket; print(socket.if_nameindex())",
        "try: print(open('private.txt').read())\nexcept OSError: print('unreadable')",
    )
    assert executor.run("wc -l data.csv; echo shell >> out/log", "bash").ok
    report = executor.export("r.ipynb", verify=True)
    assert report.differences == []
    assert (work / "out/log").read_text() == "once\nshell\n"


def test_a_replay_makes_again_what_a_step_made_before_a_resume_or_a_fork(start, work):
    (work / "earlier").mkdir()
    first = start()
    run(
        first,
        "import os; os.mkdir('out')",
        "open('out/a', 'x').close(), open('earlier/b', 'x').close()",
    )
    first.save("saved")
    with first.fork() as fork:
        assert fork.export("fork.ipynb", verify=True).differences == []
    first.stop()
    report = start(resume="saved").export("resumed.ipynb", verify=True)
    assert (report.steps, report.differences) == ([1, 2], [])


def test_a_replay_lacks_only_the_folders_that_steps_made(start, work):
    (work / "put_back").mkdir()
    executor = start(undo_files=True)
    run(executor, "import os", "os.rmdir('put_back')")
    executor.rollback(step=1)
    (work / "by_hand").mkdir()
    run(executor, "os.makedirs('made/empty'); open('put_back/a', 'x').close()")
    assert executor.run("mkdir by_shell by_hand/inner; false", "bash").exit_code == 1
    run(executor, "sorted(os.listdir())")
    report = executor.export("r.ipynb", verify=True)
    assert (report.steps, report.differences) == ([1, 3, 4, 5], [])


@pytest.mark.parametrize("options", [{}, {"sandbox": True}], ids=["host", "sandbox"])
def test_an_isolated_fork_is_verified_in_isolation(start, work, tmp_path, options):
    (work / "earlier").mkdir()
    (work / "large").write_bytes(bytes(2 << 20))
    source = start(**options)
    run(source, "import os, socket; os.mkdir('out'); open('earlier/a', 'x').close()")
    with source.fork(isolated=True) as fork:
        run(fork, f"len(open('{work}/large').read()), socket.if_nameindex()")
        run(fork, f"os.system('touch out/b {tmp_path}/outside 2>/dev/null'); os.listdir('out')")
        assert fork.export("r.ipynb", verify=True).differences == []
    assert not (tmp_path / "outside").exists()
    assert not (work / "out/b").exists()


def test_a_report_has_the_seed_of_a_fork(start, work):
    (work / "torch").mkdir()
    draw = "random.random(), __import__('numpy').random.rand()"
    source = start()
    run(source, "import random")
    with source.fork(seed=3) as fork:
        run(fork, draw)
        assert fork.export("fork.ipynb", verify=True).differences == []
        fork.restart()
        run(fork, "1")
        fork.export("restarted.py", clean=True)
        assert "seed" not in Path("restarted.py").read_text()
    with cellkeep.Pool(template=source, size=1) as pool, pool.take(seed=4) as taken:
        run(taken, draw)
        assert taken.export("taken.ipynb", verify=True).differences == []


def test_a_replay_cannot_write_to_the_original_by_another_name(start, work, tmp_path):
    (alias := tmp_path / "alias").symlink_to(work)
    (work / ".cache").mkdir()
    executor = start()
    run(
        executor,
        f"print(open('{alias}/data.csv').read()); open('{alias}/.cache/lock', 'w').close()",
        f"open('{alias}/log', 'a', 1).write('once\\n')",
    )
    assert executor.run(f"echo shell >> {alias}/log", "bash").ok
    in_python, in_shell = executor.export("r.ipynb", verify=True).differences
    assert (in_python.step, in_shell.step) == (2, 3)
    assert "Read-only file system" in in_python.difference
    assert (work / "log").read_text() == "once\nshell\n"
    run(executor, "open('log', 'w').close()")


def test_a_replay_of_a_fork_with_its_own_files_cannot_write_to_its_sources(start, work):
    (work / "alias").symlink_to(work)
    with start(undo_files=True).fork() as fork:
        run(fork, "open('alias/log', 'a', 1).write('once\\n')")
        assert not (work / "log").exists()
        fork.export("r.ipynb", verify=True)
    assert not (work / "log").exists()


def test_a_replay_has_a_folder_that_an_undo_put_back(start, work):
    (work / "out").mkdir()
    executor = start(undo_files=True, atomic=True)
    assert not executor.run("import os; os.rmdir('out'); 1 / 0").ok
    run(executor, "open('out/a', 'x').close()")
    assert executor.export("r.ipynb", verify=True).differences == []


@pytest.mark.parametrize("place", ["sandbox", "docker"])
def test_a_replay_can_only_read_other_folders(start, work, tmp_path, place, request):
    (other := tmp_path / "other").mkdir()
    (work / ".env").write_text("shown")
    options = {"allow_write": [other]}
    if place == "docker":
        options = {"image": request.getfixturevalue("docker_image"), "volume": [f"{other}:{other}"]}
    executor = start(**{place: True}, allow_read=[".env"], **options)
    run(executor, "open('.env').read()", f"open('{other}/log', 'a', 1).write('once\\n')")
    (difference,) = executor.export("r.ipynb", verify=True).differences
    assert difference.step == 2 and "Read-only file system" in difference.difference
    assert (other / "log").read_text() == "once\n"


def test_an_isolated_fork_is_replayed_on_its_own_files(start, work):
    with start(sandbox=True).fork(isolated=True) as fork:
        (work / "data.csv").write_text("changed in the source")
        run(fork, "print(open('data.csv').read())")
        report = fork.export("r.ipynb", verify=True)
    assert report.verified and report.inputs == [(Path("data.csv"), len(ROWS), sha256(ROWS), False)]


def test_a_replay_calls_no_tool(start):
    sent = []
    executor = start(tools={"send": lambda text: sent.append(text)})
    run(executor, "send('hello')")
    (difference,) = executor.export("r.ipynb", verify=True).differences
    assert "a replay calls no tools" in difference.difference
    assert sent == ["hello"]


async def test_a_replay_can_be_cancelled(work, tmp_path, appears):
    async with cellkeep.AsyncExecutor(python=sys.executable, work_dir=work) as executor:
        flag = tmp_path / "replaying"
        wait = f"if not os.path.exists('../work'): open('{flag}', 'w').close(); time.sleep(600)"
        await executor.run(f"import os, time; x = 1\n{wait}")
        task = asyncio.ensure_future(executor.export("r.py", verify=True))
        await appears(flag)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not os.path.exists("r.py")
        assert (await executor.run("x")).output == "1\n"
        assert (await executor.export("r.py", clean=True)).steps == [1, 2]


def test_no_format_has_a_secret(start, work):
    secret = f"k<&{secrets.token_hex(8)}"
    (work / f"{secret}.txt").write_text("named after it")
    executor = start(secret={"TOKEN": secret})
    executor.run(f"key = '{secret}'; open(key + '.txt').read()", comment=f"It is {secret}.")
    run(
        executor,
        "import html; display({'text/html': f'<b>{html.escape(key)}</b>'}, raw=True)",
        "import uuid; print(key, uuid.uuid4())",
    )
    for name in ("r.ipynb", "r.py", "r.html"):
        report = executor.export(name, verify=name == "r.html", clean=True)
        assert secret[3:] not in Path(name).read_text() + repr(report)
    assert [each.step for each in report.differences] == [3]


def test_a_script_runs_as_the_session_did(start, work):
    executor = start()
    prose = 'Totals\r%% language="bash"\ntouch prose-ran\n"""'
    executor.run("%matplotlib inline\nlog = []\n# %% [markdown]\nlog += [0]", comment=prose)
    executor.run('text = """a\n  b"""\nlog.append(text) or 1 / 0\nlog.clear()')
    shown = run(executor, "print(log)").output
    executor.export(work / "r.py", clean=True)
    done = subprocess.run([sys.executable, "r.py"], cwd=work, capture_output=True, text=True)
    assert done.stdout == "ZeroDivisionError: division by zero\n" + shown

    executor.run("echo from the shell", "bash")
    run(executor, "lines = !echo magic\nprint(lines)")
    executor.export(work / "r.py", clean=True)
    done = subprocess.run([sys.executable, "r.py"], cwd=work, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and "cellkeep run" in done.stderr
    results = start().run_all(cellkeep.split_script((work / "r.py").read_text()))
    assert "".join(each.output for each in results).endswith(f"{shown}from the shell\n['magic']\n")
    assert not (work / "prose-ran").exists()
    assert jupytext.read(work / "r.py").cells[-2].source == "lines = !echo magic\nprint(lines)"


def test_a_script_has_only_what_python_can_compile(start, work):
    def run_script():
        executor.export(work / "r.py")
        return subprocess.run([sys.executable, "r.py"], cwd=work, capture_output=True, text=True)

    executor = start()
    for block in ("n = 1", "n = 2\nn = = 3", "n = 4\nif n:\nn = 5", "n = (", "n += 1; eval('1 +')"):
        executor.run(block)
    run(executor, "async def f(\n):\n    await g()\nprint(n)  # await")
    step = executor.history().present
    done = run_script()
    assert done.returncode == 0 and done.stdout.endswith(")\n2\n"), done

    for block in ("import asyncio\nn = await asyncio.sleep(0, 7)", "n = 7\nreturn"):
        executor.rollback(step=step)
        executor.run(block)
        run(executor, "print(n)")
        assert "cellkeep run" in run_script().stderr
        replay = start()
        results = [replay.run(each) for each in cellkeep.split_script((work / "r.py").read_text())]
        assert results[-1].output == "7\n"


def test_a_secret_that_html_has_escaped_stays_out(start, work):
    executor = start(secret={"PHRASE": 'it\'s <a> "long" watchword'})
    run(
        executor,
        "import html, os, markupsafe; from IPython.display import HTML\n"
        "for escape in html.escape, markupsafe.escape:\n"
        "    display(HTML(f'<b>{escape(os.environ[\"PHRASE\"])}</b>'))",
    )
    for name in ("r.html", "r.ipynb"):
        executor.export(work / name, clean=True)
        text = (work / name).read_text()
        assert text.count("<b>$PHRASE (escaped)</b>") == 2 and "watchword" not in text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.open = [], "", []
        self.feed(Path(path).read_text().partition("<body>")[2].partition("</body>")[0])

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag not in ("img", "br", "hr"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data


def test_a_page_has_tables_and_charts_and_nothing_that_runs(start):
    markup = (
        "</figure></section><script>alert(1)</script><img src=x onerror=alert(2)>"
        "<a href='javascript:alert(3)' onclick=alert(4)>link</a><iframe src=//example.invalid>"
        "</iframe><style>*{display:none}</style><div style='position:fixed'><b>left open"
    )
    prose = "# Sales\n\n| a | b |\n|---|---|\n| 1 | **2** |\n\n[ok](https://example.invalid/) "
    executor = start()
    executor.run(
        "import pandas as pd; frame = pd.read_csv('data.csv'); frame.plot(); frame",
        comment=prose + "[no](javascript:alert(5)) ![pixel](http://example.invalid/a) " + markup,
    )
    run(
        executor,
        f"markup = {markup!r}; print(markup, '\\x1b[31mred\\x1b[0m\\n1%\\r100%')",
        "for kind in 'text/html', 'text/markdown', 'image/png', 'image/svg+xml', 'text/plain':\n"
        "    display({kind: '\"' + markup}, raw=True)",
        "display({'text/html': '<div></div><script>draw()</script>'}, raw=True)",
    )
    executor.export("r.html", clean=True)
    page = Page("r.html")
    names = [tag for tag, _ in page.tags]
    assert page.open == [] and not {"script", "style", "iframe", "link"} & set(names)
    assert names.count("table") == 3 and {"h1", "strong"} <= set(names)
    attributes = [pair for _, each in page.tags for pair in each.items()]
    assert dict(attributes).keys() <= {"class", "open", "src", "alt", "href", "rel", "align"}
    assert [value for name, value in attributes if name == "href"] == ["https://example.invalid/"]
    pictures = [value for name, value in attributes if name == "src"]
    assert pictures[0].startswith("data:image/png;base64,iVBOR")
    assert len(pictures) == 3 and all(each.startswith("data:image/") for each in pictures)
    assert f"{markup} red\n100%\n" in page.text and "needs a script" in page.text


def test_the_record_outlasts_a_stop_and_a_save(start):
    executor = start(preload="base = 1")
    executor.run("x = base + 1", comment="First")
    run(executor, "print('long' * 100_000)", "x = 0")
    executor.rollback(step=2)
    executor.save("s.cellkeep", portable=True)
    executor.stop()
    assert executor.export("r.ipynb", clean=True).steps == [1, 2]
    with pytest.raises(cellkeep.NotStartedError):
        executor.export("r.ipynb", verify=True)
    resumed = start(resume="s.cellkeep", preload="base = 1")
    run(resumed, "print(x)")
    report = resumed.export("r.ipynb", verify=True)
    assert (report.steps, report.verified, report.complete) == ([1, 2, 4], True, True)
    assert sources("r.ipynb")[:3] == ["base = 1", "First", "x = base + 1"]


def test_bad_arguments_write_nothing(start):
    executor = start()
    with pytest.raises(cellkeep.InvalidError, match=r"\.ipynb, \.py or \.html"):
        executor.export("r.pdf", verify=True)
    with pytest.raises(cellkeep.InvalidError, match="limit is 64 KiB"):
        executor.run("1", comment="x" * 70_000)
    assert not os.path.exists("r.pdf")
