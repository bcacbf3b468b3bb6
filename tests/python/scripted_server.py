"""An MCP server with the faults and oddities that the SDK's will not show on demand."""

import json
import os
import signal
import sys
import time

MODE = sys.argv[1]
ODD = {"type": "object", "properties": {"max-count": {"type": "integer"}, "from": {}}}
PAGES = [
    [{"name": "echo", "inputSchema": {**ODD, "required": ["from"], "additionalProperties": True}}],
    [{"name": name, "inputSchema": {}} for name in ("get-x", "get_x", "import", "hidden")],
    [{"name": name, "inputSchema": {}} for name in ("die", "flood", "chatter", "grow", "wrong")],
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "die":
        sys.exit("the token is hunter2")
    while name in ("flood", "chatter"):
        os.write(1, b"x" * 65536 if name == "flood" else b'{"method":"noise"}\n' * 1000)
    if name == "grow":
        PAGES[0].append({"name": "grown", "inputSchema": {}})
        send(method="notifications/tools/list_changed")
    if name == "echo":
        send(id="asked", method="ping")
        assert json.loads(input()) == {"jsonrpc": "2.0", "id": "asked", "result": {}}
        return {"content": [], "structuredContent": arguments}
    return {"content": [{"type": "text", "text": name}]}


def list_tools(cursor):
    if cursor == "" and MODE == "empty-is-refused":
        return {"error": {"code": -32602, "message": "no such cursor"}}
    page = 1 if cursor == "" and MODE == "empty-is-next" else int(cursor or 0)
    more = {"nextCursor": str(page + 1)} if page < 2 or MODE == "endless" else {}
    if (MODE, page) in [("empty-is-next", 0), ("empty-is-first", 2), ("empty-is-refused", 2)]:
        more = {"nextCursor": ""}
    return {"result": {"tools": PAGES[page] if page < 3 else [], **more}}


def serve():
    print("Starting {up}...", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        params = request.get("params", {})
        if request["method"] == "tools/list":
            send(id=request["id"], **list_tools(params.get("cursor")))
        elif params.get("name") == "wrong":
            send(id=request["id"], error={"code": -32602, "message": "that is wrong"})
        elif request["method"] == "tools/call":
            send(id=request["id"], result=call(params["name"], params["arguments"]))
        elif "id" in request:
            send(id=request["id"], result={})


def refuse_the_handshake():
    """And then be the server that the other arguments name, which has seen nothing yet."""
    with open(0, "rb", buffering=0, closefd=False) as requests:
        send(id=json.loads(requests.readline())["id"], error={"code": -32601, "message": "no"})
    os.execv(sys.executable, [sys.executable, *sys.argv[2:]])


if MODE == "stateless":
    refuse_the_handshake()
if MODE == "foreign":
    CITY = {"properties": {"城市": {"type": "string"}, "\ufb01le №": {}}}
    PAGES = [[{"name": name, "inputSchema": CITY}] for name in ("echo", "查询-天气", "長" * 40)]
if MODE == "broken":
    sys.exit("no database")
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if MODE != "silent":
    serve()
time.sleep(600 if MODE in ("silent", "stubborn") else 0)
