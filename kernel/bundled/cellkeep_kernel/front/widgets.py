"""Requests that carry a Jupyter client's comm messages to the worker."""

from __future__ import annotations

import json
from binascii import a2b_base64
from typing import TYPE_CHECKING, Any

from ..shared.system import Refusal
from .notes import describe
from .wire import Diversion, Request

if TYPE_CHECKING:
    from .front import Front

MESSAGE_KINDS = ("comm_open", "comm_msg", "comm_close")
# Those of ipywidgets' methods that only ask.
QUESTIONS = ("request_state", "request_states")


def ask_worker(front: Front, request: Request, **order: Any) -> dict[str, Any]:
    front.loop.capture.begin(request)
    context = {**front.block_context(request), **order}
    started = front.start(request, "cellkeep_comms_request", **context)
    content = front.finish() if started and front.session.await_end() else None
    if content is None:
        raise Refusal(describe(front.loop.worker.death or {}))
    return content


def catch_up(front: Front, request: Request) -> None:
    """Makes the widgets on screen as the worker has them."""
    comms = front.loop.comms
    if comms.is_stale:
        comms.is_stale = False
        ask_worker(front, request, known=list(comms.known))


def deliver(front: Front, request: Request, message: dict[str, Any]) -> dict[str, Any]:
    """The callbacks are the user's code, and so have a checkpoint before and after them."""
    protection, content = front.protection, message["content"]
    catch_up(front, request)
    front.loop.comms.note(
        message["type"], str(content.get("comm_id")), str(content.get("target_name"))
    )
    if protection.wanted:
        protection.ensure_automatic()
    answer = ask_worker(front, request, message=message)
    protection.drop_automatic()
    return answer


def take_from_own_client(front: Front, request: Request) -> None:
    message = {"type": request.kind, "content": request.content, "buffers": request.buffers}
    deliver(front, request, {**message, "metadata": request.metadata, "id": None})


def read_message(text: str) -> dict[str, Any]:
    given = json.loads(text)
    if given["type"] not in MESSAGE_KINDS:
        raise ValueError(given["type"])
    return {
        "type": given["type"],
        "id": given.get("id"),
        "content": dict(given["content"]),
        "metadata": dict(given.get("metadata", {})),
        "buffers": [a2b_base64(each) for each in given.get("buffers", [])],
    }


def is_use(message: dict[str, Any]) -> bool:
    data = message["content"].get("data")
    is_question = isinstance(data, dict) and data.get("method") in QUESTIONS
    return message["type"] == "comm_msg" and not is_question


def take_from_joined_client(front: Front, request: Request) -> dict[str, Any]:
    """Answers with all that was published for it, since it is not in a block."""
    comms, wire = front.loop.comms, front.wire
    try:
        message = read_message(text) if (text := request.content.get("text")) else None
    except (ValueError, LookupError, TypeError):
        raise Refusal("the text is not a comm message") from None
    is_new = request.content.get("is_new") or not comms.has_client
    if is_new:  # It will ask for the widgets that there are.
        comms.lose_track()
        comms.is_stale, comms.has_client = False, True
        comms.known = ask_worker(front, request).get("comms", {})
    diversion = wire.diversion = Diversion(takes_output=bool(message))
    try:
        comms.listen()
        catch_up(front, request)
        answer = deliver(front, request, message) if message else {}
    finally:
        wire.diversion = None
    messages = [
        json.loads(content)
        if kind == "cellkeep_comm"
        else {"type": kind, "content": json.loads(content)}
        for kind, content in diversion.messages
    ]
    was_used = bool(message and is_use(message))
    problem = answer.get("evalue") if answer.get("status") == "error" else None
    return {**comms.info(), "messages": messages, "used": was_used, "problem": problem}
