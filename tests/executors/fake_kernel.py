"""A kernel for faults that real ones will not make on demand.

A block is Python that is run with this module's names in reach, and sends what it likes. Unless it
calls `stay_silent()`, a proper reply and an idle message follow.
"""

import hmac
import json
import os
import signal
import sys
from pathlib import Path

import zmq

connection = json.loads(Path(sys.argv[1]).read_text())
context = zmq.Context()


def bind(name, kind):
    socket = context.socket(kind)
    socket.sndhwm = 0
    socket.bind(f"ipc://{connection['ip']}-{connection[name + '_port']}")
    return socket


shell, control, stdin = (bind(name, zmq.ROUTER) for name in ("shell", "control", "stdin"))
iopub = bind("iopub", zmq.PUB)
identity, request, silent = b"", {}, False


def frames(kind, content, key=connection["key"], header=None, parent=None, metadata=None):
    """Parts that are bytes go out as they are."""
    parts = [
        {"msg_type": kind, "msg_id": os.urandom(8).hex()} if header is None else header,
        request if parent is None else parent,
        metadata or {},
        content,
    ]
    parts = [part if isinstance(part, bytes) else json.dumps(part).encode() for part in parts]
    signature = hmac.new(key.encode(), b"".join(parts), "sha256").hexdigest()
    return [b"<IDS|MSG>", signature.encode(), *parts]


def publish(kind, content, **changes):
    iopub.send_multipart([b"topic", *frames(kind, content, **changes)])


def say(text, **changes):
    publish("stream", {"name": "stdout", "text": text}, **changes)


def reply(content, **changes):
    kind = request["msg_type"].replace("request", "reply")
    shell.send_multipart([identity, *frames(kind, content, **changes)])


def idle(**changes):
    publish("status", {"execution_state": "idle"}, **changes)


def stay_silent():
    global silent
    silent = True


def ready():
    Path("ready").touch()


def await_interrupt_request():
    while json.loads(control.recv_multipart()[3])["msg_type"] != "interrupt_request":
        continue


signal.signal(signal.SIGINT, signal.SIG_IGN)
while True:
    identity, _, _, raw_header, _, _, raw_content = shell.recv_multipart()
    request, silent = json.loads(raw_header), False
    publish("status", {"execution_state": "busy"})
    if request["msg_type"] == "execute_request":
        publish("execute_input", {})
        exec(json.loads(raw_content)["code"])
    if not silent:
        reply({"status": "ok", "language_info": {"name": "fake"}})
        idle()
