"""A real JupyterLab, in a real browser, that has joined a sandboxed session of a model's."""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from browser import chromium
from playwright.sync_api import expect
from suites import PATIENCE, wait_until

from ..client import text_of

TOKEN = "a-token-for-this-test"
CELLS = [
    "import ipywidgets\n"
    "@ipywidgets.interact(n=(0, 10))\n"
    "def scale(n):\n"
    "    global scaled\n"
    "    scaled = n * factor\n"
    "    print('scaled to', scaled)",
    "from tqdm.notebook import tqdm\nfor _ in tqdm(range(7)): pass",
    "import numpy, plotly.graph_objects as go\ngo.FigureWidget(go.Bar(y=numpy.array([1., 3, 2])))",
]
QUIET = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
    "--ServerApp.terminals_enabled=False",
    "--ServerApp.allow_root=True",
    "--no-browser",
]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The address of a JupyterLab on the folder `notebooks`."""
    for name in ("CONFIG_DIR", "DATA_DIR", "RUNTIME_DIR"):
        monkeypatch.setenv(f"JUPYTER_{name}", str(tmp_path / name))
    monkeypatch.setenv("CELLKEEP_SESSION_DIR", str(tmp_path / "sessions"))
    (tmp_path / "notebooks").mkdir()
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", "--port=0", *QUIET]
    environment = os.environ | {"JUPYTER_TOKEN": TOKEN}

    def address():
        return next(
            (
                json.loads(text)["url"]
                for path in (tmp_path / "RUNTIME_DIR").glob("jpserver-*.json")
                if (text := path.read_text()).endswith("}")
            ),
            None,
        )

    with subprocess.Popen(command, cwd=tmp_path / "notebooks", env=environment) as process:
        try:
            wait_until(address)
            yield address()
        finally:
            process.terminate()


def test_a_slider_moves_in_a_sandboxed_session(cellkeep, lab, serve, tmp_path):
    model = serve("--sandbox")
    model.run("factor = 100")
    subprocess.run([cellkeep, "session", "jupyter", "mcp-default"], check=True)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "cellkeep-session-mcp-default", "display_name": "it"}
    nbformat.write(notebook, tmp_path / "notebooks/joined.ipynb")

    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 1100})
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(f"{lab}lab/tree/joined.ipynb?token={TOKEN}")
        expect(page.get_by_text("Session mcp-default (cellkeep) | Idle")).to_be_visible()
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        outputs = page.locator(".jp-OutputArea")
        expect(outputs.get_by_text("scaled to 500")).to_be_visible()
        expect(outputs.get_by_text("7/7")).to_be_visible()
        expect(page.locator(".barlayer .point")).to_have_count(3)

        page.locator(".noUi-handle").press("ArrowRight")
        expect(outputs.get_by_text("scaled to 600")).to_be_visible()
        answer = text_of(model.call("execute", code="scaled"))
        assert answer.startswith("600\n")
        assert "used a widget" in answer

        model.fail("execute", code="scale.widget.children[0].value = 9; __import__('os')._exit(1)")
        model.run("scale.widget.children[0].value -= 4")
        expect(page.locator(".widget-readout")).to_have_text("2")
        page.locator(".noUi-handle").press("ArrowRight")
        expect(outputs.get_by_text("scaled to 300")).to_be_visible()
