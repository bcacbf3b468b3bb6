"""The checkpoints of past steps, and which of them go when there are too many.

The client numbers the steps. Whatever else needs memory, disk or processes comes before them.
"""

from __future__ import annotations

import math
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator, NamedTuple

from . import allowance
from .checkpoints import Checkpoint
from .main_loop import MainLoop, Process
from .memory import private_bytes
from .pressure import offer_to_be_killed, usage, withdraw_offer
from .wire import Request

# Weighing takes at most one part in this many of the front's time.
WEIGHING_SHARE = 50
# Steps are prepared for a rollback only when requests are at least this far apart.
QUIET_SECONDS = 0.02


class Departure(NamedTuple):
    """The step that a request leaves, and the bytes that history may take; 0 for the usual."""

    step: int
    budget: int

    @classmethod
    def of(cls, request: Request) -> Departure | None:
        options = request.metadata.get("cellkeep")
        facts: Any = options.get("leaves") if isinstance(options, dict) else None
        if isinstance(facts, dict) and all(type(facts.get(name)) is int for name in cls._fields):
            return cls(facts["step"], facts["budget"])
        return None


class Held:
    def __init__(self, checkpoint: Checkpoint, moment: int) -> None:
        self.checkpoint = checkpoint
        self.moment = moment  # When it was added or last returned to.
        self.size = private_bytes(checkpoint.process.pid) + checkpoint.snapshot.copied_bytes()
        self.descriptors = 1 + checkpoint.snapshot.count_descriptors()
        self.files = checkpoint.snapshot.files_kept_alive()


def least_missed(moments: list[int], now: int, among: set[int] | None = None) -> int:
    """The place of the one whose loss leaves the smallest gap for its age. So recent steps all
    stay, older ones grow ever sparser, and the oldest goes only when few are left."""
    best, lowest = 0, math.inf
    for place, moment in enumerate(moments):
        if among is None or moment in among:
            later = moments[place + 1] if place + 1 < len(moments) else now
            loss = (later - moments[place - 1]) / (now - moment) if place else 1.0
            if loss < lowest:
                best, lowest = place, loss
    return best


