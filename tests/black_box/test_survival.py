"""A session that uses a real library goes on, after a restore or a resume, as if without one."""

import re
import subprocess

import pytest

from .command import IS_QUICK, read_cases, run_json

CASES = read_cases("survival.toml")
OUTSIDE_VARIABLES = read_cases("resume.toml")
MISSING = ("ModuleNotFoundError", "ImportError")
CRASH = "import ctypes; ctypes.string_at(0)"
TYPO = "no_such_name"
FLAGS = ["--temporary-work-dir", "--env", "ORT_DISABLE_TELEMETRY=1", "--timeout", "240"]


def ending(result):
    lines = [line for line in result["output"].splitlines() if not line.startswith("[cellkeep:")]
    return result["status"], lines[-1:]


@pytest.mark.parametrize("place", ["host"] if IS_QUICK else ["host", "newest", "docker"])
@pytest.mark.parametrize("name", CASES)
def test_after_a_crash_and_after_an_exception(cellkeep, place_flags, name, place):
    def run(flag, *blocks):
        code = [word for block in blocks for word in ("-c", block)]
        words = ["run", "--keep-going", "--temporary-output-dir", flag, *FLAGS, *code]
        return run_json(cellkeep, *words, *place_flags(place))[1]

    setup, use = CASES[name]["setup"], CASES[name]["use"]
    control = run("--checkpoints=off", setup, use, use, use)
    error = control[0]["error"]
    if place != "host" and error and error["name"] in MISSING:
        pytest.skip(error["value"])
    assert [each["status"] for each in control] == ["ok"] * 4, control[-1]["output"]

    trial = run("--atomic", setup, use, CRASH, use, TYPO, use)
    assert [each["state"] for each in trial[2::2]] == ["restored"] * 2, trial
    assert list(map(ending, trial[1::2])) == list(map(ending, control[1:]))


@pytest.fixture
def command(cellkeep, tmp_path, monkeypatch):
    monkeypatch.setenv("CELLKEEP_SESSION_DIR", str(tmp_path / "sessions"))
    yield lambda *words: run_json(cellkeep, *words)[1][0]
    for session in ("saved", "resumed"):
        subprocess.run([cellkeep, "session", "stop", session], capture_output=True)


def resumed_cases():
    """A quick run shares the cases out among the places."""
    places = ["host", "sandbox"]
    for number, (name, case) in enumerate({**OUTSIDE_VARIABLES, **CASES}.items()):
        for place in [places[number % 2]] if IS_QUICK else [*places, "newest", "docker"]:
            yield pytest.param(case, place, id=f"{name}-{place}")


@pytest.mark.parametrize(("case", "place"), list(resumed_cases()))
def test_after_two_exact_resumes(command, place_flags, tmp_path, case, place):
    flags = ["--temporary-output-dir", *FLAGS, *place_flags(place)]

    def run(code):
        return command("run", "--session", "saved", "-c", code)

    command("session", "start", "saved", *flags)
    error = run(case["setup"])["error"]
    if place in ("newest", "docker") and error and error["name"] in MISSING:
        pytest.skip(error["value"])
    assert not error and run(case["use"])["status"] == "ok"
    for file in (tmp_path / "first", tmp_path / "second"):
        saved = command("session", "save", "saved", file)
        assert saved["exact"], saved["note"]
        wanted = ending(run(case["use"]))
        command("session", "stop", "saved")
        resumed = command("session", "start", "saved", "--resume", file, *flags)["resumed"]
        assert resumed["exact"], resumed["note"]
        assert ending(run(case["use"])) == wanted and wanted[0] == "ok", resumed["note"]


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_portable_resume_is_right_or_names_its_losses(command, place_flags, tmp_path, name):
    """What is named must be a variable that `use` needs, or else a thread or an open file."""
    setup, use = CASES[name]["setup"], CASES[name]["use"]
    flags, file = ["--portable", *FLAGS, *place_flags("host")], tmp_path / "file"

    def endings(session, *blocks):
        return [ending(command("run", "--session", session, "-c", code)) for code in blocks]

    command("session", "start", "saved", *flags)
    before = endings("saved", setup, use)
    not_saved = command("session", "save", "saved", file)["not_saved"]
    wanted = endings("saved", use, use)
    assert {status for status, _ in before + wanted} == {"ok"}

    resumed = command("session", "start", "resumed", "--resume", file, *flags)["resumed"]
    assert resumed["not_restored"] == not_saved, resumed["note"]
    needed, named = set(re.findall(r"\w+", use)), [each["name"] for each in not_saved]
    is_told = any(name in needed or name.startswith("the ") for name in named)
    assert endings("resumed", use, use) == wanted or is_told
