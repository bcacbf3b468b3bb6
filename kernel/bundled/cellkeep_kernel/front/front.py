"""The front's answers to shell requests."""

from __future__ import annotations

import json
import math
import os
import signal
import time
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Dict, NoReturn

from ..launch import Launch
from ..shared.change_entries import account_of
from ..shared.system import Refusal
from . import widgets
from .checkpoints import Checkpoint
from .forking import write_connection_file
from .history import Departure
from .main_loop import MainLoop, Shutdown
from .memory import private_bytes
from .notes import describe, publish_note
from .protection import Protection, outcome
from .session import Session
from .wire import Request, encode
from .work_dir import WorkDir

CHECKPOINT_LIMIT = 16
LABEL_CHARACTERS = 128
# Requests go before the weighing of history, until it is overdue by this much.
MOST_OVERDUE_SECONDS = 1.0
# For a rollback's reply. The old worker's end and the next checkpoint would take two processors.
HEAD_START_SECONDS = 0.002

Content = Dict[str, Any]


class Invalid(Exception):
    """The request is at fault. The text is a sentence for the user."""


class Unprotected(Refusal):
    """A strictly atomic block has no checkpoint."""


def failure(name: str, text: str) -> Content:
    return {"status": "error", "ename": name, "evalue": text, "traceback": []}


def as_call(answer: Content) -> Content:
    """The steps of a save and of a resume all answer as an injected call does."""
    return {"payload": [{"source": "cellkeep", "answer": answer}]}


