"""Calls as models and clients really send them, and answers as models' APIs take them."""

import base64
import io
import json
import re
from pathlib import Path

import pytest
from PIL import Image
from suites import PYTHON

from .client import text_of


def size_of(part):
    return Image.open(io.BytesIO(base64.b64decode(part["data"]))).size


def test_numbers_and_booleans_may_be_strings(shared):
    shared.run("x = 1")
    shared.fail("execute", code="x = 2; 1 / 0", atomic="True", timeout=" 30.5 ")
    assert shared.run("x", background="false", timeout="null") == "1\n"
    assert "in the background" in shared.run("x + 1", background="true")
    assert shared.succeed("wait", seconds="600").startswith("2\n")
    shared.succeed("write_file", path="digits", content="0123")
    assert shared.succeed("read_file", path="digits", offset="1", length="2").startswith("12\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"timeout": "1,000"}, "timeout must be a number"),
        ({"timeout": "30\0s"}, "timeout must be a number"),
        ({"timeout": "true"}, "timeout must be a number"),
        ({"timeout": "1000"}, "at most 60"),
        ({"background": "maybe"}, "background must be a boolean"),
        ({"sesion": "other"}, "no argument 'sesion'"),
        ({"sessionId": "other"}, "no argument 'sessionId'"),
        ({"toolCallId": "1", "network": True}, "no argument 'network'"),
        ({"code": "```python\n1\n```\n```python\n2\n```"}, "one block"),
        ({"code": "```bash\nls\n```", "language": "python"}, "the fence around code says"),
    ],
)
def test_what_could_mean_two_things_is_refused_by_name(shared, arguments, cause):
    assert cause in shared.fail("execute", **{"code": "1"} | arguments)


@pytest.mark.parametrize(
    "added",
    [
        {"toolCallId": "call_1"},
        {"tool_call_id": "call_1", "explanation": "Multiply.", "cwd": None},
        {"toolCallId": "call_1", "sessionId": "a1", "action": "sendMessage", "chatInput": "Hi"},
    ],
)
def test_what_a_client_adds_is_passed_over(shared, added):
    shared.run("x = 6")
    assert shared.run("x * 7", **added) == "42\n"


@pytest.mark.parametrize(
    ("code", "language", "output"),
    [
        ("```python\nprint(6 * 7)\n```", None, "42\n"),
        ("\n```\r\n6 * 7\r\n```\r\n", None, "42\n"),
        ("~~~py\n6 * 7\n~~~", "python", "42\n"),
        ("```bash\necho $((6 * 7))\n```", None, "42\n"),
        ("```sh\necho $((6 * 7))\n```", "bash", "42\n"),
        ("```\necho $((6 * 7))\n```", "sh", "42\n"),
        ("```python\nprint('''\n```\n''')\n```", None, "\n```\n\n"),
        ("print('''\n```python\n1\n```''')", None, "\n```python\n1\n```\n"),
        ("~~~5", None, "-6\n"),
    ],
)
def test_a_fence_around_the_whole_code_is_taken_off(shared, code, language, output):
    assert shared.run(code, language=language) == output


@pytest.mark.parametrize("content", [{"z": 0.1, "é": [10**30, None]}, [], [{"a": "1.5"}]])
def test_json_as_a_files_content(shared, content):
    shared.succeed("write_file", path="a.json", content=content)
    written = (shared.work_dir / "a.json").read_text()
    assert written == json.dumps(content, ensure_ascii=False) + "\n"
    refusal = shared.fail("write_file", path="a.json", content=content, encoding="base64")
    assert "content must be a string" in refusal


def test_no_option_makes_a_description_too_long_or_is_left_out_of_it(serve):
    hosts = [f"host-{number}.example.com" for number in range(60)]
    client = serve("--sandbox", "--atomic", *(f"--allow-host={host}" for host in hosts))
    tools = client.ask("tools/list")["tools"]
    assert max(len(tool["description"]) for tool in tools) <= 1024
    assert "additionalProperties" not in json.dumps(tools)
    assert tools[0]["description"].endswith(". The description of code has more.")
    rest = tools[0]["inputSchema"]["properties"]["code"]["description"]
    assert ", ".join(hosts) in rest and "atomic" in rest and "Choose a session name" in rest


