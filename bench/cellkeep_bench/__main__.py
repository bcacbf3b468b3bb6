"""Runs the benchmarks and prints each row. A full run also rewrites the figures under docs/."""

import argparse
import os
import pickle
import resource
import sys
import time
from pathlib import Path

from .clients import Wrong
from .figures import Row
from .report import publish
from .stage import BUILD, Skipped, Stage
from .works import LOCAL, REMOTE, WORKS, Works

SAVED = BUILD / "bench" / "figures"


def level_the_field() -> None:
    """AutoGen hands its whole environment to Python, and cellkeep only a few variables."""
    for name in [name for name in os.environ if name.startswith("PYTHON")]:
        del os.environ[name]
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def show(row: Row) -> None:
    judged = f"  [{row.target}: {row.verdict}]" if row.target else ""
    print(f"  {row.work}; {row.ours.name}: {row.ours}{judged}")
    for other in row.beside:
        print(f"      {row.comparison(other)} than {other.name}: {other}")
    sys.stdout.flush()


def measure(name: str, quick: bool, sizes: dict[str, int]) -> list[Row]:
    found = []
    with Stage(quick, sizes) as stage:
        for row in WORKS[name](stage):
            show(row)
            found.append(row)
    if not quick:
        SAVED.mkdir(parents=True, exist_ok=True)
        (SAVED / name).write_bytes(pickle.dumps(found))
    return found


def saved_rows(works: Works) -> list[Row]:
    if missing := [name for name in works if not (SAVED / name).exists()]:
        sys.exit(f"The docs were not rewritten: there are no figures for {', '.join(missing)}.")
    return [row for name in works for row in pickle.loads((SAVED / name).read_bytes())]


def main() -> int:
    parser = argparse.ArgumentParser("bench/run", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--only", action="append", choices=WORKS, metavar="NAME", help=", ".join(WORKS))
    add("--remote", action="store_true", help="those of other engines and of Kubernetes instead")
    add("--quick", action="store_true", help="small sizes and few rounds, to try things out")
    add(
        "--write", action="store_true", help="with --only: rewrite the docs from the latest figures"
    )
    add("--episodes", type=int, metavar="N", help="a round's in episodes; all in episode-growth")
    add("--sessions", type=int, metavar="N", help="those alive at once in fork-crowd")
    arguments = parser.parse_args()
    sizes = {"episodes": arguments.episodes, "sessions": arguments.sessions}
    if arguments.quick and arguments.write:
        parser.error("the figures of a quick run are not fit for the docs")
    level_the_field()
    rows, failed, skipped = [], [], []
    works = REMOTE if arguments.remote else LOCAL
    for name in arguments.only or works:
        print(name, flush=True)
        begun = time.monotonic()
        try:
            rows += measure(name, arguments.quick, sizes)
        except Skipped as reason:
            print(f"  SKIPPED: {reason}")
            skipped.append(name)
        except Wrong as fault:
            print(f"  FAILED: {fault}")
            failed.append(name)
        print(f"  ({time.monotonic() - begun:.0f} s)")
    verdicts = [row.verdict for row in rows]
    print(
        f"{verdicts.count('met')} targets met, {verdicts.count('MISSED')} missed; "
        f"{len(failed)} benchmarks failed, {len(skipped)} skipped"
    )
    is_whole = not (failed or skipped or arguments.quick or arguments.remote)
    if is_whole and (arguments.write or not arguments.only):
        publish(saved_rows(works))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
