"""Runs a command whose Docker context is a TLS server here, and prints what the server was asked.

The context names no authority, so only the system's can vouch for that server."""

import hashlib
import http.server
import json
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path


class Engine(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, flush=True)
        self.send_error(500)


folder, *command = sys.argv[1:]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(f"{folder}/cert.pem", f"{folder}/key.pem")
server = http.server.HTTPServer(("127.0.0.1", 0), Engine)
server.socket = tls.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()

with tempfile.TemporaryDirectory() as config:
    digest = hashlib.sha256(b"far").hexdigest()
    meta = Path(config, "contexts/meta", digest, "meta.json")
    meta.parent.mkdir(parents=True)
    endpoint = {"Host": f"tcp://127.0.0.1:{server.server_port}"}
    meta.write_text(json.dumps({"Name": "far", "Endpoints": {"docker": endpoint}}))
    shutil.copytree(folder, Path(config, "contexts/tls", digest, "docker"))
    variables = os.environ | {"DOCKER_CONFIG": config, "DOCKER_CONTEXT": "far"}
    subprocess.run(command, env=variables, stdout=sys.stderr)
