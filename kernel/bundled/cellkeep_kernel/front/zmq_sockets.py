"""A kernel's five ZeroMQ sockets."""

from __future__ import annotations

from typing import Any, Iterator

import zmq

IOPUB_QUEUE_MESSAGES = 64
# Plain integers, because arithmetic on pyzmq's enums costs more than sending a frame.
NOW, MORE, READABLE = int(zmq.DONTWAIT), int(zmq.SNDMORE), int(zmq.POLLIN)


class ZmqSocket:
    def __init__(self, context: zmq.Context[Any], kind: int, address: str, secret: bytes) -> None:
        self.raw = context.socket(kind)
        self.raw.linger = 100 if kind == zmq.PUB else 1000  # For the reply to a shutdown.
        if kind == zmq.PUB:
            self.raw.setsockopt(zmq.XPUB_NODROP, 1)
            self.raw.setsockopt(zmq.SNDHWM, IOPUB_QUEUE_MESSAGES)
        else:
            self.raw.setsockopt(zmq.ROUTER_HANDOVER, 1)
        if secret:
            self.raw.setsockopt(zmq.CURVE_SECRETKEY, secret)
            self.raw.setsockopt(zmq.CURVE_SERVER, 1)
        self.raw.bind(address)
        self.descriptor: int = self.raw.getsockopt(zmq.FD)
        # The descriptor signals edges only, and sending can swallow one.
        self.unchecked = True

    def send(self, frames: list[bytes]) -> None:
        self.unchecked = True
        send = zmq.backend.Socket.send
        try:
            for frame in frames[:-1]:
                send(self.raw, frame, NOW | MORE)
            send(self.raw, frames[-1], NOW)
        except zmq.Again:
            raise BlockingIOError from None

    def arrivals(self) -> Iterator[list[bytes]]:
        while self.raw.get(zmq.EVENTS) & READABLE:
            frames = [self.raw.recv(copy=False)]
            while frames[-1].more:
                frames.append(self.raw.recv(copy=False))
            yield [frame.bytes for frame in frames]
        self.unchecked = False


class ZmqSockets:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.context: zmq.Context[Any] = zmq.Context()

        def bind(name: str, kind: int = zmq.ROUTER) -> ZmqSocket:
            transport = settings.get("transport", "tcp")
            separator = ":" if transport == "tcp" else "-"
            address = f"{transport}://{settings['ip']}{separator}{settings[name + '_port']}"
            secret = settings.get("curve_secretkey", "").encode()
            return ZmqSocket(self.context, kind, address, secret)

        iopub = bind("iopub", zmq.PUB)
        heartbeat, stdin, control, shell = map(bind, ("hb", "stdin", "control", "shell"))
        self.channels = shell, iopub, stdin, control, heartbeat

    def close(self) -> None:
        self.context.destroy()
