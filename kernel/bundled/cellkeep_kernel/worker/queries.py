"""Requests that look at the session without running a block."""

from __future__ import annotations

from typing import Any, Callable, Dict

from .imports import work_dir_hidden

Content = Dict[str, Any]


def cursor(request: Content) -> int:
    position = request.get("cursor_pos")
    return len(request["code"]) if position is None else int(position)


def complete(shell: Any, request: Content) -> Content:
    completer, code, position = shell.Completer, request["code"], cursor(request)
    from IPython.core.completer import provisionalcompleter, rectify_completions

    with provisionalcompleter():
        found = list(rectify_completions(code, completer.completions(code, position)))
    return {
        "matches": [each.text for each in found],
        "cursor_start": found[0].start if found else position,
        "cursor_end": found[0].end if found else position,
        "metadata": {},
    }


def inspect(shell: Any, request: Content) -> Content:
    with work_dir_hidden():
        from IPython.utils.tokenutil import token_at_cursor

        name = token_at_cursor(request["code"], cursor(request))
        try:
            data = shell.object_inspect_mime(name, detail_level=request.get("detail_level", 0))
        except KeyError:
            return {"found": False, "data": {}, "metadata": {}}
    if not shell.enable_html_pager:
        data.pop("text/html", None)
    return {"found": True, "data": data, "metadata": {}}


def is_complete(shell: Any, request: Content) -> Content:
    status, indent = shell.input_transformer_manager.check_complete(request["code"])
    return {"status": status, **({"indent": " " * indent} if status == "incomplete" else {})}


def history(shell: Any, request: Content) -> Content:
    manager, access = shell.history_manager, request.get("hist_access_type")
    form = {"raw": request.get("raw", True), "output": request.get("output", False)}
    if access == "tail":
        entries = manager.get_tail(request.get("n", 10), include_latest=True, **form)
    elif access == "range":
        span = request.get("session", 0), request.get("start", 1), request.get("stop")
        found = manager.get_range(*span, **form)  # Which calls the current session 0.
        entries = [(session or manager.session_number, *rest) for session, *rest in found]
    else:
        limits = {"n": request.get("n"), "unique": request.get("unique", False)}
        entries = manager.search(request.get("pattern", "*"), **limits, **form)
    return {"history": list(entries)}


def variables(shell: Any, request: Content) -> Content:
    from .variables import list_variables

    return list_variables(shell.user_ns, shell.user_ns_hidden)


HANDLERS: dict[str, Callable[[Any, Content], Content]] = {
    "complete_request": complete,
    "inspect_request": inspect,
    "is_complete_request": is_complete,
    "history_request": history,
    "cellkeep_variables_request": variables,
}
