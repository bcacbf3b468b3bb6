"""A kubectl whose cluster is busy, and slow to pull. It ends every start at the exec."""

import http.server
import json
import os
import socketserver
import sys
from urllib.parse import urlsplit

PULLS = [("Pulling", "helper"), ("Pulled", "helper"), ("Pulling", "cellkeep")]
EVENTS = [
    {
        "reason": reason,
        "message": f"{reason} the image of {name}",
        "involvedObject": {"fieldPath": f"spec.containers{{{name}}}"},
    }
    for reason, name in PULLS
]
PENDING = {"metadata": {"name": "pod", "resourceVersion": "1"}}
RUNNING = PENDING | {
    "status": {
        "podIP": "127.0.0.1",
        "containerStatuses": [{"name": "cellkeep", "state": {"running": {}}}],
    }
}
refused, answered = set(), set()


class Cluster(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, body, **headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode() + b"\n"
        self.send_response_only(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        kind = "watch" if "watch=1" in self.path else urlsplit(self.path).path.split("/")[-1]
        if kind in os.environ["BUSY_FOR"].split() and kind not in refused:
            refused.add(kind)
            self.answer(429, "Too many requests", **{"Retry-After": os.environ["RETRY_AFTER"]})
        elif kind == "watch" and "events" not in answered:
            self.rfile.read()
        elif kind == "watch":
            self.answer(200, {"type": "MODIFIED", "object": RUNNING})
        elif kind == "exec":
            self.answer(400, {"message": f"got here after {' '.join(sorted(refused))}."})
        else:
            answered.add(kind)
            self.answer(200, PENDING | {"items": EVENTS if kind == "events" else [PENDING]})

    do_POST = do_DELETE = do_GET


if sys.argv[1] == "config":
    print(json.dumps({"clusters": [{"cluster": {"server": "the cluster"}}]}))
else:
    path = sys.argv[-1].removeprefix("--unix-socket=")
    with socketserver.ThreadingUnixStreamServer(path, Cluster) as server:
        print("Starting to serve", flush=True)
        server.serve_forever()
