"""Sends an image of the session as it is, and of its named checkpoints."""

from __future__ import annotations

import json
import pickle
import stat
import struct
from contextlib import ExitStack, closing
from typing import Any

from ...shared.system import Refusal, read_file
from ..checkpoints import Checkpoint
from ..paused import NOTE_ENTRY, Paused
from ..protection import Protection
from . import scratch_files
from .address_space import AddressSpace
from .description import Description
from .fit import describe_surroundings, packages_of, refuse_own_confinement
from .loading import require_loader
from .orders import Orders
from .stream import Stream

# struct prctl_mm_map, and for each of its addresses the field of /proc/PID/stat that has it. The
# process puts the end of its heap in place of the second start.
BOUNDS = struct.Struct("=12QIi")
BOUNDS_FIELDS = (26, 27, 45, 46, 47, 47, 28, 48, 49, 50, 51)
FIELD_AFTER_NAME = 3


def note_entry(process: Paused) -> int:
    """Returns the address at which the loader enters it."""
    fields = read_file(f"/proc/{process.pid}/stat").rpartition(")")[2].split()
    bounds = (int(fields[number - FIELD_AFTER_NAME]) for number in BOUNDS_FIELDS)
    process.send(NOTE_ENTRY, payload=BOUNDS.pack(*bounds, 0, 0, -1))
    return process.answer()


def send(
    checkpoints: dict[str | None, Checkpoint],
    scratch: list[scratch_files.Entry],
    answer: dict[str, Any],
    head: dict[str, Any],
    stream: Stream,
) -> None:
    """A resume answers as the save did, with more."""
    origin = checkpoints[None].snapshot.origin
    with ExitStack() as cleanup:
        descriptions, spaces = [], []
        for label, checkpoint in checkpoints.items():
            process, space = checkpoint.process, cleanup.enter_context(closing(AddressSpace()))
            refuse_own_confinement(process.pid)
            spaces.append((space, note_entry(process)))
            space.look_over(process.pid, checkpoint.snapshot, origin.begun_at)
            descriptions.append(Description(label, checkpoint, space.paths()))
        stream.send_part(json.dumps(head).encode())
        stream.send_part(pickle.dumps((descriptions, scratch, answer)))
        scratch_files.send(scratch, stream)
        orders = Orders(stream)
        orders.begin(checkpoints[None].process.pid)
        for space, entry in spaces:
            orders.become(space)
            orders.enter(entry, is_last=space is spaces[-1][0])


def save_image(protection: Protection, given: dict[str, Any]) -> dict[str, Any]:
    require_loader(protection.session.launch)
    worker = protection.loop.worker
    if given["is_bare_host"] and not given["is_autosave"]:
        worker.send("claim")  # A session that resumes beside this one shares its temporary files.
    worker.send("census")
    present = protection.take(needs_room=False)
    try:
        if not present.snapshot.facts["keeps_threads"]:
            raise Refusal("images need glibc, and no shadow stack")
        labels = protection.labels() if given["with_checkpoints"] else []
        checkpoints: dict[str | None, Checkpoint] = {
            label: protection.named[label] for label in labels
        }
        checkpoints[None] = present
        census = worker.answers.pop("census")
        scratch, too_large = scratch_files.within_limit(
            scratch_files.find(
                census["temporary"], present.snapshot.origin.work_dir, given["is_bare_host"]
            )
        )
        reason = "it is outside the work directory, and too large"
        not_saved = [{"name": f"the file {path}", "reason": reason} for path in too_large]
        answer = {"variables": census["variables"], "not_saved": not_saved}
        head = {**describe_surroundings(given), "packages": packages_of(census["modules"])}
        with closing(Stream(given["socket"])) as stream:
            send(checkpoints, scratch, answer, head, stream)
        not_saved += (
            {"name": f"the {name}", "reason": "an image cannot have it"}
            for name in present.snapshot.ties_to_other_programs()
        )
        files = sum(not stat.S_ISDIR(each.status.st_mode) for each in scratch)
        return {**answer, "size": stream.sent, "checkpoints": len(labels), "scratch_files": files}
    finally:
        protection.drop(present)
