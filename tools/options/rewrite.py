"""Writes what is made from options.toml, between two marks in each file that needs it."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import renderings
from declarations import read_options

ROOT = Path(__file__).resolve().parents[2]
SOURCE = "executors/model/options.toml"
OUTPUTS = {
    "include/cellkeep.h": renderings.header_enum,
    "executors/model/options.c": renderings.library_rules,
    "cli/executor_flags.c": renderings.command_flags,
    "docs/reference/options.md": renderings.manual_table,
    "python/cellkeep/_options.py": renderings.python_keywords,
}
FIRST_MARK = "Generated from options.toml"
LAST_MARK = "End of what is generated"


def with_lines(path: Path, lines: Iterable[str]) -> str:
    """The file's text, with `lines` in place of those between the marks."""
    parts = re.fullmatch(
        rf"(.*{FIRST_MARK}[^\n]*\n).*?^([^\n]*{LAST_MARK}.*)",
        path.read_text(),
        re.DOTALL | re.MULTILINE,
    )
    if not parts:
        sys.exit(f"{path} lacks a line with '{FIRST_MARK}' or one with '{LAST_MARK}'")
    return parts[1] + "".join(line + "\n" for line in lines) + parts[2]


def main() -> None:
    parser = argparse.ArgumentParser("tools/generate-options", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    only_check = parser.parse_args().check
    try:
        options = read_options(ROOT / SOURCE)
    except ValueError as error:
        sys.exit(f"{SOURCE}: {error}")
    texts = {name: with_lines(ROOT / name, render(options)) for name, render in OUTPUTS.items()}
    stale = [name for name, text in texts.items() if text != (ROOT / name).read_text()]
    if only_check and stale:
        sys.exit(f"Run tools/generate-options. These differ from {SOURCE}: {' '.join(stale)}")
    for name in stale:
        (ROOT / name).write_text(texts[name])
        print(f"wrote {name}")


if __name__ == "__main__":
    main()
