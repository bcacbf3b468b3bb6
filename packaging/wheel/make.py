"""Make a manylinux wheel that has its C libraries inside: make.py WORK_FOLDER OUTPUT_FOLDER."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import libraries

ROOT = Path(__file__).resolve().parents[2]
PLATFORM = f"manylinux_2_34_{platform.machine()}"
NOTICE = """This wheel has these libraries inside, unchanged but for their names. Each is a file of its own
in cellkeep.libs, and can be replaced by another build. Their licences are in the folders here.

{packages}

The supervisor, a program inside libcellkeep.so and cellkeep, is linked statically with glibc
(LGPL-2.1-or-later). Building cellkeep from its source links it with any other version.
"""


def run_module(module: str, *arguments: str | Path, **variables: str) -> None:
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode:
        raise SystemExit(done.stdout.decode(errors="replace"))


def only_entry(folder: Path) -> Path:
    (entry,) = folder.iterdir()
    return entry


def unpack(wheel: Path, folder: Path) -> Path:
    run_module("wheel", "unpack", "--dest", folder, wheel)
    return only_entry(folder)


def pack(tree: Path, folder: Path) -> Path:
    folder.mkdir()
    run_module("wheel", "pack", "--dest-dir", folder, tree)
    return only_entry(folder)


def compile_against(prefix: Path, folder: Path) -> Path:
    run_module(
        "build",
        *("--wheel", "--no-isolation", "--skip-dependency-check", "--outdir", folder),
        "--config-setting=setup-args=-Dbundled=true",
        ROOT,
        PKG_CONFIG_LIBDIR=str(prefix / "lib/pkgconfig"),
        CFLAGS=f"-I{prefix}/include",
        LDFLAGS=f"-s -L{prefix}/lib -Wl,-rpath-link,{prefix}/lib",
    )
    # Python reaches the library through ctypes, so one wheel serves every version.
    run_module(
        "wheel", "tags", "--remove", "--python-tag=py3", "--abi-tag=none", only_entry(folder)
    )
    return only_entry(folder)


def loaded_on_demand() -> set[str]:
    sources = (
        each for each in ROOT.glob("[!.]*/**/*.c") if "tests" not in each.parts[len(ROOT.parts) :]
    )
    return {
        name for each in sources for name in re.findall(r'"(lib[\w-]+\.so\.\d+)"', each.read_text())
    }


def add_loaders(tree: Path, prefix: Path) -> None:
    """auditwheel bundles only what is linked, and renames it. So each library that is loaded on
    demand gets an empty one that links it, which support/library.c loads in its place."""
    for name in loaded_on_demand():
        link = ["cc", "-shared", "-nostdlib", "-Wl,--no-as-needed", prefix / "lib" / name]
        subprocess.run([*link, "-o", tree / f"_cellkeep/load-{name}"], check=True)


def add_licences(tree: Path, prefix: Path) -> None:
    (folder,) = (each / "licenses/bundled" for each in tree.glob("*.dist-info"))
    lines = libraries.copy_licences(prefix, list((tree / "cellkeep.libs").iterdir()), folder)
    (folder / "glibc").mkdir()
    shutil.copy("/usr/share/doc/libc6/copyright", folder / "glibc")
    shutil.copy("/usr/share/common-licenses/LGPL-2.1", folder / "glibc")
    (folder / "README.txt").write_text(NOTICE.format(packages="\n".join(lines)))


def main() -> None:
    work, output = (Path(each).resolve() for each in sys.argv[1:])
    prefix = work / "libraries"
    libraries.fetch(prefix)
    with tempfile.TemporaryDirectory(dir=work) as name:
        scratch = Path(name)
        plain = unpack(compile_against(prefix, scratch / "compiled"), scratch / "plain")
        add_loaders(plain, prefix)
        run_module(
            "auditwheel",
            *("repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir", scratch / "repaired"),
            pack(plain, scratch / "with-loaders"),
            AUDITWHEEL_LD_LIBRARY_PATH=str(prefix / "lib"),
        )
        whole = unpack(only_entry(scratch / "repaired"), scratch / "whole")
        add_licences(whole, prefix)
        output.mkdir(parents=True, exist_ok=True)
        print(shutil.copy(pack(whole, scratch / "final"), output))


if __name__ == "__main__":
    main()
