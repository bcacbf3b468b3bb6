"""`cellkeep serve`, with a Pod for each session."""

import tempfile
from pathlib import Path

from serving import Server


def test_owners_have_pods_of_their_own_which_go_with_the_server(namespace):
    flags = ["--kubernetes", "--image=cellkeep-test", "--namespace", namespace.name]
    with tempfile.TemporaryDirectory() as folder:
        server = Server(namespace.cellkeep, Path(folder), flags, namespace.env)
        namespace.clients.append(server.process)
        assert server.alice.request("PUT", "/sessions/default/files/in", b"6").status == 200
        server.alice.run("open('out', 'w').write(str(int(open('in').read()) * 7))")
        assert server.alice.request("GET", "/sessions/default/files/out").body == b"42"
        assert server.bob.run("import os; os.listdir()") == "[]"
        assert len(namespace.pods()) == 2
        server.stop()
