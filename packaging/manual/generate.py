"""generate.py COMMAND VERSION FOLDER: writes the man page and the shells' completion."""

import sys
from pathlib import Path

from completion import bash, fish, zsh
from man import man_page
from usage import read_help


def main(program: str, version: str, folder: str) -> None:
    root = read_help(str(Path(program).absolute()))
    template = Path(__file__).with_name("cellkeep.1.in").read_text(encoding="utf-8")
    for name, text in {
        "cellkeep.1": man_page(root, template, version),
        "cellkeep.bash": bash(root),
        "_cellkeep": zsh(root),
        "cellkeep.fish": fish(root),
    }.items():
        Path(folder, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
