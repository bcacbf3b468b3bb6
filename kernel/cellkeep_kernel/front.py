"""The front's answers to shell requests."""

from __future__ import annotations

import json
import math
import os
import signal
from contextlib import suppress
from typing import Any, Callable, Dict, NoReturn

from .hub import Hub, Shutdown
from .launch import Launch
from .session import Checkpoint, Session, outcome
from .system import Refusal
from .wire import Request, encode

CHECKPOINT_LIMIT = 16
LABEL_CHARACTERS = 128

Content = Dict[str, Any]


class Invalid(Exception):
    """The request is at fault. The text is a sentence for the user."""


def failure(name: str, text: str) -> Content:
    return {"status": "error", "ename": name, "evalue": text, "traceback": []}


def describe(death: dict[str, int]) -> str:
    if "signal" in death:
        return f"Python was ended by signal {death['signal']}"
    return f"Python exited with code {death['code']}"


class Front:
    def __init__(self, launch: Launch, hub: Hub) -> None:
        self.hub = hub
        self.wire = hub.wire
        self.session = Session(launch, hub)
        self.named: dict[str, Checkpoint] = {}
        self.before: Content | None = None  # A death that no block has reported yet.
        self.handlers: dict[str, Callable[[Request], Content]] = {
            "execute_request": self.execute,
            "kernel_info_request": lambda request: hub.kernel_info,
            "comm_info_request": lambda request: {"comms": {}},
            "complete_request": self.query,
            "inspect_request": self.query,
            "is_complete_request": self.query,
            "history_request": self.query,
            "cellkeep_variables_request": self.query,
            "cellkeep_checkpoint_request": self.checkpoint,
            "cellkeep_checkpoints_request": self.list_checkpoints,
            "cellkeep_rollback_request": self.roll_back,
            "cellkeep_drop_request": self.drop,
            "cellkeep_fork_request": self.fork,
        }

    def serve(self) -> NoReturn:
        hub, session = self.hub, self.session
        try:
            while True:
                session.end_stale()
                self.ensure_worker()
                if hub.requests and not self.wire.backlog:
                    self.handle(hub.requests[0])
                elif session.due and not hub.requests:
                    session.ensure_automatic()
                elif session.automatic and session.automatic.death:
                    session.retake_killed()
                else:
                    hub.turn(math.inf, [hub.worker])
        except Shutdown as shutdown:
            with suppress(Shutdown):  # A second request cuts the wait short.
                session.shut_down()
            session.end_processes()
            restart = bool(shutdown.request.content.get("restart"))
            self.wire.reply(shutdown.request, {"status": "ok", "restart": restart}, self.pids())
            self.wire.close()
            os._exit(0)

    def pids(self) -> bytes:
        return b'{"cellkeep":{"pids":%a}}' % self.session.pids()

    def ensure_worker(self) -> None:
        self.session.await_worker()
        while self.hub.worker.death:
            self.recover_between_blocks()
            self.session.await_worker()

    def recover_between_blocks(self) -> Content:
        report = {**(self.hub.worker.death or {}), **self.session.recover()}
        if not self.before or self.before["state"] != "lost":
            self.before = report
        if report["state"] == "lost":
            self.wire.publish_status(None, b"starting")
        return report

    def handle(self, request: Request) -> None:
        if request.kind == "shutdown_request":
            raise Shutdown(request)
        self.wire.publish_status(request, b"busy")
        if handler := self.handlers.get(request.kind):
            try:
                content = {"status": "ok", **handler(request)}
            except Invalid as error:
                content = failure("Invalid", str(error))
            except (Refusal, OSError) as error:
                content = failure("Unavailable", f"This could not be done: {error}.")
            if self.hub.worker.death and request.kind != "execute_request":
                report = content["cellkeep"] = self.recover_between_blocks()
                if content["status"] == "error":
                    content["evalue"] += f" The session's state was {report['state']}."
            self.wire.reply(request, content, self.pids())
        self.wire.publish_status(request, b"idle")
        self.hub.requests.popleft()

    def start(self, request: Request, **more: Any) -> bool:
        """Hand a request to the worker. False if it died first, or had to be killed."""
        hub, worker = self.hub, self.hub.worker
        if request.killed and not worker.death:
            raise Refusal("the request was stopped before it began")
        worker.send(request.kind, {**request.content, **more})
        hub.wait(lambda: "started" in worker.answers or worker.death or request.killed)
        if "started" not in worker.answers:
            hub.read_peer(worker)
        if not worker.answers.pop("started", False):
            worker.kill()
            return False
        if request.interrupted:
            worker.signal(signal.SIGINT)
        hub.interruptible = True
        return True

    def finish(self) -> Content | None:
        answered = self.session.await_answer()
        self.hub.interruptible = False
        self.hub.capture.drain(final=True)
        return json.loads(self.hub.worker.answers.pop("reply")) if answered else None

    def query(self, request: Request) -> Content:
        content = self.finish() if self.start(request) else None
        if content is None:
            raise Refusal(describe(self.hub.worker.death or {}))
        return content

    def start_block(self, request: Request, atomic: bool) -> tuple[bool, int]:
        """Start a block, with its checkpoint. Returns whether it started, and its number."""
        session, content = self.session, request.content
        counted = not content.get("silent") and content.get("store_history", True)
        for is_retry in (False, True):  # The worker may turn out to have died while idle.
            if is_retry:
                self.ensure_worker()
            if session.wanted or atomic:
                session.ensure_automatic()
            self.hub.capture.begin(request)
            started = self.start(request, execution_count=session.execution_count + 1)
            if started or request.killed:
                break
        session.execution_count += bool(counted and content["code"].strip())
        return started, session.execution_count

    def execute(self, request: Request) -> Content:
        session, code = self.session, request.content.get("code")
        if request.aborted:
            return {"status": "aborted"}
        if not isinstance(code, str):
            raise Invalid("The request has no code.")
        options = request.metadata.get("cellkeep")
        atomic = isinstance(options, dict) and bool(options.get("atomic"))
        try:
            started, count = self.start_block(request, atomic)
        except Refusal as refusal:
            stopped = failure("KeyboardInterrupt", str(refusal))
            return self.conclude(request, stopped, outcome("kept"), session.execution_count)
        if not request.content.get("silent"):
            echo = encode({"code": code, "execution_count": count})
            self.wire.publish("execute_input", request, echo, self.pids())
        content = self.finish() if started else None
        if content is None:
            death = self.hub.worker.death or {}
            content = failure("Died", describe(death) + ".")
            report = {"died": death, **session.recover()}
        else:
            report = content.get("cellkeep", {})
            failed = content["status"] != "ok" or request.interrupted
            report.update(session.undo() if atomic and failed else outcome("kept"))
        if report["state"] == "kept":
            session.state_changed()
        return self.conclude(request, content, report, count)

    def conclude(self, request: Request, content: Content, report: Content, count: int) -> Content:
        report["interrupted"] = request.interrupted
        if self.before:
            report["before"], self.before = self.before, None
        if content["status"] != "ok" and request.content.get("stop_on_error", True):
            for queued in self.hub.requests:
                queued.aborted = True
        return {**content, "execution_count": count, "cellkeep": report}

    def label(self, request: Request, known: bool) -> str:
        label = request.content.get("label")
        if not (
            isinstance(label, str) and 0 < len(label) <= LABEL_CHARACTERS and label.isprintable()
        ):
            raise Invalid(f"A label is 1 to {LABEL_CHARACTERS} printable characters.")
        if known and label not in self.named:
            names = ", ".join(map(repr, self.named)) or "none"
            raise Invalid(f"There is no checkpoint {label!r}. The session has: {names}.")
        return label

    def forget_dead(self) -> None:
        for label, checkpoint in list(self.named.items()):
            if checkpoint.death:
                self.session.drop(self.named.pop(label))

    def checkpoint(self, request: Request) -> Content:
        label = self.label(request, known=False)
        self.forget_dead()
        if label not in self.named and len(self.named) >= CHECKPOINT_LIMIT:
            raise Invalid(
                f"A session keeps at most {CHECKPOINT_LIMIT} checkpoints; drop one first."
            )
        checkpoint = self.session.take()
        if label in self.named:
            self.session.drop(self.named.pop(label))
        self.named[label] = checkpoint
        return {"label": label}

    def list_checkpoints(self, request: Request) -> Content:
        self.forget_dead()
        listed = [
            {"label": label, "execution_count": each.execution_count, "created": each.created}
            for label, each in self.named.items()
        ]
        return {"checkpoints": listed, "limit": CHECKPOINT_LIMIT}

    def roll_back(self, request: Request) -> Content:
        label = self.label(request, known=True)
        notes = self.session.wake(self.named[label])
        self.before = None
        return {"label": label, "not_restored": notes}

    def drop(self, request: Request) -> Content:
        label = self.label(request, known=True)
        self.session.drop(self.named.pop(label))
        return {"label": label}

    def fork(self, request: Request) -> Content:
        order: Content = {"fresh": bool(request.content.get("fresh"))}
        for name in ("connection_file", "supervisor_socket", "supervisor_program", "work_dir"):
            path = order[name] = request.content.get(name)
            if name == "work_dir" and path is None:
                continue
            exists = os.path.isdir if name == "work_dir" else os.path.exists
            if not isinstance(path, str) or not exists(path):
                raise Refusal(f"the {name.replace('_', ' ')} {path!r} does not exist")
            order[name] = os.path.abspath(path)
        return {"not_restored": self.session.fork(order)}
