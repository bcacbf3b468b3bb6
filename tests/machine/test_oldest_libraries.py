"""The build keeps to the oldest libraries that it accepts, and the manual names them."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NEWER_THAN_JANSSON_2_13 = re.compile(
    r"json_object_(getn|setn\w*|deln|iter_key_len)|json_\w+_funcs2"
)


def test_the_manual_names_the_versions_that_the_build_demands():
    build = (ROOT / "meson.build").read_text().replace("yaml-0.1", "libyaml")
    demanded = re.findall(r"^  '(\w+)(?:': '| )([\d.]+)'", build, re.MULTILINE)
    manual = " ".join((ROOT / "docs/guides/installing.md").read_text().split())
    assert ("jansson", "2.13") in demanded and ("glibc", "2.34") in demanded
    assert [each for each in demanded if " ".join(each) not in manual] == []


def test_nothing_newer_than_jansson_2_13_is_called(cellkeep):
    programs = [cellkeep, cellkeep.parent / "packaging/libcellkeep.so"]
    listing = subprocess.check_output(["nm", "--dynamic", "--undefined-only", *programs], text=True)
    called = re.findall(r"\bjson_\w+", listing)
    assert "json_object_get" in called
    assert list(filter(NEWER_THAN_JANSSON_2_13.fullmatch, called)) == []
