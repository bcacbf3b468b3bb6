"""A kernel's half of an injected call (core/injected_call.h). It runs outside the user's names."""

import json
import socket
import sys
from importlib import import_module
from typing import Any

from IPython.core.getipython import get_ipython

SIZE_DIGITS = 16
SEND_ROOM = 2 << 20  # As in core/injected_call.c.
MOST_CHARACTERS = 2000


def receive(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise EOFError("the caller has gone")
        data += more
    return data


def call(shell: Any, path: bytes) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(True)  # Whatever default the user's code has set.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_ROOM)
        connection.connect(path)
        order = json.loads(receive(connection, int(receive(connection, SIZE_DIGITS))))
        # See offer.py. Code may have replaced the one that imported this module.
        importer: Any = next(each for each in sys.meta_path if hasattr(each, "cellkeep_sources"))
        importer.cellkeep_sources.update(order["sources"])
        function = getattr(import_module(order["module"]), order["function"])
        return function(shell, connection, order["arguments"])


def serve(path: bytes) -> None:
    """Nothing is raised, since IPython would keep the traceback, and with it all the data."""
    shell: Any = get_ipython()
    try:
        outcome = {"answer": call(shell, path)}
    except BaseException as error:
        outcome = {"failure": f"{type(error).__name__}: {error}"[:MOST_CHARACTERS]}
    shell.payload_manager.write_payload({"source": "cellkeep", **outcome})
