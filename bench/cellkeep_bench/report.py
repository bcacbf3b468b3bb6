"""Writes the figures into the docs."""

import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import psutil

from .chart import draw
from .figures import Row, amount
from .stage import BUNDLED, COMMAND, ROOT
from .works.episodes import AT_ONCE

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/benchmarks.svg"
BEGIN, END = "<!-- bench/run writes from here -->\n", "<!-- to here -->\n"
# What users feel, with the default settings. The page has these alone.
LEADING = (
    "Start, one block, stop",
    "A trivial block",
    "A trivial block with pandas and pyplot imported",
    "A trivial block in Docker",
    "10,000 flushed prints",
    "Client's peak memory at 200 MB",
    "Crash and restore, 1 GB in NumPy",
    "A pooled session with pandas and pyplot",
    "A notebook of 1,000 cells",
    "A trivial MCP block beside a flood, a 20 MB result and a stop with 100,000 files: "
    "99th percentile",
    "A rollback to any held step, with pandas and pyplot",
    "All memory after 10,000 steps with pandas",
    "Added to a block by telling that a frame changed, among 1,000 variables",
    "An isolated fork, ready for its first block",
    f"An isolated episode of three pandas blocks, {AT_ONCE} at once",
    "1000 isolated forks alive: memory for each, after a block",
    "A sandbox from a pool, and its first block",
    "A trivial block over MCP",
)
PACKAGES = ("autogen-ext", "jupyter_client", "nbclient", "ipykernel", "IPython", "pyzmq", "pandas")


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def setting() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{psutil.cpu_count()} cores of {model[1] if model else platform.machine()}"
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    linux = platform.release().partition("-")[0]
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    ours = output_of(COMMAND, "--version")
    engine = output_of("docker", "version", "--format={{.Server.Version}}")
    return (
        f"{cores}, {amount(psutil.virtual_memory().total, 'bytes')} of memory; "
        f"{system}, Linux {linux}, Docker {engine}; "
        f"{ours}, Python {platform.python_version()}, {packages}"
    )


def table(heads: tuple[str, ...], lines: list[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in [heads, ("---",) * len(heads), *lines])


def cells(row: Row) -> tuple[str, ...]:
    beside = [f"{row.comparison(other)} than {other.name}: {other}" for other in row.beside]
    verdict = "**missed**" if row.verdict == "MISSED" else row.verdict
    target = f"{row.target}: {verdict}" if row.target else ""
    return row.work, row.ours.name, str(row.ours), "<br>".join(beside), target


def figures(rows: list[Row]) -> str:
    return table(("Work", "With", "cellkeep", "Beside", "Target"), list(map(cells, rows)))


def publish(rows: list[Row]) -> None:
    before, _, rest = PAGE.read_text().partition(BEGIN)
    _, _, after = rest.partition(END)
    defaults = {row.work: row for row in rows}
    defaults |= {row.work: row for row in rows if row.ours.name == BUNDLED}
    leading = [defaults[work] for work in LEADING]
    sections = [
        figures(leading),
        f"Measured on: {setting()}.\n",
        f"![cellkeep beside its peers]({CHART.name})\n",
    ]
    written = "\n".join(sections)
    PAGE.write_text(f"{before}{BEGIN}\n{written}\n{END}{after}")
    draw(rows, CHART)
    print(f"Wrote {PAGE.relative_to(ROOT)} and {CHART.relative_to(ROOT)}.")
