"""The kernel's end of Jupyter's comms, for the package `comm`, which ipywidgets uses."""

from __future__ import annotations

import sys
from typing import Any

from .channel import Channel, encode, flush_streams

WIDGET_TARGET = "jupyter.widget"


class Comms:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.has_client = False  # Until then, messages go nowhere.
        self.reopening: str | None = None  # A comm whose next update is to open it instead.
        self.kind: Any = None

    def connect(self, package: Any) -> None:
        def publish_msg(
            comm: Any,
            msg_type: str,
            data: Any = None,
            metadata: Any = None,
            buffers: Any = None,
            **keys: Any,
        ) -> None:
            if self.has_client:
                content = {"comm_id": comm.comm_id, "data": data or {}, **keys}
                self.publish(msg_type, content, metadata or {}, buffers or [])

        if not self.kind:
            self.kind = type("Comm", (package.base_comm.BaseComm,), {"publish_msg": publish_msg})
        package.create_comm = self.kind

    def connect_again(self, ipkernel: Any) -> None:
        """ipykernel puts its own in place as it is imported."""
        if self.kind:
            self.connect(sys.modules["comm"])

    def publish(self, kind: str, content: dict[str, Any], metadata: Any, buffers: Any) -> None:
        if content["comm_id"] == self.reopening:
            version = sys.modules["ipywidgets"].__protocol_version__
            kind, metadata, self.reopening = "comm_open", {"version": version}, None
            content["target_name"] = WIDGET_TARGET
        flush_streams()
        names = kind, str(content["comm_id"]), str(content.get("target_name"))
        pieces = [memoryview(each).tobytes() for each in buffers]
        self.channel.deliver("comm", (*names, encode(content), encode(metadata), pieces))

    def manager(self) -> Any:
        return sys.modules["comm"].get_comm_manager() if self.kind else None

    def open_comms(self) -> dict[str, Any]:
        return dict(self.manager().comms) if self.kind else {}

    def close(self, comm_id: str) -> None:
        self.publish("comm_close", {"comm_id": comm_id, "data": {}}, {}, [])

    def send_whole_state(self, known: set[str]) -> None:
        """After a restore or a rollback. Other comms than widgets' have no state to send."""
        comms = self.open_comms()
        for comm_id in known - comms.keys():
            self.close(comm_id)
        for comm_id, comm in comms.items():
            widget = getattr(comm._msg_callback, "__self__", None)
            if comm.target_name == WIDGET_TARGET and hasattr(widget, "send_state"):
                self.reopening = None if comm_id in known else comm_id
                widget.send_state()  # type: ignore[union-attr]
        self.reopening = None

    def receive(self, message: dict[str, Any], header: dict[str, Any]) -> None:
        manager, kind, content = self.manager(), message["type"], message["content"]
        if kind == "comm_open":
            is_expected = manager and content.get("target_name") in manager.targets
        else:
            is_expected = manager and content.get("comm_id") in manager.comms
        if is_expected:
            buffers = [memoryview(each) for each in message["buffers"]]
            whole = {**message, "header": header, "msg_type": kind, "buffers": buffers}
            getattr(manager, kind)(None, None, whole)
        elif kind == "comm_open":
            self.close(str(content.get("comm_id")))

    def answer(self, request: dict[str, Any], header: dict[str, Any]) -> dict[str, Any]:
        if "known" in request:
            self.send_whole_state(set(request["known"]))
        elif "message" in request:
            self.receive(request["message"], header)
        else:
            return {"comms": {key: each.target_name for key, each in self.open_comms().items()}}
        return {}
