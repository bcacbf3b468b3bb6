"""What programs for E2B expect of a Python kernel. It runs before any other preload code."""

from __future__ import annotations

import json
import os
import sys
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Callable

folder_entered = "."
lasting_given: dict[str, str] = {}
displaced: dict[str, str | None] = {}


def settle(
    folder: str,
    names: list[str],
    values: list[str],
    passing_names: list[str],
    passing_values: list[str],
) -> None:
    """See language_write_settling."""
    global folder_entered
    while displaced:
        name, earlier = displaced.popitem()
        os.environ.pop(name, None)
        if earlier is not None:
            os.environ[name] = earlier
    if folder != folder_entered:
        os.makedirs(folder, exist_ok=True)
        os.chdir(folder)
        folder_entered = folder
    for index, name in enumerate(names):
        if lasting_given.get(name) != values[index]:
            os.environ[name] = lasting_given[name] = values[index]
    for index, name in enumerate(passing_names):
        displaced[name] = os.environ.get(name)
        os.environ[name] = passing_values[index]


def is_a(value: object, module: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def plain(value: Any) -> Any:
    if is_a(value, "pandas", "Series") or is_a(value, "pandas", "Index"):
        raise TypeError("this would lose its labels")
    if value is getattr(sys.modules.get("pandas"), "NaT", None):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value.tolist()


def cell(value: Any) -> Any:
    if value is sys.modules["pandas"].NA:
        return None
    try:
        return plain(value)
    except (AttributeError, TypeError):
        return str(value)


def as_json(value: object, convert: Callable[[Any], Any]) -> Any:
    """NaN and the infinities become null, as they do in E2B."""
    return json.loads(json.dumps(value, default=convert), parse_constant=lambda _: None)


def further_formats(value: Any) -> dict[str, Any]:
    if is_a(value, "pandas", "DataFrame"):
        columns = {str(name): values for name, values in value.to_dict(orient="list").items()}
        return {"application/vnd.e2b.data+json": as_json(columns, cell)}
    if is_a(value, "matplotlib.figure", "Figure"):
        chart = import_module("e2b_charts").chart_figure_to_dict(value)
        return {"application/vnd.e2b.chart+json": as_json(chart, plain)}
    if isinstance(value, (dict, list)):
        return {"application/json": as_json(value, plain)}
    return {}


def add_formats(formatter: Any) -> None:
    format_value = formatter.format

    def format_further(value: Any, *arguments: Any, **options: Any) -> Any:
        data, metadata = format_value(value, *arguments, **options)
        try:
            return {**further_formats(value), **data} if data else data, metadata
        except Exception:  # The package is missing, or the value has no such form.
            return data, metadata

    formatter.format = format_further


def show_saved_images(module: Any) -> None:
    save = module.Image.save

    @wraps(save)
    def save_and_show(image: Any, fp: Any, *arguments: Any, **options: Any) -> None:
        save(image, fp, *arguments, **options)
        if isinstance(fp, str):
            import_module("IPython.display").display(image)

    module.Image.save = save_and_show


class PillowFinder:
    """Waits for the import, which most sandboxes never make."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "PIL.Image" else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_change(module: Any) -> None:
            execute(module)
            show_saved_images(module)

        spec.loader.exec_module = execute_and_change
        return spec  # type: ignore[no-any-return]


add_formats(import_module("IPython").get_ipython().display_formatter)
if "PIL.Image" in sys.modules:
    show_saved_images(sys.modules["PIL.Image"])
else:
    sys.meta_path.insert(0, PillowFinder())
