"""The Arm wheel under QEMU, with Debian's Python for Arm. Only `./dev test all` runs this."""

import os
import sys

import pytest
from installing import PIP_OPTIONS, ROOT, run

pytestmark = pytest.mark.skipif("CELLKEEP_TEST_QUICK" in os.environ, reason="slow")

# The start of an ELF file for Arm, and which of its bits count.
MAGIC = r"\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00"
MASK = r"\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff"
# From Linux 6.7, a user namespace has its own list of emulators, so the machine's is left alone.
EMULATE = f"""
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf %s ':arm:M::{MAGIC}:{MASK}:'"$0"':OF' >/proc/sys/fs/binfmt_misc/register
exec "$@"
"""
# QEMU has a thread in each process, and restarts it after a fork. On Arm an unknown thread
# ends checkpoints, so it is given the name of one that does likewise.
SESSION = """
import platform, cellkeep
RENAME = '''
import os, platform
for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
    with open(f"/proc/self/task/{thread}/comm", "w") as name:
        name.write("jemalloc_bg_thd")
'''
with cellkeep.Executor(timeout=120, start_timeout=300, env=["QEMU_LD_PREFIX"]) as executor:
    executor.run(RENAME + "x = 41")
    print(platform.machine(), executor.run("platform.machine()").output)
    print(executor.run("x = 0; os.kill(os.getpid(), 9)").state)
    print(executor.run("x + 1").output.split()[0])
    print(executor.run("while True: pass", timeout=2).status)
    print(executor.run("echo shell", language="sh").output.split()[0])
"""


def test_the_arm_wheel_runs_blocks_and_restores_after_a_crash(tmp_path):
    wheel = run(ROOT / "tools/wheel", "aarch64", tmp_path / "dist").strip()
    tree, qemu = ROOT / ".dev/arm-python", ROOT / ".dev/qemu"
    unpack = '. tools/common.sh; need_arm_tree "$0" python3 libstdc++6'
    run("bash", "-c", unpack, tree, cwd=ROOT)
    # Debian 12's QEMU lacks subreapers.
    if not qemu.exists():
        run("micromamba", "create", "-y", "-p", qemu, "-c", "conda-forge", "qemu-execve-aarch64")
    tags = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]
    install = [sys.executable, "-m", "pip", "install", *PIP_OPTIONS, "--only-binary=:all:"]
    run(
        *install,
        *tags,
        "--python-version=3.11",
        "--target",
        tree / "usr/lib/python3/dist-packages",
        "--upgrade",
        wheel,
    )

    emulate = ["unshare", "--map-root-user", "--mount", "sh", "-ec", EMULATE]
    python = [qemu / "bin/qemu-execve-aarch64", tree / "usr/bin/python3"]
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "QEMU_LD_PREFIX": str(tree)}
    printed = run(*emulate, *python, "-c", SESSION, env=variables, cwd=tmp_path)
    assert printed.split() == ["aarch64", "'aarch64'", "restored", "42", "timeout", "shell"]