class Front:
    def __init__(self, launch: Launch, loop: MainLoop) -> None:
        self.loop = loop
        self.wire = loop.wire
        self.session = Session(launch, loop)
        self.protection = Protection(self.session)
        self.standalone = loop.comms.is_direct = loop.comms.has_client = launch.standalone
        self.was_unprotected = not self.protection.wanted
        # Whether the block before ended by itself, and the next was waiting when its checkpoint
        # was done. After any other end, the client kills the processes that it does not know.
        self.checkpoint_is_fresh = False
        self.before: Content | None = None  # A death that no block has reported yet.
        self.handlers: dict[str, Callable[[Request], Content]] = {
            "execute_request": self.execute,
            "kernel_info_request": lambda request: loop.kernel_info,
            "comm_info_request": lambda request: loop.comms.info(
                request.content.get("target_name")
            ),
            "cellkeep_widgets_request": partial(widgets.take_from_joined_client, self),
            "complete_request": self.query,
            "inspect_request": self.query,
            "is_complete_request": self.query,
            "history_request": self.query,
            "cellkeep_variables_request": self.query,
            "cellkeep_checkpoint_request": self.checkpoint,
            "cellkeep_checkpoints_request": self.list_checkpoints,
            "cellkeep_rollback_request": self.roll_back,
            "cellkeep_steps_request": self.list_steps,
            "cellkeep_leave_request": self.leave_step,
            "cellkeep_reopen_request": self.reopen,
            "cellkeep_drop_request": self.drop,
            "cellkeep_fork_request": self.fork,
            "cellkeep_save_image_request": self.save_image,
            "cellkeep_load_image_request": self.load_image,
            "cellkeep_labels_request": lambda request: as_call(
                {"labels": self.protection.labels()}
            ),
        }

    def serve(self) -> NoReturn:
        loop, session, protection = self.loop, self.session, self.protection
        history = protection.history
        try:
            while True:
                protection.finish_automatic()
                self.checkpoint_is_fresh &= bool(loop.requests)
                self.ensure_worker()
                overdue = time.monotonic() - history.weigh_at
                if overdue > MOST_OVERDUE_SECONDS or (overdue >= 0 and not loop.requests):
                    protection.keep_history_to_budget(may_pause=overdue <= MOST_OVERDUE_SECONDS)
                elif loop.requests and not self.wire.backlog:
                    self.handle(loop.requests[0])
                elif protection.stale:
                    protection.end_stale()
                elif protection.due and not loop.requests:
                    protection.ensure_automatic()
                elif protection.automatic and protection.automatic.process.death:
                    protection.retake_killed()
                elif loop.requests:
                    loop.run_round(math.inf)
                elif time.monotonic() >= history.prepare_at:
                    protection.prepare_a_step()
                else:
                    loop.run_round(min(history.weigh_at, history.prepare_at))
        except Shutdown as shutdown:
            with suppress(Shutdown):  # A second request cuts the wait short.
                session.shut_down()
            session.end_processes()
            restart = bool(shutdown.request.content.get("restart"))
            self.wire.reply(shutdown.request, {"status": "ok", "restart": restart}, self.pids())
            self.wire.close()
            os._exit(0)

    def pids(self, more: bytes = b"") -> bytes:
        return b'{"cellkeep":{"pids":%a%s}}' % (self.session.pids(), more)

    def held_steps(self) -> bytes:
        return b',"steps":%a' % self.protection.history.steps()

    def departure(self, request: Request) -> Departure | None:
        """The client may not have heard yet that the state of its step is lost."""
        is_there = self.protection.wanted and not self.has_lost_state()
        return Departure.of(request) if is_there else None

    def has_lost_state(self) -> bool:
        """Since the previous block."""
        return self.before is not None and self.before["state"] == "lost"

    def ensure_worker(self) -> None:
        self.session.await_worker()
        while self.loop.worker.death:
            self.recover_between_blocks()
            self.session.await_worker()

    def recover_between_blocks(self) -> Content:
        report = {**(self.loop.worker.death or {}), **self.protection.undo()}
        if not self.before or self.before["state"] != "lost":
            self.before = report
        if report["state"] == "lost":
            self.before.pop("preloaded", None)
            self.wire.publish_status(None, b"starting")
        return report

    def handle(self, request: Request) -> None:
        if request.kind == "shutdown_request":
            raise Shutdown(request)
        # A client takes what follows "busy" for this request's output.
        self.loop.capture.drain()
        self.wire.publish_status(request, b"busy")
        self.checkpoint_is_fresh &= request.kind == "execute_request"
        if request.kind != "cellkeep_fork_request":
            self.protection.drop_fork_source()
        if handler := self.handlers.get(request.kind):
            try:
                content = {"status": "ok", **handler(request)}
            except Invalid as error:
                content = failure("Invalid", str(error))
            except (Refusal, OSError) as error:
                remedy = f" {error.remedy}." if isinstance(error, Refusal) and error.remedy else ""
                content = failure("Unavailable", f"This could not be done: {error}.{remedy}")
                self.session.resume()
            if self.loop.worker.death and request.kind != "execute_request":
                report = content["cellkeep"] = self.recover_between_blocks()
                if content["status"] == "error":
                    content["evalue"] += f" The session's state was {report['state']}."
            self.wire.reply(request, content, self.pids(self.held_steps()))
        if self.standalone:
            self.serve_widgets(request)
        self.loop.comms.is_listening = False
        self.wire.publish_status(request, b"idle")
        self.loop.requests.popleft()
        self.protection.history.note_request_end()
        if request.kind == "cellkeep_rollback_request":
            self.loop.wait(lambda: self.loop.requests, HEAD_START_SECONDS)

    def serve_widgets(self, request: Request) -> None:
        """For the kernel's own client. Its comm messages have no reply."""
        with suppress(Refusal, OSError):
            if request.kind in widgets.MESSAGE_KINDS:
                widgets.take_from_own_client(self, request)
        if self.loop.comms.is_stale and self.loop.comms.known:
            request.interrupted = request.killed = False  # That was meant for its own code.
            with suppress(Refusal, OSError):
                self.protection.finish_automatic()
                self.ensure_worker()
                widgets.catch_up(self, request)

    def start(self, request: Request, kind: str = "", /, **more: Any) -> bool:
        """Hand a request to the worker. False if it died first, or had to be killed."""
        loop, worker = self.loop, self.loop.worker
        if request.killed and not worker.death:
            raise Refusal("the request was stopped before it began")
        worker.send(kind or request.kind, {**request.content, **more})
        loop.wait(lambda: "started" in worker.answers or worker.death or request.killed)
        if "started" not in worker.answers:
            loop.read_peer(worker)
        if not worker.answers.pop("started", False):
            worker.kill()
            return False
        if request.interrupted:
            worker.signal(signal.SIGINT)
        loop.interruptible = True
        return True

    def finish(self) -> Content | None:
        reply = self.session.take_reply()
        self.loop.interruptible = False
        self.loop.capture.drain(final=True)
        if not reply:
            return None
        text, _, seen = reply.partition(b"\0")
        content: Content = json.loads(text)
        if seen:
            content.setdefault("cellkeep", {}).update(account_of(seen))
        return content

    def query(self, request: Request) -> Content:
        content = self.finish() if self.start(request) and self.session.await_end() else None
        if content is None:
            raise Refusal(describe(self.loop.worker.death or {}))
        return content

    def start_block(self, request: Request, atomic: bool, strict: bool) -> tuple[bool, int]:
        """Start a block, with its checkpoint. Returns whether it started, and its number."""
        session, protection, content = self.session, self.protection, request.content
        counted = not content.get("silent") and content.get("store_history", True)
        for is_retry in (False, True):  # The worker may turn out to have died while idle.
            if is_retry:
                self.ensure_worker()
            self.catch_up_on_preload(request)
            if protection.wanted or atomic:
                protection.ensure_automatic(self.checkpoint_is_fresh and not is_retry)
            if strict and not self.loop.worker.death:
                self.require_checkpoint(content["code"])
            self.loop.capture.begin(request)
            pauses = protection.wanted or atomic
            started = self.start(request, pauses=pauses, **self.block_context(request))
            if started or request.killed:
                break
        session.execution_count += bool(counted and content["code"].strip())
        return started, session.execution_count

    def catch_up_on_preload(self, request: Request) -> None:
        """For a block that was sent before its client had heard that the state was lost."""
        options, before = request.metadata.get("cellkeep"), self.before
        code = options.get("preload") if isinstance(options, dict) else None
        if not (code and before and before["state"] == "lost") or before.get("preloaded"):
            return
        before["preloaded"] = True
        capture = self.loop.capture
        capture.begin(request)
        capture.start_up_text = ""
        quietly = {"silent": True, "store_history": False, "allow_stdin": False}
        try:
            if self.start(request, code=code, **quietly, **self.block_context(request)):
                self.session.await_end()
                self.finish()
        finally:
            capture.start_up_text = None
        self.protection.drop_automatic()

    def block_context(self, request: Request) -> Content:
        return {
            "execution_count": self.session.execution_count + 1,
            "exit_table": self.loop.exit_table,
            "envelope": (request.header, request.metadata),
            "has_client": self.loop.comms.has_client,
            "shows_widgets": self.loop.comms.is_listening or self.standalone,
        }

    def require_checkpoint(self, code: str) -> None:
        if not self.protection.automatic:
            raise Unprotected(str(self.protection.why_none), self.protection.why_none.remedy)
        if code == self.protection.crowded_out:
            raise Unprotected("it ran out of memory beside its checkpoint", "Allow more memory")

    def execute(self, request: Request) -> Content:
        session, code = self.session, request.content.get("code")
        if request.aborted:
            return {"status": "aborted"}
        if not isinstance(code, str):
            raise Invalid("The request has no code.")
        options = request.metadata.get("cellkeep")
        options = options if isinstance(options, dict) else {}
        atomic = bool(options.get("atomic"))
        strict = atomic and bool(options.get("strict"))
        try:
            if "jupyter_id" in options:
                self.loop.capture.begin(request)
                self.loop.comms.listen()
            if self.loop.comms.is_listening or self.standalone:
                with suppress(Refusal):
                    widgets.catch_up(self, request)
            started, count = self.start_block(request, atomic, strict)
        except Unprotected as refusal:
            content = failure("Unprotected", f"The block could not be undone: {refusal}")
            report = {**outcome("kept", reason=str(refusal)), "refused": True}
            report["remedy"] = refusal.remedy
            return self.conclude(request, content, report, session.execution_count)
        except Refusal as refusal:
            content = failure("KeyboardInterrupt", str(refusal))
            report = {**outcome("kept"), "interrupted": True}
            return self.conclude(request, content, report, session.execution_count)
        if not request.content.get("silent"):
            echo = encode({"code": code, "execution_count": count})
            waited = b',"waited":%f' % self.protection.seconds_spent
            self.wire.publish("execute_input", request, echo, self.pids(waited))
        self.protection.seconds_spent = 0.0
        held = self.protection.watch_block(code, strict) if started else {}
        content, report = self.end_block(request, started, atomic)
        if held and report.get("died") == {"signal": signal.SIGKILL} and not request.killed:
            report["checkpoints_held"] = held
            if "automatic" in held:
                self.protection.crowded_out = code
        return self.conclude(request, content, report, count)

    def end_block(self, request: Request, started: bool, atomic: bool) -> tuple[Content, Content]:
        """Returns the reply's content, and the report on the state."""
        protection, files = self.protection, WorkDir.of(request)
        content = self.finish() if started else None
        interrupted = request.interrupted  # One that comes from here on finds the code over.
        if content is None:
            death = self.loop.worker.death or {}
            content = failure("Died", describe(death) + ".")
            report = {"died": death, **protection.undo(files)}
        else:
            report = content.get("cellkeep", {})
            failed = content["status"] != "ok" or interrupted
            report.update(protection.undo(files) if atomic and failed else outcome("kept"))
        if report["state"] == "kept":
            protection.after_block(self.departure(request))
            if files:
                report["mapped"] = protection.mapped_files(files)
        self.checkpoint_is_fresh = bool(protection.under_way) and not request.interrupted
        return content, {**report, "interrupted": interrupted}

    def conclude(self, request: Request, content: Content, report: Content, count: int) -> Content:
        report.setdefault("interrupted", request.interrupted)
        gap = self.protection.gap()
        report["unprotected"] = gap and str(gap)
        report.setdefault("remedy", gap and gap.remedy)
        report["memory_bytes"] = private_bytes(self.loop.worker.pid or 0)
        if self.before:
            report["before"], self.before = self.before, None
        if self.standalone and not request.content.get("silent"):
            publish_note(self.wire, request, content, report, self.was_unprotected)
            self.was_unprotected = bool(gap)
        if content["status"] != "ok" and request.content.get("stop_on_error", True):
            for queued in self.loop.requests:
                queued.aborted = True
        return {**content, "execution_count": count, "cellkeep": report}

    def label(self, request: Request, known: bool) -> str:
        label = request.content.get("label")
        if not (
            isinstance(label, str) and 0 < len(label) <= LABEL_CHARACTERS and label.isprintable()
        ):
            raise Invalid(f"A label is 1 to {LABEL_CHARACTERS} printable characters.")
        if known and label not in self.protection.named:
            names = ", ".join(map(repr, self.protection.labels())) or "none"
            raise Invalid(f"There is no checkpoint {label!r}. The session has: {names}.")
        return label

    def checkpoint(self, request: Request) -> Content:
        protection, label = self.protection, self.label(request, known=False)
        if label not in protection.labels() and len(protection.named) >= CHECKPOINT_LIMIT:
            raise Invalid(
                f"A session keeps at most {CHECKPOINT_LIMIT} checkpoints; drop one first."
            )
        checkpoint = protection.take()
        checkpoint.step = 0 if self.has_lost_state() else request.content.get("step", 0)
        if label in protection.named:
            protection.drop(protection.named.pop(label))
        protection.named[label] = checkpoint
        return {"label": label}

    def list_checkpoints(self, request: Request) -> Content:
        alive = {label: self.protection.named[label] for label in self.protection.labels()}
        listed = [
            {
                "label": label,
                "execution_count": each.execution_count,
                "created": each.created,
                "step": each.step,
            }
            for label, each in alive.items()
        ]
        return {"checkpoints": listed, "limit": CHECKPOINT_LIMIT}

    def roll_back(self, request: Request) -> Content:
        protection, departure = self.protection, self.departure(request)
        protection.history.is_asked_for = True
        if "step" in request.content:
            step = request.content["step"]
            if not (departure and departure.step == step):
                self.held_step(step)
                protection.history.renew(step)
            protection.leave_step(departure)
            checkpoint, answer = self.held_step(step), {}
        else:
            label = self.label(request, known=True)
            checkpoint = protection.named[label]
            answer = {"label": label, "step": checkpoint.step}
            protection.leave_step(departure)
        notes = protection.roll_back(checkpoint, WorkDir.of(request))
        self.before = None
        return {**answer, "not_restored": notes}

    def held_step(self, step: Any) -> Checkpoint:
        if step not in self.protection.history.steps():
            raise Invalid("That step is not held.")
        return self.protection.history.held[step].checkpoint

    def list_steps(self, request: Request) -> Content:
        """The held ones go with every reply. Only here are they sure to be within the budget."""
        self.protection.history.is_asked_for = True
        if self.protection.history.weigh_at < math.inf:
            self.protection.keep_history_to_budget(may_pause=False)
        return self.list_checkpoints(request)

    def leave_step(self, request: Request) -> Content:
        """After a shell block. The automatic checkpoint has noted the files from before it."""
        self.protection.leave_step(self.departure(request), is_by_block=True)
        return {}

    def reopen(self, request: Request) -> Content:
        files = WorkDir.of(request)
        return {"not_restored": files and self.protection.reopen(files)}

    def drop(self, request: Request) -> Content:
        label = self.label(request, known=True)
        self.protection.drop(self.protection.named.pop(label))
        return {"label": label}

    def fork(self, request: Request) -> Content:
        order: Content = {"fresh": bool(request.content.get("fresh"))}
        seed = order["seed"] = request.content.get("seed")
        if seed is not None and not (isinstance(seed, int) and 0 <= seed < 1 << 32):
            raise Invalid("A seed is a whole number below 2**32.")
        step = self.held_step(request.content["step"]) if "step" in request.content else None
        order["enclosure"] = None
        if facts := request.content.get("enclosure"):
            from .enclosure import Enclosure

            order.update(enclosure=Enclosure(facts), work_dir=None, copied=None)
            order.update(connection_file=str(request.content.get("connection_file")))
            return {"not_restored": self.protection.fork(order, step)}
        if text := request.content.get("connection"):
            try:
                write_connection_file(str(request.content.get("connection_file")), str(text))
            except OSError as error:
                raise Refusal(f"the connection file cannot be written: {error}") from None
        for name in ("connection_file", "supervisor_socket", "supervisor_program", "work_dir"):
            path = order[name] = request.content.get(name)
            if name == "work_dir" and path is None:
                continue
            exists = os.path.isdir if name == "work_dir" else os.path.exists
            if not isinstance(path, str) or not exists(path):
                raise Refusal(f"the {name.replace('_', ' ')} {path!r} does not exist")
            order[name] = os.path.abspath(path)
        files = None if order["fresh"] else WorkDir.of(request)
        order["copied"] = (files.path, order["work_dir"]) if files and order["work_dir"] else None
        return {"not_restored": self.protection.fork(order, step)}

    def save_image(self, request: Request) -> Content:
        from .images.saving import save_image

        return self.work_on_image(save_image, request)

    def load_image(self, request: Request) -> Content:
        from .images.loading import load_image

        return self.work_on_image(load_image, request)

    def work_on_image(
        self, work: Callable[[Protection, Content], Content], request: Request
    ) -> Content:
        """No failure may end the session, since the portable part can stand in for an image."""
        try:
            answer = work(self.protection, request.content)
        except Exception as error:
            answer = {"error": str(error) if isinstance(error, (Refusal, OSError)) else repr(error)}
            self.session.resume()
        return as_call(answer)
