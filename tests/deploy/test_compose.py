import os
import secrets

import yaml
from installing import ROOT, run
from suites import wait_until

from . import visit


@visit.needs_image
def test_sessions_run_in_sibling_containers_and_outlast_the_server(docker_image, tmp_path):
    layout = yaml.safe_load((ROOT / "packaging/compose/compose.yaml").read_text())
    service = layout["services"]["cellkeep"]
    build = service.pop("build")
    assert (ROOT / "packaging/compose" / build["context"] / build["dockerfile"]).exists()
    # A published port would lead to the engine's bridge, so the client runs beside the server.
    assert service.pop("ports") == ["127.0.0.1:8765:8765"]
    service.update(image=visit.IMAGE, network_mode="none")
    (tmp_path / "compose.yaml").write_text(yaml.safe_dump(layout))
    (tmp_path / "tokens").write_text(visit.TOKENS_TEXT)
    project = f"cellkeep-test-{secrets.token_hex(4)}"

    def compose(*words):
        variables = os.environ | {"CELLKEEP_IMAGE": docker_image}
        command = ["docker-compose", "--project-name", project, "--file", "compose.yaml"]
        return run(*command, *words, cwd=tmp_path, env=variables)

    def start():
        compose("up", "--detach")
        container = compose("ps", "--quiet").strip()
        health = ["docker", "inspect", "--format={{.State.Health.Status}}", container]
        wait_until(lambda: run(*health) == "healthy\n", lambda: compose("logs"))
        return ["docker", "exec", "--interactive", container], "127.0.0.1"

    def containers():
        return set(run("docker", "ps", "--all", "--quiet", "--no-trunc").split())

    try:
        reach = start()
        visit.work(reach)
        name = visit.Visitor("ann", *reach).execute("print(os.uname().nodename)").split()[0]
        (sibling,) = (each for each in containers() if each.startswith(name))
        compose("down")
        assert sibling not in containers()
        reach = start()
        visit.find_the_work_again(reach)

        # As an editor saves: a new file takes the old one's name.
        (tmp_path / "draft").write_text(f"ann {visit.TOKENS['ann']}\n")
        (tmp_path / "draft").replace(tmp_path / "tokens")
        wait_until(lambda: visit.Visitor("bob", *reach).status() == "401", lambda: compose("logs"))
        assert visit.Visitor("ann", *reach).execute("x").startswith("41\n")
    finally:
        print(compose("logs"))
        compose("down", "--volumes")
