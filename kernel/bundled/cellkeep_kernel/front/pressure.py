"""Watches memory while a block runs, so that its checkpoint is not what gets it killed.

A parked copy keeps every page that the block replaces. When memory runs short, a copy that holds
much of its own is given up. One that holds little is kept: then the block is a runaway, and the
copy is what saves the session.
"""

from __future__ import annotations

import time
from contextlib import suppress

from ..shared.system import read_file
from .main_loop import Process
from .memory import Room, room, total

MIB = 1 << 20
FASTEST_GROWTH = 8 << 30  # Bytes a second.
FIRST_LOOK_SECONDS = 0.005
SHORTEST_PAUSE = 0.002
LONGEST_PAUSE = 0.2
# While memory stays short and steady, a copy's share can still grow.
WEIGH_AGAIN_SECONDS = 1.0
FIRST_TO_BE_KILLED = "1000"


def is_short(now: Room) -> bool:
    return now.free < min(max(now.limit // 8, 32 * MIB), 1024 * MIB)


def is_much(held: int, now: Room) -> bool:
    return held >= min(max(now.limit // 8, 32 * MIB), 2048 * MIB)


def is_a_part(held: int, now: Room) -> bool:
    return held >= min(max(now.limit // 64, 16 * MIB), 256 * MIB)


def usage(process: Process, *fields: str) -> list[int]:
    text = read_file(f"/proc/{process.pid}/smaps_rollup") + read_file(f"/proc/{process.pid}/status")
    return [total(f"{field}:", text) << 10 for field in fields]


def set_kill_order(process: Process, score: str) -> None:
    with suppress(OSError), open(f"/proc/{process.pid}/oom_score_adj", "wb", buffering=0) as file:
        file.write(score.encode())


def offer_to_be_killed(process: Process) -> None:
    """Should memory run out between two looks, Linux or cellkeep's watcher then takes it first."""
    set_kill_order(process, FIRST_TO_BE_KILLED)


def withdraw_offer(process: Process) -> None:
    if not process.death:
        set_kill_order(process, read_file("/proc/self/oom_score_adj"))


class Watch:
    def __init__(
        self, worker: Process, automatic: Process | None, named: list[Process], yields: bool | None
    ) -> None:
        """`yields` is whether the automatic copy gives way: always, never, or if it holds much."""
        self.worker = worker
        self.automatic = automatic
        self.named = named
        self.yields = yields
        self.pause = FIRST_LOOK_SECONDS
        self.room = Room(0, 0)
        self.highest_free = 0  # Since the copies were last weighed.
        self.weighed_at = time.monotonic()
        self.held = self.held_by_named = 0
        self.is_offered = self.came_close = False
        self.first_free: int | None = None

    def look(self) -> bool:
        """Whether to give up the automatic copy now. Call again after `pause`."""
        now = self.room = room()
        self.pause = min(max(now.free / FASTEST_GROWTH / 2, SHORTEST_PAUSE), LONGEST_PAUSE)
        self.highest_free = max(self.highest_free, now.free)
        self.first_free = now.free if self.first_free is None else self.first_free
        self.came_close |= now.free < now.limit // 4
        step = now.limit // (64 if is_short(now) else 16)
        if now.free < now.limit // 2 and (
            self.highest_free - now.free > step
            or (is_short(now) and time.monotonic() - self.weighed_at > WEIGH_AGAIN_SECONDS)
        ):
            self.weigh()
        gives_way = is_much(self.held, now) if self.yields is None else self.yields
        if self.automatic and gives_way and not self.is_offered:
            offer_to_be_killed(self.automatic)
            self.is_offered = True
        return self.is_offered and is_short(now)

    def crowds_out_history(self) -> bool:
        """That goes early, since the pages that it shares hide what the other copies hold."""
        now = self.room
        has_fallen = (self.first_free or 0) - now.free > now.limit // 64
        return is_short(now) or (has_fallen and now.free < now.limit // 4)

    def weigh(self) -> None:
        copies = [self.automatic] if self.automatic else []
        held = sum(usage(each, "Private_Dirty")[0] for each in copies)
        shares = sum(usage(each, "Pss_Anon")[0] for each in copies + self.named if self.named)
        share, whole = usage(self.worker, "Pss_Anon", "Anonymous")
        if whole:  # Else the worker has died meanwhile, and all looks like the copies' own.
            self.held = held
            self.held_by_named = max(shares + share - whole - held, 0) if self.named else 0
        self.highest_free = self.room.free
        self.weighed_at = time.monotonic()

    def end(self) -> None:
        if self.automatic and self.is_offered:
            withdraw_offer(self.automatic)

    def parts_in_kill(self) -> dict[str, int]:
        """The bytes that checkpoints held, if they were enough to matter."""
        held = {"automatic": self.held if self.automatic else 0, "named": self.held_by_named}
        return {
            key: size
            for key, size in held.items()
            if self.came_close and is_a_part(size, self.room)
        }
