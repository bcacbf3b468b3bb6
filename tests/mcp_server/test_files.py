"""The tools on files, where the work directory is shared and where it is copied."""

import base64
import json
from pathlib import Path

import pytest

from .client import facts_of, text_of
from .conftest import launch

ROOM = 1000
PNG = b"\x89PNG\r\n\x1a\n" + bytes(2 * ROOM)


@pytest.fixture(scope="module", params=["host", "unshared"])
def client(request, cellkeep, tmp_path_factory):
    flags = ["--executor", "command", "--max-output", str(ROOM)]
    if request.param == "unshared":
        cellkeep = Path(cellkeep).parent / "tests/cellkeep-unshared"
        flags.append("--env=CELLKEEP_TEST_PLACE=unshared")
    folder = tmp_path_factory.mktemp("files")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(folder))
        made = launch(cellkeep, folder, flags)
    made.run("true", language="sh")
    yield made
    assert made.close() == 0
    assert list(folder.glob("cellkeep-read-*")) == []


def write(client, path, data):
    client.succeed(
        "write_file", path=path, content=base64.encodebytes(data).decode(), encoding="base64"
    )


def read_parts(client, path, **arguments):
    parts, offset = [], 0
    while True:
        result = client.call("read_file", path=path, offset=offset, **arguments)
        facts, text = result["_meta"]["cellkeep/file"], text_of(result)
        if facts["encoding"] == "text":
            parts.append(text.encode()[: facts["length"]])
        else:
            parts.append(base64.b64decode(text.split("\n")[0], validate=True))
        assert len(text.encode()) < ROOM + 150
        offset += facts["length"]
        if offset == facts["size"]:
            return parts
        assert text.endswith(f"offset {offset} gives the next part]")


def test_code_sees_what_is_written_and_its_deletions_are_told(client):
    text = "\ufeffnaïve\r\n[1]"
    assert "Wrote in/a.txt" in client.succeed("write_file", path="in/a.txt", content=text)
    assert client.succeed("read_file", path="in/a.txt") == text
    result = client.call("execute", code="test ! -x in/a.txt && mv in/a.txt b", language="sh")
    assert (
        text_of(result) == "[cellkeep: ran to its end, with no output; wrote b; deleted in/a.txt]"
    )
    assert facts_of(result)["deleted_files"] == ["in/a.txt"]
    assert (client.work_dir / "b").read_bytes() == text.encode()
    client.succeed("write_file", path="b", content="")
    assert client.succeed("read_file", path="b") == "[cellkeep: the file is empty]"


def test_long_files_come_in_parts(client):
    lines = "".join(f"{n},é\n" for n in range(700)).encode()
    for data in ("€" * 1000).encode(), bytes(range(256)) * 10, "é,a\n".encode("latin-1"), lines:
        write(client, "long", data)
        is_text = data.decode(errors="ignore").encode() == data
        parts = read_parts(client, "long", encoding="text" if is_text else "base64")
        assert b"".join(parts) == data
    assert len(parts) > 1 and all(part.endswith(b"\n") for part in parts)
    assert client.succeed("read_file", path="long", offset=3, length=6).startswith(
        "\n1,é\n[cellkeep: bytes 4 to 9 of "
    )
    assert "whole characters" in client.fail("read_file", path="long", offset=2, length=1)
    assert "past the end" in client.fail("read_file", path="long", offset=10**9)


def test_an_image_is_known_by_its_bytes(client):
    write(client, "plot", PNG)
    _, image = client.call("read_file", path="plot")["content"]
    assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/png", PNG)
    assert b"".join(read_parts(client, "plot", encoding="base64")) == PNG
    write(client, "sound.webp", b"RIFF\0\0\0\0WAVE")
    assert "has 12 bytes. It is not text." in client.succeed("read_file", path="sound.webp")


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b"PK\x03\x04" + bytes(range(256)) * 400, "has 102404 bytes. It is a ZIP archive"),
        ("a,b\n".encode("utf-16") * 9000, "It is text in UTF-16."),
        ("city\nZürich\n".encode("latin-1") * 9000, "A sample:\ncity\nZ\\xfcrich\n"),
        (b"1,a\n" * 200 + b"2,\xe9\n", "1,a\n2,\\xe9\n"),
    ],
    ids=["xlsx", "utf-16", "latin-1", "late latin-1"],
)
def test_other_bytes_are_described_unless_they_are_asked_for(client, data, told):
    write(client, "data", data)
    text = client.succeed("read_file", path="data")
    assert told in text and len(text) < 800
    exact = client.succeed("read_file", path="data", encoding="base64", length=30)
    assert base64.b64decode(exact.split("\n")[0]) == data[:30]


def test_limits_say_what_to_do(client):
    assert "several files" in client.fail("write_file", path="big", content="x" * 16_000_001)
    write(client, "big", PNG)
    client.run("truncate -s 3750001 big", language="sh")
    assert "save a smaller one" in client.fail("read_file", path="big")
    client.run("truncate -s 64000001 big", language="sh")
    assert "up to 64 MB; use execute" in client.fail("read_file", path="./big")
    client.run("rm big", language="sh")
    assert "not base64" in client.fail("write_file", path="big", content="a!", encoding="base64")
    assert '"base64"' in client.fail("write_file", path="big", content="a", encoding="hex")
    for offset in -1, 1.5, "one":
        assert "whole number" in client.fail("read_file", path="big", offset=offset)
    assert "cannot get big: No such file" in client.fail("read_file", path="big")


def test_no_path_leads_outside(client):
    outside = client.work_dir.parent / "outside"
    outside.mkdir()
    (outside / "a").write_text("private")
    client.run(f"ln -s {outside} out; ln -s {outside}/a link", language="sh")
    for path in "..", str(outside), "out/a":
        client.fail("list_files", path=path)
    assert client.succeed("list_files", path="out") == "      link  out\n"
    for path in "../outside/a", f"{outside}/a", "out/a", "link":
        assert "private" not in client.fail("read_file", path=path)
        client.fail("write_file", path=path, content="changed")
    assert [file.read_text() for file in outside.iterdir()] == ["private"]


def test_a_full_folder_does_not_hide_its_neighbours(client):
    client.run("mkdir -p top/a; echo > top/z; cd top/a; touch $(seq 200)", language="sh")
    assert client.succeed("list_files", path="top").startswith(
        "    folder  top/a\n         1  top/z\n[cellkeep: 200 more left out; "
    )
    assert "         0  top/a/1\n" in client.succeed("list_files", path="top/a")


def test_what_cannot_be_copied_back_is_told(client):
    text = client.run("mkfifo pipe", language="sh")
    assert ("pipe was not copied" in text) != (client.work_dir / "pipe").exists()
    assert "a pipe" in client.fail("read_file", path="pipe")


def test_an_export_can_be_read(client):
    client.succeed("export_notebook", path="a.ipynb")
    assert json.loads(b"".join(read_parts(client, "a.ipynb")))["nbformat"] == 4
