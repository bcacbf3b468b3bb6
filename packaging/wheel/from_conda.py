"""The libraries for x86-64, from conda-forge."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from libraries import Libraries, Package

# Paths that the libraries have built in, such as that of OpenSSL's settings, lead below here. Only
# root could put anything there.
BUILT_IN_PREFIX = "/opt/cellkeep"
# conda-forge has no md4c. Debian's needs nothing but an old glibc.
FROM_DEBIAN = {"libmd4c0": "libmd4c.so.0", "libmd4c-html0": "libmd4c-html.so.0"}
DEBIAN_FOLDER = Path("/usr/lib/x86_64-linux-gnu")


def install(prefix: Path) -> None:
    wanted = Path(__file__).with_name("x86_64.txt")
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
    shutil.copy(wanted, stamp)


def packages_in(prefix: Path) -> Iterator[Package]:
    for path in sorted((prefix / "conda-meta").glob("*.json")):
        record = json.loads(path.read_text())
        yield Package(
            record["name"],
            f"{record['version']}, conda-forge's build {record['build']} ({record['license']})",
            frozenset(Path(each).name for each in record["files"]),
            Path(record["extracted_package_dir"], "info/licenses"),
        )
    for name, soname in FROM_DEBIAN.items():
        show = ["dpkg-query", "--show", "--showformat=${Version}", name]
        yield Package(
            name,
            f"{subprocess.check_output(show, text=True)}, from Debian",
            frozenset([soname]),
            Path("/usr/share/doc", name, "copyright"),
        )


def prepare(prefix: Path) -> Libraries:
    install(prefix)
    for soname in FROM_DEBIAN.values():
        shutil.copy(DEBIAN_FOLDER / soname, prefix / "lib")
    return Libraries(
        platform_tag="manylinux_2_34_x86_64",
        folders=[prefix / "lib"],
        compiler="cc",
        build_variables={
            "PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig"),
            "CFLAGS": f"-I{prefix}/include",
            "LDFLAGS": f"-L{prefix}/lib -Wl,-rpath-link,{prefix}/lib",
        },
        meson_arguments=[],
        packages=lambda: packages_in(prefix),
    )
