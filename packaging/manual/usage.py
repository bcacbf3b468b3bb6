"""Reads what `cellkeep --help` and each verb's help say."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field

FLAG = re.compile(r" +(?:-(\w), )?--([\w-]+)(?: (\S+))?  +(.+)")
VERB = re.compile(r"  ([a-z-]+)(?: \S+)*  +(.+)")


def literal_words(alternatives: str) -> list[str]:
    """The words of "none|bridge|NAME" that are typed as they stand."""
    return [word for word in alternatives.split("|") if re.fullmatch("[a-z]+", word)]


@dataclass(frozen=True)
class Flag:
    letter: str
    name: str
    value: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}", f"--{self.name}"] if self.letter else [f"--{self.name}"]

    @property
    def choices(self) -> list[str]:
        return literal_words(self.value)

    @property
    def takes_folder(self) -> bool:
        return self.value == "DIR"

    @property
    def takes_file(self) -> bool:
        return self.value in ("FILE", "PATH") or "." in self.value


@dataclass
class Command:
    words: tuple[str, ...]
    summary: str
    synopsis: str = ""
    about: list[str] = field(default_factory=list)
    groups: dict[str, list[Flag]] = field(default_factory=dict)
    verbs: list[Command] = field(default_factory=list)

    @property
    def flags(self) -> list[Flag]:
        return [flag for group in self.groups.values() for flag in group]

    @property
    def takes_files(self) -> bool:
        return "FILE" in self.synopsis or ".ipynb" in self.synopsis

    @property
    def operands(self) -> dict[str, str]:
        """The words that may come next, each with what it does."""
        choices = "|".join(re.findall(r"\w+(?:\|\w+)+", self.synopsis))
        return dict.fromkeys(literal_words(choices), "") | {
            verb.words[-1]: verb.summary for verb in self.verbs
        }

    def walk(self) -> Iterator[Command]:
        yield self
        for verb in self.verbs:
            yield from verb.walk()


def read_line(layout: re.Pattern[str], line: str) -> tuple[str, ...]:
    match = layout.fullmatch(line)
    if not match:
        raise ValueError(f"a line of the help is not laid out like its neighbours: {line!r}")
    return match.groups("")


def read_help(program: str, words: tuple[str, ...] = (), summary: str = "") -> Command:
    text = subprocess.check_output([program, *words, "--help"], encoding="utf-8")
    usage, *paragraphs = text.strip().split("\n\n")
    command = Command(words, summary, usage.removeprefix("Usage: "))
    # A verb with just one of its own, as in "image build", shows that one's help.
    further = command.synopsis.split()[1 + len(words) :][:1]
    if further and further[0].isalpha() and further[0].islower():
        return Command(words, summary, verbs=[read_help(program, (*words, *further), summary)])
    for paragraph in paragraphs:
        title, *lines = paragraph.split("\n")
        if title == "Verbs:":
            verbs = [read_line(VERB, line) for line in lines]
            command.verbs = [read_help(program, (*words, name), says) for name, says in verbs]
        elif lines and FLAG.fullmatch(lines[0]):
            command.groups[title.removesuffix(":")] = [
                Flag(*read_line(FLAG, line)) for line in lines
            ]
        else:
            command.about.append(paragraph)
    return command
