"""Adds a picture for a model to a chart that only a browser would draw, and to an image that is
too large; and shows a figure only once. The stock kernel runs this file too."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

DRAWING_SECONDS = 30
# Models' APIs refuse an image with a longer side.
LONGEST_SIDE = 8000
REDUCED_SIDE = 4000
REDUCED_KEY = "cellkeep/reduced"
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

# For the start of a MIME type: its renderer, and code that makes `png` from `chart`.
RENDERERS = {
    "application/vnd.plotly.v1": (
        "kaleido",
        "import plotly.io; png = plotly.io.to_image(chart, 'png', validate=False)",
    ),
    "application/vnd.vegalite.": (
        "vl_convert",
        "import vl_convert; png = vl_convert.vegalite_to_png(chart)",
    ),
    "application/vnd.vega.": (
        "vl_convert",
        "import vl_convert; png = vl_convert.vega_to_png(chart)",
    ),
}
PROGRAM = """
import sys; sys.path[:] = sys.argv[1:]
import base64, json, os
chart, answer = json.load(sys.stdin), os.fdopen(os.dup(1), 'wb')
os.dup2(2, 1)
try:
    {draw}
except Exception as error:
    sys.exit('\\n' + ' '.join(str(error).split()))
answer.write(base64.b64encode(png)); answer.close()
"""


class NoPictureError(Exception):
    pass


def draw(code: str, chart: object) -> str:
    """In a process of its own: a renderer heeds no interrupt, and its threads and its hundreds of
    megabytes would stay in the session."""
    import subprocess

    try:
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM.format(draw=code), *filter(None, sys.path)],
            input=json.dumps(chart, default=str).encode(),
            capture_output=True,
            timeout=DRAWING_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise NoPictureError(f"it took over {DRAWING_SECONDS} s") from None
    except (OSError, TypeError, ValueError) as error:
        raise NoPictureError(str(error)) from None
    if done.returncode or not done.stdout:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise NoPictureError(last_line or f"the renderer ended with code {done.returncode}")
    return done.stdout.decode()


def with_picture(data: dict[str, Any], metadata: Any) -> tuple[dict[str, Any], Any]:
    if "image/png" in data or "cellkeep" in (metadata or {}):
        return data, metadata
    for kind, chart in data.items():
        for start, (renderer, code) in RENDERERS.items():
            if str(kind).startswith(start) and find_spec(renderer):
                try:
                    return {**data, "image/png": draw(code, chart)}, metadata
                except NoPictureError as error:
                    return data, {**(metadata or {}), "cellkeep": {"no_picture": str(error)}}
    return data, metadata


def reduce_image(image: Any) -> str | None:
    """As a PNG in base64, or None if it is small enough."""
    import base64
    import io
    from importlib import import_module

    content = base64.b64decode(image) if isinstance(image, str) else image
    with import_module("PIL.Image").open(io.BytesIO(content)) as picture:
        if max(picture.size) <= LONGEST_SIDE:
            return None
        reduced = picture.convert("RGBA")
    reduced.thumbnail((REDUCED_SIDE, REDUCED_SIDE))
    file = io.BytesIO()
    reduced.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def with_reduced_copy(data: dict[str, Any], metadata: Any) -> tuple[dict[str, Any], Any]:
    """In the metadata, so that the saved file and a notebook still show the whole image."""
    image = next((data[kind] for kind in IMAGE_TYPES if kind in data), None)
    if image is None or REDUCED_KEY in (metadata or {}):
        return data, metadata
    try:
        reduced = reduce_image(image)
    except Exception:  # Pillow is missing, or cannot read it. Neither may fail the block.
        return data, metadata
    return data, {**(metadata or {}), REDUCED_KEY: {"image/png": reduced}} if reduced else metadata


def altair_description(value: Any) -> dict[str, Any]:
    """By default Altair shows only HTML, with the description inside a script."""
    altair = sys.modules.get("altair")
    if not issubclass(type(value), getattr(altair, "TopLevelMixin", ())):
        return {}
    chart = value.to_dict(validate=False, context={"pre_transform": False})
    version = getattr(altair, "SCHEMA_VERSION", "v5").partition(".")[0]
    return {f"application/vnd.vegalite.{version}+json": chart}


def close_shown_figure(shell: Any, value: Any) -> None:
    """The inline backend is about to show each open figure, and then to close it."""
    inline: Any = sys.modules.get("matplotlib_inline.backend_inline")
    if (
        inline
        and issubclass(type(value), getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))
        and inline.flush_figures in shell.events.callbacks["post_execute"]
        and inline.show._draw_called
        and inline.InlineBackend.instance().close_figures
        and shell.ast_node_interactivity == "last_expr"
    ):
        inline.Gcf.destroy_fig(value)


def show_figures_once(shell: Any) -> None:
    """Jupyter shows a figure twice if it is a block's last value."""
    format_result = shell.displayhook.compute_format_data

    def format_and_close(value: Any) -> Any:
        data, metadata = format_result(value)
        if any(kind.startswith("image/") for kind in data):
            with suppress(AttributeError):  # Another version of the backend.
                close_shown_figure(shell, value)
        return data, metadata

    shell.displayhook.compute_format_data = format_and_close


def draw_charts(shell: Any) -> None:
    """Values pass the formatter, and what a library has formatted itself only the publisher."""
    format_value, publish = shell.display_formatter.format, shell.display_pub.publish

    def format_with_picture(value: Any, *arguments: Any, **options: Any) -> Any:
        data, metadata = format_value(value, *arguments, **options)
        if "text/html" in data:
            data.update(altair_description(value))
        return with_reduced_copy(*with_picture(data, metadata))

    def publish_with_picture(data: Any, metadata: Any = None, *more: Any, **options: Any) -> Any:
        if isinstance(data, dict):
            data, metadata = with_reduced_copy(*with_picture(data, metadata))
        return publish(data, metadata, *more, **options)

    shell.display_formatter.format = format_with_picture
    shell.display_pub.publish = publish_with_picture
    show_figures_once(shell)
