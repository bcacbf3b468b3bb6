"""What the bundled kernel, the stock one and commands must all do, in each interpreter."""

import json
import subprocess

import pytest
from suites import PATIENCE

SCRIPTS = {
    "raises.py": "defined = 'before'\nraise KeyError('in' + 'side')",
    "says.py": "raise SystemExit('no ' + 'input')",
    "three.py": "raise SystemExit(3)",
    "zero.py": "raise SystemExit(0)",
    "cells.ipy": "%run raises.py",
}
INSIDE = "KeyError: 'inside'"
RAISE = "raise KeyError('in' + 'side')"
# A block, its exit code, and what its output has exactly once.
NESTED = [
    ("%run raises.py\nprint('ran' + ' on')", 1, INSIDE),
    ("defined", 0, "before"),
    ("%run -m raises", 1, INSIDE),
    ("%run cells.ipy", 1, INSIDE),
    ("%run says.py", 1, "no input"),
    ("print('exits')\n%run three.py", 3, "exits"),
    ("%run zero.py\n%run -e three.py\nprint('goes on')", 0, "goes on"),
    ("try:\n    %run three.py\nexcept SystemExit as error: print('got', error)", 0, "got 3"),
    (f"%%capture held\nprint('kept')\n{RAISE}", 1, INSIDE),
    ("held.stdout", 0, "kept"),
    ("%%capture\n%run says.py", 1, "no input"),
    ("%%capture\n1 +", 1, "invalid syntax"),
    (f"%%time\n{RAISE}", 1, INSIDE),
    (f"print(get_ipython().run_cell({RAISE!r}).success)", 1, INSIDE),
    ("%nonesuch", 1, "UsageError"),
    ("%%capture\n%nonesuch", 1, "UsageError"),
    ("def f(local):\n    %time print(local * 2)\nf('ab')", 0, "abab"),
    ("class Odd:\n    def _repr_html_(self): 1 / 0\n%time display(Odd())", 0, "by zero"),
]
POOLS = """
import concurrent.futures, multiprocessing
offset = 1
def square(n): return n * n + offset
with multiprocessing.Pool(2) as pool: print(pool.map(square, [2, 3]))
with concurrent.futures.ProcessPoolExecutor(2) as pool: print(*pool.map(square, [4]))
"""
OWN_METHOD = """
import multiprocessing
multiprocessing.set_start_method('spawn'); print(multiprocessing.get_start_method())
"""


@pytest.fixture
def run(cellkeep, python, tmp_path):
    def run_blocks(flags, blocks):
        command = [cellkeep, "run", "--keep-going", "--json", "--python", python, *flags]
        command += ["--timeout", str(PATIENCE), *(word for code in blocks for word in ("-c", code))]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        results = [json.loads(line) for line in done.stdout.splitlines()]
        assert len(results) == len(blocks), done.stderr
        return results

    return run_blocks


@pytest.mark.parametrize("flags", [[], ["--kernel", "python3"]], ids=["bundled", "stock"])
def test_pools_and_nested_failures_in_a_kernel(run, tmp_path, flags):
    for name, text in SCRIPTS.items():
        (tmp_path / name).write_text(text)
    pools, *results = run(flags, [POOLS, *(code for code, _, _ in NESTED)])
    assert pools["output"] == "[5, 10]\n17\n"
    for (code, exit_code, text), result in zip(NESTED, results, strict=True):
        output = result["output"]
        assert (result["exit_code"], output.count(text)) == (exit_code, 1), (code, output)
        assert not any(noise in output for noise in ("ran on", "Warning", "cellkeep_")), output


def test_pools_in_a_command(run):
    results = run(["--executor", "command"], [POOLS, OWN_METHOD])
    assert [each["output"] for each in results] == ["[5, 10]\n17\n", "spawn\n"]


# With one Chinese letter, so rare that hardly any font has it.
INSTALL_FONT = """
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
pen = TTGlyphPen(None)
pen.moveTo((0, 0)); pen.lineTo((400, 700)); pen.lineTo((800, 0)); pen.closePath()
font, names, shape = FontBuilder(1000), ['.notdef', 'letter'], pen.glyph()
font.setupGlyphOrder(names); font.setupCharacterMap({0x2A6D6: 'letter'})
font.setupGlyf(dict.fromkeys(names, shape))
font.setupHorizontalMetrics(dict.fromkeys(names, (800, 0)))
font.setupHorizontalHeader(ascent=800, descent=-200)
font.setupNameTable({'familyName': 'Rare', 'styleName': 'Regular', 'psName': 'Rare'})
font.setupOS2(); font.setupPost(); font.save('fonts/rare.ttf')
"""
DRAWING = """
import io, matplotlib.figure, matplotlib.font_manager, warnings
matplotlib.font_manager.X11FontDirectories.append('fonts')
def draw(title, kind='png'):
    figure, file = matplotlib.figure.Figure(), io.BytesIO()
    figure.subplots().set_title(title)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter('always')
        figure.savefig(file, format=kind)
    return 'boxes' if any('Glyph' in str(each.message) for each in warned) else file.getvalue()
"""


@pytest.mark.parametrize("flags", [[], ["--kernel", "python3"]], ids=["bundled", "stock"])
def test_a_chart_takes_missing_letters_from_any_font(run, tmp_path, flags):
    (tmp_path / "fonts").mkdir()
    *_, drawn, named = results = run(
        flags,
        [
            DRAWING + "plain = draw('a'); draw('a \\U0002a6d6');",
            INSTALL_FONT,
            "print([draw('a \\U0002a6d6', kind) == 'boxes' for kind in ('png', 'pdf', 'svg')])\n"
            "print(draw('a') == plain, matplotlib.rcParams['font.family'])",
            "matplotlib.rcParams['font.family'] = 'Nonesuch'\n"
            "print(draw('\\U0002a6d6') == 'boxes')",
        ],
    )
    assert [each["exit_code"] for each in results] == [0] * 4, results
    assert drawn["output"] == "[False, False, False]\nTrue ['sans-serif']\n"
    assert named["output"].count("Font family 'Nonesuch' not found") == 1
    assert "False" in named["output"] and len(named["output"]) < 500
