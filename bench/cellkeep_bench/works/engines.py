"""A Docker engine across a network, beside the same engine reached by its socket."""

import os
import subprocess
from collections.abc import Iterator

from ..clients import Client
from ..figures import Row, interleave
from ..stage import BUILD, BUNDLED, IMAGE, ROOT, Skipped, Stage, started

BED = ROOT / "tests/beds/engine"
WAYS = {
    "over TLS": ["DOCKER_HOST=tcp://10.249.0.2:2376", "DOCKER_TLS_VERIFY=1"],
    "over ssh": ["DOCKER_HOST=ssh://remote"],
}
DOCKER_FLAGS = {
    "over TLS": ["--tlsverify", "--host=tcp://10.249.0.2:2376"],
    "over ssh": ["--host=ssh://remote"],
}


def start_bed(stage: Stage) -> str:
    """Returns the program that runs a command in the bed's network."""
    usable = subprocess.run([BED, "usable"], capture_output=True, text=True, check=False)
    if usable.returncode:
        raise Skipped(usable.stdout.strip())
    env = os.environ | {"ENGINE_STATE": "/tmp/cellkeep-bench-engine"}
    stage.callback(lambda: subprocess.run([BED, "down"], env=env, check=True))
    return subprocess.check_output([BED, "up"], env=env, text=True).strip()


def put_file(stage: Stage, enter: str, client: Client) -> Row:
    file, size = stage.folder() / "data", stage.size(200, 20) << 20
    file.write_bytes(os.urandom(size))
    container = subprocess.check_output([enter, "docker", "create", IMAGE, "true"], text=True)
    copy = [enter, "docker", *DOCKER_FLAGS[client.name], "cp", str(file), f"{container.strip()}:/"]
    contenders = {
        client.name: lambda: client.time("put", file=str(file)),
        "docker cp": lambda: stage.time_command(copy)[0],
    }
    ours, beside = interleave(list(contenders), stage.size(5, 1), lambda name: contenders[name]())
    client.time_block("import os; print(os.path.getsize('data'))", str(size))
    return Row(f"Putting {size >> 20} MiB on a remote engine", ours, [beside], ratio=0.8)


def remote_docker(stage: Stage) -> Iterator[Row]:
    options = stage.options(BUNDLED, stage.in_docker())
    enter, driver = start_bed(stage), str(BUILD / "bench" / "driver")
    clients = [
        stage.launch(name, [enter, "env", *variables, driver, *options])
        for name, variables in {"local Docker": [], **WAYS}.items()
    ]
    local, *remote = interleave(
        started(clients), stage.size(41, 3), lambda each: each.time_trivial(15)
    )
    for ours in remote:
        yield Row("A trivial block on a remote engine", ours, [local], ratio=1 / 1.5)
    for client in clients[1:]:
        yield put_file(stage, enter, client)
