"""What a script or an agent relies on: flags, JSON fields and MCP tools."""

import json
import os
import subprocess

from suites import PATIENCE, PYTHON
from usage import read_help

FILLED_BY_THE_KERNEL = (".language_info", ".kernelspec")
# Uses of a session, in an order that works. Each is run with --json.
SESSION_STEPS = [
    "list",
    "vars held",
    "checkpoint held label",
    "checkpoints held",
    "rollback held label",
    "drop held label",
    "interrupt held",
    "export held held.ipynb",
    "restart held",
]


def flags(program):
    for command in read_help(str(program)).walk():
        verb = " ".join(["cellkeep", *command.words])
        for word in command.operands:
            yield f"verb {verb} {word}", True
        for flag in command.flags:
            for spelling in flag.spellings:
                yield f"flag {verb} {spelling}", "takes a value" if flag.value else "stands alone"
            for choice in flag.choices:
                yield f"flag {verb} --{flag.name} {choice}", True


def fields(name, value):
    """Each field at any depth, and its type wherever the sample is not null."""
    yield name, True
    if value is not None:
        is_number = type(value) in (int, float)
        yield f"{name} is {'number' if is_number else type(value).__name__}", True
    if isinstance(value, dict) and not name.endswith(FILLED_BY_THE_KERNEL):
        for key, item in value.items():
            yield from fields(f"{name}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from fields(f"{name}[]", item)


def json_fields(program, scratch):
    homes = {"CELLKEEP_SESSION_DIR": str(scratch / "s"), "XDG_CACHE_HOME": str(scratch / "cache")}

    def run(*words):
        done = subprocess.run(
            [program, *words, "--json"],
            cwd=scratch,
            env=os.environ | homes,
            stdout=subprocess.PIPE,
            timeout=PATIENCE,
            check=False,
        )
        return json.loads(done.stdout.splitlines()[-1])

    yield from fields("json fatal", run("run", "--timeout", "never"))
    status = run("session", "start", "held", "--python", PYTHON)
    try:
        yield from fields("json status", status)
        for code in ("rows = [1]; print(rows); rows", "1 / 0"):
            yield from fields("json result", run("run", "--session", "held", "-c", code))
        for verb, *operands in map(str.split, SESSION_STEPS):
            yield from fields(f"json session {verb}", run("session", verb, *operands))
    finally:
        stopped = run("session", "stop", "held")
    yield from fields("json session stop", stopped)


def schema_facts(name, schema):
    yield name, schema.get("type")
    if "properties" in schema:
        yield f"{name} requires", sorted(schema.get("required", []))
    for choice in schema.get("enum", []):
        yield f"{name} may be {choice}", True
    for key, inner in schema.get("properties", {}).items():
        yield from schema_facts(f"{name}.{key}", inner)


def mcp_tools(program, scratch):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}}
    output = subprocess.check_output(
        [program, "mcp", "--python", PYTHON],
        input=json.dumps(request).encode() + b"\n",
        cwd=scratch,
        timeout=PATIENCE,
    )
    for tool in json.loads(output)["result"]["tools"]:
        yield from schema_facts(f"tool {tool['name']}", tool["inputSchema"])
