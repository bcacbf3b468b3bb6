"""What a model reads of real libraries' tables, charts and errors."""

import json
from pathlib import Path

import pytest

FRAME = "import pandas as pd; df = pd.DataFrame({'city': ['Oslo', 'Bern'], 'n': [3, 4]})\n"
BARS = "alt.Chart({}, title='Towns').mark_bar().encode(x='city:N', y='n:Q')"
BLOCKS = {
    "key error": FRAME + "df['town']",
    "styled": "df.style.set_caption('Towns').hide().highlight_max('n').format('{:.1f}', 'n')",
    "plotly": "import plotly.graph_objects as go\n"
    "go.Figure(go.Bar(y=[3, 4]), {'title': 'Towns'}).show('plotly_mimetype+notebook')",
    "altair": "import altair as alt\n" + BARS.format("df"),
    "bad chart": "display({'application/vnd.vegalite.v5+json': {'mark': 'odd'}}, raw=True)",
    "renderer": "import sys; 'vl_convert' in sys.modules",
    "huge error": "print('noise\\n' * 9000); raise LookupError('x' * (3 << 20))",
}


@pytest.mark.parametrize("kernel", [[], ["--kernel", "python3"]], ids=["bundled", "stock"])
def test_what_libraries_show(command, kernel):
    code = [word for block in BLOCKS.values() for word in ("-c", block)]
    results = command.json("run", "--keep-going", *kernel, *code, code=1)
    result = dict(zip(BLOCKS, results, strict=True))
    lines = {name: each["output"].splitlines() for name, each in result.items()}

    assert len(lines["key error"]) <= 10
    assert lines["key error"][-1] == "KeyError: 'town'"
    assert any(line.endswith("2 df['town']") for line in lines["key error"])

    assert lines["styled"][:4] == ["Towns", "| city | n |", "| Oslo | 3.0 |", "| Bern | 4.0 |"]

    [saved] = result["plotly"]["files"]
    remedy = "for a picture, install kaleido and Chrome"
    assert lines["plotly"] == [f'[Plotly chart "Towns" (bar), saved {saved}; {remedy}]']
    assert json.loads(Path(saved).read_text())["data"][0]["y"] == [3, 4]

    picture, page = result["altair"]["files"]
    assert lines["altair"] == [f'[Vega chart "Towns" (bar), saved {picture} and {page}]']
    assert Path(picture).read_bytes().startswith(b"\x89PNG")
    assert result["bad chart"]["status"] == "ok"
    [line] = lines["bad chart"]
    assert "; drawing it failed: " in line
    assert lines["renderer"] == ["False"]

    assert result["huge error"]["error"]["name"] == "LookupError"
    assert lines["huge error"][-1] == "[cellkeep: The error is LookupError.]"
    assert "[2097152 characters left out]" in result["huge error"]["outputs"][-1]["evalue"]


def test_variables_set_modules_apart_and_show_first_keys(command):
    command("session", "start", "s")
    code = "import os, json as j; few = {'a': 1, 2: 3}; many = dict.fromkeys(range(9))"
    command("run", "--session", "s", "-c", code)
    _, few, many, modules = command("session", "vars", "s").stdout.splitlines()
    assert few.endswith("keys 'a', 2")
    assert many.endswith("keys 0, 1, 2, 3, 4, 5, 6, 7, ...")
    assert modules == "Modules: os, json as j"
