"""The C libraries that go into the wheel: fetching them, and finding their licences."""

import json
import re
import shutil
import subprocess
from pathlib import Path

# Paths that the libraries have built in, such as that of OpenSSL's settings, lead below here. Only
# root could put anything there.
BUILT_IN_PREFIX = "/opt/cellkeep"
# auditwheel leaves these to the system, whose own may be older than the others need.
RUNTIMES = {"libstdc++.so.6": "libstdc++-own.so.6", "libgcc_s.so.1": "libgcc_s-own.so.1"}


def fetch(prefix: Path) -> None:
    """Install them into `prefix`, ready to be built against and bundled."""
    wanted = Path(__file__).with_name("libraries.txt")
    stamp = prefix / wanted.name
    if stamp.exists() and stamp.read_text() == wanted.read_text():
        return
    shutil.rmtree(prefix, ignore_errors=True)
    create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
    places = ["--prefix", str(prefix), "--relocate-prefix", BUILT_IN_PREFIX]
    subprocess.run([*create, *places, "--always-copy", "--file", wanted], check=True)
    for description in (prefix / "lib/pkgconfig").glob("*.pc"):
        # Nothing is linked statically, and what that would need is not installed.
        text = re.sub(r"(?m)^Requires\.private:.*$", "", description.read_text())
        description.write_text(text.replace(BUILT_IN_PREFIX, str(prefix)))
    rename_runtimes(prefix / "lib")
    shutil.copy(wanted, stamp)


def rename_runtimes(folder: Path) -> None:
    for name, own_name in RUNTIMES.items():
        (folder / own_name).symlink_to(name)
        subprocess.run(["strip", "--strip-unneeded", (folder / name).resolve()], check=True)
        patchelf("--set-soname", own_name, str(folder / name))
    for library in {each.resolve() for each in folder.glob("*.so.*")}:
        if library.suffix == ".py":
            continue
        for name in RUNTIMES.keys() & patchelf("--print-needed", str(library)).split():
            patchelf("--replace-needed", name, RUNTIMES[name], str(library))


def patchelf(*arguments: str) -> str:
    return subprocess.check_output(["patchelf", *arguments], text=True)


def copy_licences(prefix: Path, bundled: list[Path], folder: Path) -> list[str]:
    """Copy the licences of each bundled library's package, and return a line on each package."""
    # auditwheel puts a hash into each name.
    left = {"lib/" + re.sub(r"-[0-9a-f]{8}(?=\.)", "", each.name) for each in bundled}
    lines = []
    for record in sorted((prefix / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if not (own := left.intersection(package["files"])):
            continue
        left -= own
        info = Path(package["extracted_package_dir"], "info")
        shutil.copytree(info / "licenses", folder / package["name"])
        home = json.loads((info / "about.json").read_text()).get("home", "")
        build = f"conda-forge build {package['build']}"
        lines.append(
            f"{package['name']} {package['version']} ({build}): {package['license']}; {home}"
        )
    if left:
        raise SystemExit(f"no package, and so no licence, is known for {sorted(left)}")
    return lines
