"""The benchmarks, by the names that --only takes."""

from collections.abc import Callable, Iterable

from ..figures import Row
from ..stage import Stage
from . import (
    blocks,
    cluster,
    command_line,
    crowds,
    deadlines,
    engines,
    lifecycle,
    neighbours,
    output,
)

WORKS: dict[str, Callable[[Stage], Iterable[Row]]] = {
    "trivial": blocks.trivial,
    "pandas": blocks.with_pandas,
    "command": blocks.command,
    "docker-command": blocks.docker_command,
    "docker-kernel": blocks.docker_kernel,
    "remote-docker": engines.remote_docker,
    "changed-files": blocks.changed_files,
    "prints": output.prints,
    "bulk": output.bulk,
    "start": lifecycle.cold_start,
    "pool": lifecycle.pool,
    "restore": lifecycle.restore,
    "deadlines": deadlines.deadlines,
    "forks": crowds.forks,
    "sessions": crowds.sessions,
    "kill": crowds.kill,
    "kubernetes-block": cluster.block,
    "kubernetes-pool": cluster.pool,
    "kubernetes-crowd": cluster.crowd,
    "analysis": command_line.analysis,
    "notebook": command_line.notebook,
    "named": command_line.named,
    "neighbours": neighbours.neighbours,
}