class History:
    def __init__(self, loop: MainLoop, drop: Callable[[Checkpoint], None]) -> None:
        self.loop = loop
        self.drop = drop
        self.held: dict[int, Held] = {}  # By step, in the order of their moments.
        self.now = 0
        self.budget = 0
        # The step that a rollback has just left stays until a block has run, whatever it weighs.
        self.spared: int | None = None
        self.weigh_at = math.inf
        self.rested_at = 0.0
        # Most sessions never go back, and preparing costs more than a block does.
        self.is_asked_for = False
        self.prepare_at = math.inf

    def note_request_end(self) -> None:
        self.prepare_at = time.monotonic() + QUIET_SECONDS if self.is_asked_for else math.inf

    def steps(self) -> list[int]:
        for step in [step for step, each in self.held.items() if each.checkpoint.process.death]:
            self.give_up(step)
        return list(self.held)

    def checkpoints(self) -> list[Checkpoint]:
        return [each.checkpoint for each in self.held.values()]

    def give_up(self, step: int) -> None:
        self.drop(self.held.pop(step).checkpoint)

    def give_up_all(self) -> None:
        for step in list(self.held):
            self.give_up(step)

    def add(self, departure: Departure, checkpoint: Checkpoint, is_spared: bool = False) -> None:
        """Takes over the checkpoint. A step stays as it was when the session first left it."""
        if departure.step in self.held:
            self.drop(checkpoint)
            return
        self.budget = departure.budget
        self.spared = departure.step if is_spared else self.spared
        self.held[departure.step] = Held(checkpoint, self.now)
        self.now += 1
        offer_to_be_killed(checkpoint.process)
        while self.held and self.are_too_many():
            self.give_up(self.choose())
        self.doubt_weight()

    def renew(self, step: int) -> None:
        """A step that was returned to once is likely to be wanted again."""
        if each := self.held.pop(step, None):
            self.held[step], each.moment = each, self.now
            self.now += 1

    @contextmanager
    def lent(self, checkpoint: Checkpoint) -> Iterator[None]:
        """While copies are made of it, which would inherit its offer."""
        is_held = checkpoint in self.checkpoints()
        if is_held:
            withdraw_offer(checkpoint.process)
        try:
            yield
        finally:
            if is_held:
                offer_to_be_killed(checkpoint.process)

    def are_too_many(self) -> bool:
        held = self.held.values()
        return (
            len(held) > allowance.most_steps()
            or sum(each.size for each in held) > allowance.MOST_MAPPED_BYTES
            or sum(each.descriptors for each in held) > allowance.most_descriptors()
        )

    def choose(self, among: list[int] | None = None) -> int:
        moments = [each.moment for each in self.held.values()]
        wanted = None if among is None else {self.held[step].moment for step in among}
        return list(self.held)[least_missed(moments, self.now, wanted)]

    def after_block(self, present: Checkpoint | None) -> None:
        self.spared = None
        self.doubt_weight()
        if not any(each.files for each in self.held.values()):
            return
        # The space of a file that was deleted must not stay taken for the sake of history.
        needed = present.snapshot.files_kept_alive() if present else {}
        files = {key: file for each in self.held.values() for key, file in each.files.items()}
        burdens = {key for key, file in files.items() if key not in needed and file.is_deleted()}
        for step in [step for step, each in self.held.items() if burdens & each.files.keys()]:
            self.give_up(step)

    def doubt_weight(self) -> None:
        """Has them weighed soon, unless they would fit even if they shared nothing."""
        most = sum(each.size for each in self.held.values())
        fits = most <= allowance.most_bytes(self.budget, held=0)
        self.weigh_at = (
            math.inf if fits else min(self.weigh_at, max(self.rested_at, time.monotonic()))
        )

    def weigh(self, others: list[Process], may_pause: bool = False) -> dict[int, int] | None:
        """The bytes that each step adds to the worker and `others`, the other parked processes.

        With `may_pause`, None as soon as a request waits.
        """
        shares, owned = {}, {}
        for step, each in self.held.items():
            share, own, tables = usage(
                each.checkpoint.process, "Pss_Anon", "Private_Dirty", "VmPTE"
            )
            beside = tables + each.checkpoint.snapshot.copied_bytes()
            shares[step], owned[step] = share + beside, own + beside
            self.loop.run_round(0)
            self.loop.excuse_wait()
            if may_pause and self.loop.requests:
                return None
        workers_share, whole = usage(self.loop.worker, "Pss_Anon", "Anonymous")
        present = workers_share + sum(usage(each, "Pss_Anon")[0] for each in others)
        # Pages that several steps have, but the worker no longer, go to those with large shares.
        shared = max(sum(shares.values()) + present - whole - sum(owned.values()), 0)
        least = min([workers_share, *(shares[step] - owned[step] for step in shares)])
        parts = {step: shares[step] - owned[step] - least + 1 for step in shares}
        all_parts = sum(parts.values())
        return {step: owned[step] + shared * parts[step] // all_parts for step in shares}

    def keep_to_budget(self, others: list[Process], may_pause: bool) -> bool:
        """Returns whether it gave any up, after which the rest are to be weighed again."""
        begun = time.process_time()
        weights = self.weigh(others, may_pause)
        if weights is None:
            return False
        self.rested_at = time.monotonic() + WEIGHING_SHARE * (time.process_time() - begun)
        self.weigh_at = math.inf
        weights.pop(self.spared, None)  # type: ignore[arg-type]
        total, count = sum(weights.values()), len(weights)
        most = allowance.most_bytes(self.budget, total)
        while total > most:
            heavy = [step for step in weights if 2 * weights[step] * len(weights) >= total]
            step = self.choose(among=heavy)
            total -= weights.pop(step)
            self.give_up(step)
        return len(weights) < count
