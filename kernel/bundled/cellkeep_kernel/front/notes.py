"""Words on what became of the state, for a client such as JupyterLab that has none of its own."""

from __future__ import annotations

from typing import Any

from .wire import Request, Wire, encode


def describe(death: dict[str, int]) -> str:
    if "signal" in death:
        return f"Python was ended by signal {death['signal']}"
    return f"Python exited with code {death['code']}"


def tell_state(report: dict[str, Any]) -> str:
    if report["state"] == "lost":
        return f"All variables and imports are lost ({report['reason']})."
    missing = ", ".join(report["not_restored"])
    text = "Variables are restored to how they were after the previous cell; files are not."
    return f"{text} Not restored: {missing}." if missing else text


def publish_note(
    wire: Wire,
    request: Request,
    content: dict[str, Any],
    report: dict[str, Any],
    was_unprotected: bool,
) -> None:
    sentences = []
    if before := report.get("before"):
        sentences += [f"Before this cell: {describe(before)}.", tell_state(before)]
    if report["unprotected"] and not was_unprotected:
        sentences.append(f"Checkpoints have stopped: {report['unprotected']}.")
        sentences += [f"{report['remedy']}."] if report["remedy"] else []
    elif was_unprotected and not report["unprotected"]:
        sentences.append("Checkpoints are being taken again.")
    if sentences:
        text = f"[cellkeep: {' '.join(sentences)}]\n"
        wire.publish("stream", request, encode({"name": "stderr", "text": text}))
    if "died" in report:
        content["traceback"] = [f"[cellkeep: {content['evalue']} {tell_state(report)}]"]
        error = {name: content[name] for name in ("ename", "evalue", "traceback")}
        wire.publish("error", request, encode(error))
