"""Python's file objects, found by the descriptor that they end in."""

from __future__ import annotations

import io
import os
from contextlib import suppress
from typing import Any, Collection

from ..shared.system import loaded, memory_file, point_at_nothing
from .finding import instances

PLAIN_STREAMS = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO)
# The names under which io, gzip, bz2, lzma, zipfile and tarfile keep the next layer down.
LOWER_LAYERS = ("buffer", "raw", "fileobj", "_fp", "fp")
DEEPEST = 8
# How much of what was appended is searched for a writer's buffered rows.
SEARCHED_BYTES = 64 << 20


def layers_among(objects: list[Any], descriptors: Collection[int]) -> list[tuple[Any, int]]:
    found = []
    for each in objects:
        layer = each
        with suppress(Exception):  # It is closed, or it is no file at all.
            for depth in range(DEEPEST):
                if isinstance(layer, io.FileIO):
                    if layer.fileno() in descriptors:
                        found.append((depth, each, layer.fileno()))
                    break
                layer = getattr(layer, next(name for name in LOWER_LAYERS if hasattr(layer, name)))
    return [(each, number) for _, each, number in sorted(found, key=lambda row: -row[0])]


def layers_above(descriptors: Collection[int]) -> list[tuple[Any, int]]:
    """The open objects that write through those descriptors, outermost first."""

    def has_outermost(objects: list[Any]) -> bool:
        """Nothing is built on a text file."""
        texts = [each for each in objects if isinstance(each, io.TextIOWrapper)]
        return {number for _, number in layers_among(texts, descriptors)} >= set(descriptors)

    archives = loaded("zipfile", "ZipFile"), loaded("tarfile", "TarFile")
    return layers_among(instances(io.IOBase, *archives, is_enough=has_outermost), descriptors)


def close_files(descriptors: Collection[int]) -> None:
    """Archives and compressed files are whole only once they are closed."""
    for each, _ in layers_above(descriptors):
        with suppress(Exception):
            each.close()


def take_buffered(number: int, layers: list[Any]) -> bytes:
    """Flushes into memory in place of the file."""
    inheritable, original = os.get_inheritable(number), os.dup(number)
    with open(memory_file(), "rb") as scratch:
        os.dup2(scratch.fileno(), number)
        try:
            for layer in layers:
                layer.flush()
        finally:
            os.dup2(original, number, inheritable)
            os.close(original)
        scratch.seek(0)
        return scratch.read()


def skip_what_was_written(grown: dict[int, tuple[str, int]], notes: dict[Any, str]) -> None:
    """A block that appended has also written the rows that were buffered at the checkpoint."""
    found = layers_above(grown)
    for number, (name, old_size) in grown.items():
        layers = [each for each, below in found if below == number]
        if not all(isinstance(each, PLAIN_STREAMS) for each in layers):
            point_at_nothing(number)  # A compressor cannot go on from an earlier state.
            notes["descriptor", number] = f"{name} (changed since)"
        elif buffered := take_buffered(number, layers):
            with open(f"/proc/self/fd/{number}", "rb") as file:
                file.seek(old_size)
                appended = file.read(SEARCHED_BYTES)
            if buffered not in appended:
                written = len(appended) if buffered.startswith(appended) else 0
                os.write(number, buffered[written:])
