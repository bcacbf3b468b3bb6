"""Makes the image that front/warm_front.py starts fronts from."""

from __future__ import annotations

import fcntl
import mmap
import os
from contextlib import ExitStack, closing

from ...launch import Launch
from ...shared.packet_socket import packet_socket_pair
from ...shared.system import MFD_ALLOW_SEALING, Refusal, memory_file
from ..main_loop import MainLoop, Process
from ..memory import PAGE_BYTES
from ..paused import ANSWER_SECONDS, Paused
from ..resources.files import DELETED
from ..resources.mappings import PROTECTIONS
from ..warm_front import NO_MAPPED_CHUNKS, ORDERS, PAGES, FrontImage, identity_of
from .address_space import Backing, anonymous, described, own_pages
from .loading import require_loader, spawn_loader
from .orders import ENTER, PROTECT, SHARE, order, order_to_map, orders_to_clear
from .saving import note_entry

F_ADD_SEALS = 1033
ALL_SEALS = 0xF  # Against further seals, shrinking, growing and writing.


def describe(pid: int, entry: int, pages: int) -> FrontImage:
    """Writes to `pages` all that no other file has."""
    orders, files, size = list(orders_to_clear(pid)), {}, 0
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(f"/proc/{pid}/pagemap", "rb", 0) as map_:
        for region, has_own, marks in described(pid):
            start, end = span = region.start, region.start + region.size
            protection = sum(PROTECTIONS.get(letter, 0) for letter in region.modes)
            is_wiped = "dp" in marks or "wf" in marks
            if protection and not is_wiped and (has_own or region.path.endswith(DELETED)):
                if "gd" in marks:  # The stack grows from a page below.
                    below = start - PAGE_BYTES, start
                    orders.append(order_to_map(anonymous(marks), *below))
                    orders.append(order(PROTECT, *below, protection))
                for first, last in [span] if region.inode else own_pages(map_.fileno(), *span):
                    data = os.pread(memory.fileno(), last - first, first)
                    if os.pwrite(pages, data, size + first - start) != last - first:
                        raise Refusal("a front's memory could not be copied")
                orders.append(order(SHARE, start, end, protection, size))
                size += region.size
                continue
            backing = anonymous(marks)
            if protection and region.inode:
                backing = Backing(mmap.MAP_PRIVATE, region.path, start - region.offset)
                files[region.path] = identity_of(region.path)
            orders += order_to_map(backing, *span), order(PROTECT, *span, protection)
    os.ftruncate(pages, size)
    fcntl.fcntl(pages, F_ADD_SEALS, ALL_SEALS)
    return FrontImage(pages, b"".join([*orders, order(ENTER, entry, entry)]), files)


def require_loading(image: FrontImage, program: bytes, loop: MainLoop) -> None:
    """Not every Linux lets a process do what the loader does."""
    with open(image.open_orders([], {}), "rb") as orders:
        trial = Process(spawn_loader(program, {ORDERS: orders.fileno(), PAGES: image.pages}))
    loop.exits.pop(trial.pid, None)
    if not loop.wait_excused(lambda: trial.pid in loop.exits, trial, ANSWER_SECONDS):
        trial.kill()
    if loop.exits.get(trial.pid) != {"code": 0}:
        raise Refusal("a front could not be loaded")


def make_image(launch: Launch, loop: MainLoop) -> FrontImage:
    with ExitStack() as on_failure:
        pages = memory_file(flags=MFD_ALLOW_SEALING)
        on_failure.callback(os.close, pages)
        socket, far = packet_socket_pair()
        with closing(Paused(loop, socket)) as model:
            try:
                model.pid = launch.spawn(["--model", str(far)], [far], {NO_MAPPED_CHUNKS: "0"})
            finally:
                os.close(far)
            model.answer()
            image = describe(model.pid, note_entry(model), pages)
        require_loading(image, require_loader(launch), loop)
        on_failure.pop_all()
    return image
