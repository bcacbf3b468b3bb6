"""What a run leaves in the cache of outputs, and what it loses with a temporary work directory."""

import json
import os
import time
from pathlib import Path

import pytest

DAY = 86400
QUICK = ("--executor", "command")
TEMPORARY = (*QUICK, "--temporary-work-dir")
FLOOD = ("-l", "sh", "-c", "seq 20000")
FLOOD_SIZE = 108_894


def cache_of(command):
    return Path(command.env["XDG_CACHE_HOME"], "cellkeep", "outputs")


def doctor(command, *flags):
    """The other checks fail at once: there is no interpreter, and no engine on this socket."""
    nothing = command.folder / "nothing"
    env = command.env | {"DOCKER_HOST": f"unix://{nothing}"}
    return command("doctor", "--python", nothing, *flags, env=env, code=1).stdout


def check_cache(command, *flags):
    return json.loads(doctor(command, "--json", *flags))["output_cache"]


def age(days, *paths):
    for path in paths:
        os.utime(path, (time.time() - days * DAY,) * 2, follow_symlinks=False)


def save_a_run(command, days, *flags):
    before = set(cache_of(command).glob("*"))
    command("run", *flags or QUICK, *FLOOD)
    [folder] = set(cache_of(command).glob("*")) - before
    age(days, folder, *folder.iterdir())
    return folder


def test_only_old_outputs_of_ended_runs_are_pruned_and_only_on_request(command):
    assert check_cache(command)["bytes"] == 0
    command("session", "start", "s", *QUICK)
    old, recent, touched = (save_a_run(command, days) for days in (40, 20, 40))
    live = save_a_run(command, 40, "--session", "s")
    age(1, *touched.iterdir())
    assert "425.4 KiB from 4 runs; --prune-outputs DAYS" in doctor(command)
    assert old.exists()

    report = check_cache(command, "--prune-outputs", "30")
    assert (report["removed_runs"], report["removed_bytes"]) == (1, FLOOD_SIZE)
    assert (report["ok"], report["runs"], report["bytes"]) == (True, 3, 3 * FLOOD_SIZE)
    assert set(cache_of(command).iterdir()) == {recent, touched, live}
    command("session", "stop", "s")
    assert check_cache(command, "--prune-outputs", "0")["removed_runs"] == 3


def test_pruning_follows_no_link_and_spares_what_is_not_ours(command):
    run, cache = save_a_run(command, 9), cache_of(command)
    outside = save_a_run(command, 9).rename(command.folder / "outside")
    [precious] = outside.iterdir()
    (cache / "20200101-000000-abcdef").symlink_to(outside)
    (run / "cellkeep-1-00000000.png").symlink_to(precious)
    (run / "cellkeep-2-00000000.d").symlink_to(outside)
    (run / "notes.txt").write_text("mine")
    age(9, run, *run.iterdir(), *cache.iterdir())
    assert check_cache(command, "--prune-outputs", "1")["removed_bytes"] == FLOOD_SIZE
    assert precious.exists() and (run / "notes.txt").exists()

    linked = save_a_run(command, 9)
    cache.symlink_to(cache.rename(command.folder / "moved"))
    assert check_cache(command)["bytes"] == FLOOD_SIZE
    assert "a link" in check_cache(command, "--prune-outputs", "1")["detail"]
    assert list(linked.iterdir())


@pytest.mark.parametrize("days", ["", "-1", "30d", "nan"])
def test_an_age_is_a_number_of_days(command, days):
    assert "takes days" in command.refuses("doctor", "--prune-outputs", days)


def test_a_run_names_the_files_that_it_discards(command):
    write = "mkdir plots .cache; touch a.csv gone \"$(printf 'b\\033[2J')\"; rm gone"
    assert command("run", *TEMPORARY, "-l", "sh", "-c", write).stderr == (
        "cellkeep: discarding the temporary work directory, with a.csv, b\ufffd[2J, plots/; "
        "--work-dir DIR keeps files\n"
    )
    assert "and 3 more" in command("run", *TEMPORARY, "-l", "sh", "-c", "touch $(seq 11)").stderr
    assert command("run", *TEMPORARY, "-l", "sh", "-c", "true").stderr == ""
    assert command("run", *TEMPORARY, "--work-dir=.", "-l", "sh", "-c", write).stderr == ""


def test_the_repl_warns_at_the_first_file_and_at_the_end(command):
    lines = "open('a', 'w').close()\nopen('b', 'w').close()\n"
    first, last = command("repl", *TEMPORARY, input=lines).stderr.splitlines()
    assert "temporary" in first and "--work-dir" in first
    assert "with a, b;" in last


def test_a_session_warns_its_writers_and_whoever_stops_the_last_fork(command):
    command("session", "start", "s", "--temporary-work-dir")
    assert command("run", "--session", "s", "-c", "1").stderr == ""
    shell = ("run", "--session", "s", "-l", "sh")
    assert command(*shell, "-c", "touch b", "-c", "rm b").stderr == ""
    warning = command(*shell, "-c", "touch a").stderr
    assert "--work-dir" in warning and "'cellkeep session get s PATH'" in warning
    command("session", "fork", "s", "t")
    assert command("session", "stop", "s").stderr == ""
    warning = command("session", "stop", "t").stderr
    assert "with a; --work-dir" in warning and "session get" in warning
