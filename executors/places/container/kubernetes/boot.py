"""Becomes the supervisor in a Pod, whose image need have nothing but Python.

It writes the processor's type and the image's variables. It then reads the code's variables and the
supervisor's program. Each part follows its size, and strings end with a NUL.
"""

import os
import signal
import socket
import struct
import sys
import time

folder, patience = sys.argv[1:]


def read_exactly(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(1)
    return data


def read_part() -> bytes:
    return read_exactly(struct.unpack("!I", read_exactly(4))[0])


def write_part(data: bytes) -> None:
    sys.stdout.buffer.write(struct.pack("!I", len(data)) + data)
    sys.stdout.buffer.flush()


def tell_main_process() -> None:
    with socket.socket(socket.AF_UNIX) as caller:
        while caller.connect_ex(folder + "/hold"):
            time.sleep(0.005)
        caller.sendall(b"%d" % os.getpid())


# The link may be cut at any moment, and until the supervisor runs only this would end the Pod.
signal.alarm(int(patience))
tell_main_process()
# Python adds to os.environ as it starts.
with open("/proc/self/environ", "rb") as variables:
    write_part(os.uname().machine.encode() + b"\0" + variables.read())
environment = dict(entry.split(b"=", 1) for entry in read_part().split(b"\0")[:-1])
os.makedirs(folder + "/home", exist_ok=True)
program = folder + "/supervisor"
with open(program, "wb") as file:
    file.write(read_part())
os.chmod(program, 0o755)
signal.alarm(0)
os.execve(program, [program, "container", patience], environment)
