"""A kernel that Jupyter can run. It hangs on Unix sockets, has no stdin or control channel, and
goes idle before it echoes the code."""

import json
import sys
import time

import zmq
from jupyter_client.session import Session

with open(sys.argv[1]) as file:
    connection = json.load(file)
if connection["transport"] != "tcp":
    time.sleep(600)
session = Session(key=connection["key"].encode())
context = zmq.Context()
shell, iopub = context.socket(zmq.ROUTER), context.socket(zmq.PUB)
for socket, name in ((shell, "shell_port"), (iopub, "iopub_port")):
    socket.bind(f"tcp://{connection['ip']}:{connection[name]}")
while True:
    sender, request = session.recv(shell, mode=0)
    kind = request["msg_type"].replace("request", "reply")
    session.send(shell, kind, {"status": "ok"}, request, sender)
    # Packed beforehand, so that no pause comes between them.
    late = [session.msg("status", {"execution_state": "idle"}, request)] + [
        session.msg("stream", {"name": "stdout", "text": letter}, request)
        for letter in request["content"].get("code", "")
    ]
    for frames in [session.serialize(message) for message in late]:
        iopub.send_multipart(frames)
