"""The benchmarks, by the names that --only takes."""

from collections.abc import Callable, Iterable

from ..figures import Row
from ..stage import Stage
from . import (
    blocks,
    changes,
    cluster,
    command_line,
    crowds,
    deadlines,
    e2b_server,
    engines,
    episodes,
    history,
    lifecycle,
    neighbours,
    network,
    output,
    sandbox,
    saving,
    server,
    tools,
    undo,
    values,
    watching,
)

Works = dict[str, Callable[[Stage], Iterable[Row]]]

LOCAL: Works = {
    "trivial": blocks.trivial,
    "pandas": blocks.with_pandas,
    "command": blocks.command,
    "docker-command": blocks.docker_command,
    "docker-kernel": blocks.docker_kernel,
    "changed-files": blocks.changed_files,
    "changes": changes.changes,
    "tool-call": tools.round_trip,
    "tool-call-peer": tools.beside_ipybox,
    "frames": values.frames,
    "undo-files": undo.undo_files,
    "saving": saving.saving,
    "prints": output.prints,
    "bulk": output.bulk,
    "start": lifecycle.cold_start,
    "sandbox": sandbox.sandbox,
    "allowed-hosts": network.allowed_hosts,
    "pool": lifecycle.pool,
    "docker-pool": lifecycle.docker_pool,
    "restore": lifecycle.restore,
    "rollback": history.rollback,
    "long-session": history.long_session,
    "deadlines": deadlines.deadlines,
    "forks": crowds.forks,
    "episodes": episodes.rate,
    "fork-ready": episodes.readiness,
    "fork-crowd": episodes.crowd,
    "episode-growth": episodes.growth,
    "sessions": crowds.sessions,
    "kill": crowds.kill,
    "analysis": command_line.analysis,
    "notebook": command_line.notebook,
    "named": command_line.named,
    "neighbours": neighbours.neighbours,
    "watching": watching.watching,
    "http": server.trivial,
    "team": server.team,
    "e2b": e2b_server.first_block,
    "e2b-shared": e2b_server.crowd_on_few,
    "e2b-crowd": e2b_server.crowd,
}
# These need the test beds, and have a table of their own.
REMOTE: Works = {
    "kubernetes-block": cluster.block,
    "kubernetes-peer": cluster.beside_llm_sandbox,
    "kubernetes-file": cluster.put_file,
    "kubernetes-pool": cluster.pool,
    "remote-docker": engines.remote_docker,
    "kubernetes-crowd": cluster.crowd,
}
WORKS = LOCAL | REMOTE
