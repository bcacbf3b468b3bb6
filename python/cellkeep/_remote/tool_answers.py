"""Ending a block's calls to tools, from the threads that serve them."""

from contextlib import suppress
from typing import Any

from .._errors import BusyError
from .files import Upload, value_upload
from .link import Gone, Link, Unreachable
from .session import Session

# A resumed session counts its calls anew, so a late answer must go to the link that it is for.
Key = tuple[Link, int]


class RemoteAnswerer:
    def __init__(self, session: Session) -> None:
        self.session = session

    def end(self, key: Key, kind: str, upload: Upload | None = None, **fields: Any) -> None:
        link, call = key
        patience = self.session.patience()
        with suppress(Gone, Unreachable):
            while True:
                try:
                    link.ask({"type": kind, "call": call, **fields}, patience, upload)
                    return
                except BusyError as refusal:
                    patience.wait(refusal)

    def answer(self, call_id: Key, value: bytes) -> None:
        self.end(call_id, "answer-call", value_upload([memoryview(value)]))

    def fail(self, call_id: Key, exception: bytes, message: bytes) -> None:
        self.end(call_id, "fail-call", exception=exception.decode(), text=message.decode())

    def refuse(self, call_id: Key, reason: bytes) -> None:
        self.end(call_id, "refuse-call", text=reason.decode())

    def pass_on(self, call_id: Key) -> None:
        self.end(call_id, "pass-call")
