"""A server of --tools that fails is the operator's business, and stops no owner's work."""

import json
import sys
from pathlib import Path

from serving import text_of

SCRIPTED = str(Path(__file__).parent.parent / "python/scripted_server.py")
UNLESS_BROKEN = 'if [ -e broken ]; then echo "bad key $KEY" >&2; exit 1; fi; exec "$@"'


def test_its_stderr_goes_to_the_operator_and_sessions_still_start(serve, tmp_path):
    program = [sys.executable, SCRIPTED, "plain"]
    servers = {
        "good": {"command": program[0], "args": program[1:]},
        "shop": {
            "command": "sh",
            "args": ["-c", UNLESS_BROKEN, "sh", *program],
            "env": {"KEY": "hunter2"},
        },
        "far": {"url": "http://127.0.0.1:9/mcp"},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    server = serve("--tools", str(tmp_path / "mcp.json"))
    assert "'far' of --tools is left out" in server.notices
    assert server.alice.run("tools.shop.get_x()") == "'get-x'"

    (tmp_path / "broken").touch()
    for code in ("tools.shop.die()", "tools.shop.get_x()"):
        told = server.alice.fail("execute", code=code)
        assert "ConnectionError" in told and "hunter2" not in told
    told = text_of(server.bob.call("execute", code="tools.good.get_x()"))
    assert "'get-x'" in told and "tools.shop are missing" in told and "hunter2" not in told
    assert "the token is hunter2" in server.notices and "bad key hunter2" in server.notices
