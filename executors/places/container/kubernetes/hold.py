"""A Pod's main process, which lasts as long as the supervisor does.

The supervisor cannot be the main process itself, since what that prints goes to the Pod's log.
"""

import os
import signal
import socket
import sys
import time

folder, patience = sys.argv[1], float(sys.argv[2])


def await_supervisor() -> int:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(folder + "/hold")
        listener.listen()
        listener.settimeout(patience)
        # It tells its own pid, since older gVisor answers SO_PEERCRED with that of whoever asks.
        with listener.accept()[0] as caller:
            caller.settimeout(patience)
            return int(caller.recv(32))


def state_of(pid: int) -> bytes:
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            return status.read().rpartition(b")")[2].split()[0]
    except (OSError, IndexError):
        return b"Z"


def outlast(pid: int) -> None:
    """A supervisor that code has stopped cannot notice that its client has gone."""
    ran_at = time.monotonic()
    while time.monotonic() - ran_at < patience:
        state = state_of(pid)
        if state == b"Z":
            return
        if state not in b"Tt":
            ran_at = time.monotonic()
        time.sleep(0.25)


signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
# Code could otherwise write to the log through /proc.
for descriptor in 1, 2:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
outlast(await_supervisor())
