"""Make a manylinux wheel with its C libraries inside: make.py PROCESSOR WORK_FOLDER OUT_FOLDER.

For the processor "any" it makes the client's wheel, which has no C.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import from_conda
import from_debian
from libraries import Libraries

ROOT = Path(__file__).resolve().parents[2]
SOURCE_FOLDERS = ["cli", "executors", "formats", "kernel_client", "servers", "sessions", "support"]
PROVIDERS = {"x86_64": from_conda.prepare, "aarch64": from_debian.prepare}
# Debian's copyright files point to these, and do not repeat them.
COMMON_LICENCES = Path("/usr/share/common-licenses")
NOTICE = """\
This wheel has libraries from these packages inside, unchanged but for their names. Each is a file
in cellkeep.libs, and can be replaced by another build. Their licences are in the folders here.

{packages}

The supervisor, a program inside libcellkeep.so and cellkeep, is linked statically with Debian's
glibc (LGPL-2.1-or-later). Building cellkeep from its source links it with any other version.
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


def build(folder: Path, *settings: str, **variables: str) -> Path:
    run_module(
        "build",
        *("--wheel", "--no-isolation", "--skip-dependency-check", "--outdir", folder),
        *(f"--config-setting=setup-args={each}" for each in settings),
        ROOT,
        **variables,
    )
    return only_entry(folder)


def compile_against(libraries: Libraries, folder: Path) -> Path:
    build(folder, "-Dbundled=true", *libraries.meson_arguments, **libraries.build_variables)
    # Python reaches the library through ctypes, so one wheel serves every version.
    tags = ["--python-tag=py3", "--abi-tag=none"]
    run_module("wheel", "tags", "--remove", *tags, only_entry(folder))
    return only_entry(folder)


def loaded_on_demand() -> set[str]:
    sources = (each for folder in SOURCE_FOLDERS for each in (ROOT / folder).rglob("*.c"))
    soname = re.compile(r'"(lib[\w-]+\.so\.\d+)"')
    return {name for each in sources for name in soname.findall(each.read_text())}


def link_all(tree: Path, libraries: Libraries) -> None:
    """auditwheel bundles only what is linked, and renames it. So each library that is loaded on
    demand gets an empty one that links it, which support/library.c loads in its place."""
    native = tree / "_cellkeep"
    for name in loaded_on_demand():
        link = [libraries.compiler, "-shared", "-nostdlib", "-Wl,--no-as-needed"]
        subprocess.run([*link, libraries.find(name), "-o", native / f"load-{name}"], check=True)
    # These two still look in the folder that they were built against.
    for name in ("cellkeep", "libcellkeep.so"):
        subprocess.run(["patchelf", "--remove-rpath", native / name], check=True)


def add_licences(tree: Path, libraries: Libraries) -> None:
    (folder,) = (each / "licenses/bundled" for each in tree.glob("*.dist-info"))
    # auditwheel has put a hash into each name.
    left = {re.sub(r"-[0-9a-f]{8}(?=\.)", "", each.name) for each in tree.glob("cellkeep.libs/*")}
    lines = []
    for package in libraries.packages():
        if left & package.file_names:
            left -= package.file_names
            lines.append(f"{package.name} {package.origin}")
            copy_into(package.licences, folder / package.name)
    if left:
        raise SystemExit(f"no package, and so no licence, is known for {sorted(left)}")
    copy_into(Path("/usr/share/doc/libc6/copyright"), folder / "glibc")
    copy_into(COMMON_LICENCES, folder / COMMON_LICENCES.name)
    (folder / "README.txt").write_text(NOTICE.format(packages="\n".join(lines)))


def copy_into(source: Path, folder: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, folder)
    else:
        folder.mkdir(parents=True)
        shutil.copy(source, folder)


def make_manylinux(libraries: Libraries, scratch: Path) -> Path:
    plain = unpack(compile_against(libraries, scratch / "compiled"), scratch / "plain")
    link_all(plain, libraries)
    run_module(
        "auditwheel",
        *("repair", "--plat", libraries.platform_tag, "--only-plat"),
        *("--wheel-dir", scratch / "repaired", pack(plain, scratch / "linked")),
        AUDITWHEEL_LD_LIBRARY_PATH=":".join(map(str, libraries.folders)),
    )
    whole = unpack(only_entry(scratch / "repaired"), scratch / "whole")
    add_licences(whole, libraries)
    return pack(whole, scratch / "final")


def main() -> None:
    processor, work, output = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        if processor == "any":
            wheel = build(Path(scratch, "client"), "-Dclient=true")
        else:
            wheel = make_manylinux(PROVIDERS[processor](Path(work).resolve()), Path(scratch))
        Path(output).mkdir(parents=True, exist_ok=True)
        print(shutil.copy(wheel, output))


if __name__ == "__main__":
    main()
