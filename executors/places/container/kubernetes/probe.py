"""The two ends of the check that a cluster keeps a Pod off the network.

`listen` is a Pod's main process. `reach ADDRESS` and `miss ADDRESS` connect to it until they see
what their name says, and then write "yes", or "no" if they never do. The answer follows its size.
"""

import os
import signal
import socket
import struct
import sys
import time

PORT = 8764
# All in seconds. A network plugin takes a moment to act on a new policy, Pod or label.
PATIENCE = 15
CONNECT_TIMEOUT = 0.25
LISTENER_LIFE = 120
# One lost packet must not pass for a policy.
MISSES_IN_A_ROW = 3


def listen() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(LISTENER_LIFE)
    with socket.create_server(("", PORT), family=family, dualstack_ipv6=both) as server:
        # A full backlog would drop connections, as a policy does.
        while True:
            server.accept()[0].close()


def connects(address: str) -> bool:
    try:
        socket.create_connection((address, PORT), CONNECT_TIMEOUT).close()
    except OSError:
        return False
    return True


def comes_to(aim: str, address: str) -> bool:
    deadline = time.monotonic() + PATIENCE
    misses = 0
    while time.monotonic() < deadline:
        misses = 0 if connects(address) else misses + 1
        if misses == (0 if aim == "reach" else MISSES_IN_A_ROW):
            return True
        time.sleep(0.05)
    return False


if sys.argv[1] == "listen":
    listen()
else:
    answer = b"yes" if comes_to(*sys.argv[1:]) else b"no"
    sys.stdout.buffer.write(struct.pack("!I", len(answer)) + answer)
