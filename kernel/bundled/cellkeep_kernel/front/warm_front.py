"""Starts a fork's front from an image of one that has imported everything.

A new Python would take most of a fork's time and memory. A fork of this front cannot serve, since
the new front must be the parent of a copy of the worker. So it execs the image loader, which maps
the image privately: all fronts share the pages that they do not write to.
"""

from __future__ import annotations

import marshal
import os
from contextlib import ExitStack, suppress
from typing import Mapping, NamedTuple

from ..launch import Launch
from ..shared.system import Refusal, memory_file
from .main_loop import MainLoop
from .paused import Paused

# The loader's descriptors. What the front is to do follows the orders.
ORDERS, PAGES = 0, 1
# Set to 0 for the model. A chunk of malloc's with a mapping of its own grows by mremap, and would
# then show the image's next pages.
NO_MAPPED_CHUNKS = "MALLOC_MMAP_MAX_"


class FrontImage(NamedTuple):
    pages: int  # A sealed file, which forks that do not trust each other can share.
    orders: bytes
    files: dict[str, tuple[int, int]]  # Those that the orders map, each with its identity.

    def is_outdated(self) -> bool:
        try:
            return any(identity_of(path) != known for path, known in self.files.items())
        except OSError:
            return True

    def open_orders(self, arguments: list[str], environment: dict[str, str]) -> int:
        """With no arguments, the front only ends with status 0."""
        return memory_file(
            self.orders + marshal.dumps((arguments, environment, self.orders, self.files))
        )


def identity_of(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def find_image(launch: Launch, loop: MainLoop) -> FrontImage | None:
    """It is made at the first fork, and handed on to forks. None where there can be none."""
    if launch.front_image and launch.front_image.is_outdated():
        os.close(launch.front_image.pages)
        launch.front_image = None
    if not launch.front_image and launch.may_make_front_image:
        from .images.front_image import make_image

        with suppress(Refusal, OSError):
            launch.front_image = make_image(launch, loop)
        launch.may_make_front_image = bool(launch.front_image)
    return launch.front_image


def execute_front(
    launch: Launch,
    copy: Paused,
    spare: int,
    folder: str,
    arguments: list[str],
    environment: Mapping[str, str],
) -> None:
    """Turns the copy into a front. This takes its standard streams, and the descriptor `spare`."""
    with ExitStack() as cleanup:

        def place(descriptor: int, *numbers: int, closes_on_exec: bool = False) -> None:
            cleanup.callback(os.close, descriptor)
            for number in numbers:
                copy.place(descriptor, number, closes_on_exec)

        if image := find_image(launch, copy.loop):
            place(image.open_orders(arguments, dict(environment)), ORDERS)
            copy.place(image.pages, PAGES)
            place(os.open(os.devnull, os.O_RDWR), 2)
            place(memory_file(launch.native("image_loader.bin")), spare, closes_on_exec=True)
            command = [f"/proc/self/fd/{spare}"]
        else:
            place(os.open(os.devnull, os.O_RDWR), 0, 1, 2)
            command, package = launch.relaunch()
            place(package, spare)
            command += [str(spare), *arguments]
        copy.execute(folder, command, map("=".join, environment.items()))
