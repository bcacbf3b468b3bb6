"""The libraries for Arm, from a tree of Debian's packages that tools/wheel has unpacked."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from libraries import Libraries, Package

TRIPLET = "aarch64-linux-gnu"
CROSS_FILE = """
[binaries]
c = '{triplet}-gcc'
ar = '{triplet}-ar'
strip = '{triplet}-strip'
pkgconfig = 'pkg-config'
pkg-config = 'pkg-config'

[built-in options]
c_args = ['--sysroot={root}', '-idirafter', '{root}/usr/include/{triplet}']
c_link_args = ['--sysroot={root}', '-Wl,-rpath-link,{folders}']

[properties]
sys_root = '{root}'
pkg_config_libdir = ['{root}/usr/lib/{triplet}/pkgconfig', '{root}/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


def keep_links_inside(root: Path, folder: Path) -> None:
    for link in folder.iterdir():
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), folder))


def packages_in(root: Path) -> Iterator[Package]:
    for archive in sorted(root.glob("var/cache/apt/archives/*.deb")):
        show = ["dpkg-deb", "--show", str(archive)]
        name, version = subprocess.check_output(show, text=True).split()
        name = name.partition(":")[0]
        listing = subprocess.check_output(["dpkg-deb", "--contents", archive], text=True)
        yield Package(
            name,
            f"{version}, from Debian",
            frozenset(Path(line.split()[5]).name for line in listing.splitlines()),
            root / "usr/share/doc" / name / "copyright",
        )


def prepare(root: Path) -> Libraries:
    folders = [root / "usr/lib" / TRIPLET, root / "lib" / TRIPLET]
    keep_links_inside(root, folders[0])
    cross_file = root / "cross.ini"
    search = ":".join(map(str, folders))
    cross_file.write_text(CROSS_FILE.format(triplet=TRIPLET, root=root, folders=search))
    return Libraries(
        # auditwheel takes no name of a tag for another processor, and finds the oldest that fits.
        platform_tag="auto",
        folders=folders,
        compiler=f"{TRIPLET}-gcc",
        build_variables={"_PYTHON_HOST_PLATFORM": "linux-aarch64"},
        meson_arguments=[f"--cross-file={cross_file}"],
        packages=lambda: packages_in(root),
    )