@pytest.mark.parametrize("flags", [[], ["--kernel", "python3"]], ids=["bundled", "stock"])
def test_a_very_wide_chart_is_scaled_for_the_model_alone(serve, flags):
    code = "import matplotlib.pyplot as p; p.figure(figsize=(130, 2)); p.plot([1, 2]); p.show()"
    result = serve(*flags).call("execute", code=code)
    assert size_of(result["content"][1])[0] == 4000
    path = re.search(r"1 of the images scaled down; saved in full as (\S+)\]", text_of(result))[1]
    with Image.open(path) as whole:
        assert whole.width > 8000


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("png", "RGB", {}),
        ("gif", "P", {}),
        ("jpeg", "RGB", {}),
        ("jpeg", "CMYK", {"progressive": True, "comment": "first"}),
        ("webp", "RGB", {}),
        ("webp", "RGB", {"lossless": True}),
        ("webp", "RGBA", {}),
    ],
)
def test_no_image_has_a_side_over_8000_pixels(shared, kind, mode, options):
    show = f"display({{'image/{kind}': b64encode(open('image', 'rb').read()).decode()}}, raw=True)"
    for size in (8000, 2), (8001, 2), (2, 8001):
        Image.new(mode, size).save(shared.work_dir / "image", kind, **options)
        fits = max(size) == 8000
        read = shared.call("read_file", path="image")
        assert (read["isError"], len(read["content"])) == (not fits, 1 + fits)
        assert fits or "image is over 8000 pixels" in text_of(read)
        shown = shared.call("execute", code="from base64 import b64encode\n" + show)
        assert max(size_of(shown["content"][1])) == (8000 if fits else 4000)


def test_without_pillow_such_an_image_is_named_and_not_shown(serve):
    client = serve()
    Image.new("RGB", (8001, 2)).save(client.work_dir / "wide.png")
    client.run("import sys; sys.modules['PIL.Image'] = None; from IPython.display import Image")
    result = client.call("execute", code="Image('wide.png')")
    assert (result["isError"], len(result["content"])) == (False, 1)
    path = re.search(r"8000 pixels a side; saved in full as (\S+)\]", text_of(result))[1]
    assert Path(path).read_bytes() == (client.work_dir / "wide.png").read_bytes()


def test_dropping_a_checkpoint_makes_room(serve):
    client = serve()
    for number in range(16):
        client.succeed("checkpoint", label=f"c{number}")
    assert "drop one" in client.fail("checkpoint", label="more")
    assert client.succeed("drop_checkpoint", label="c3") == "Dropped checkpoint 'c3'."
    client.succeed("checkpoint", label="more")
    for tool in "rollback", "drop_checkpoint":
        assert "c3" in client.fail(tool, label="c3")


@pytest.mark.parametrize("place", ["--sandbox", "--docker"])
def test_a_closed_place_can_read_its_own_long_output(serve, request, place):
    more = ["--python", PYTHON]
    if place == "--docker":
        more = ["--image", request.getfixturevalue("docker_image")]
    client = serve(place, *more, "--max-output", "1k")
    text = client.run("print('a' * 5000 + 'middle' + 'z' * 5000)")
    path = Path(re.search(r"the whole output is in (\S+)\]", text)[1])
    assert client.succeed("read_file", path=str(path), offset=5000).startswith("middlez")

    other, link = path.with_name("notes.txt"), path.with_name("cellkeep-1-00000000.txt")
    other.write_text("private")
    link.symlink_to(other)
    folder = path.with_name("cellkeep-1-11111111.d")
    folder.mkdir()
    for refused in other, link, folder / "../notes.txt":
        assert "private" not in client.fail("read_file", path=str(refused))
    client.fail("write_file", path=str(path), content="")


@pytest.mark.parametrize("count", [57, 64])
def test_a_session_named_in_emoji_is_saved(serve, tmp_path, count):
    flags = ("--state-dir", str(tmp_path / "state"))
    first = serve(*flags)
    first.run("x = 42", session="😀" * count)
    assert first.close() == 0
    assert serve(*flags).run("x", session="😀" * count).startswith("42\n")


@pytest.mark.parametrize("name", ["a\tb", "a\n", "\r"])
def test_a_name_has_no_tab_or_line_end(shared, name):
    assert "printable" in shared.fail("execute", code="1", session=name)
