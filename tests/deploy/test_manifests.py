import json
import os
import subprocess
from pathlib import Path

import yaml
from installing import ROOT, run

from . import visit

MANIFESTS = ROOT / "packaging/kubernetes"
# The test cluster has no Service proxy, so the API server is reached at its own address.
API_SERVER = {"KUBERNETES_SERVICE_HOST": "10.250.0.1", "KUBERNETES_SERVICE_PORT": "6443"}


def server_objects(folder):
    text = (MANIFESTS / "server/server.yaml").read_text()
    text = text.replace("image: cellkeep-server", f"image: {visit.IMAGE}")
    objects = list(yaml.safe_load_all(text.replace("=cellkeep-data", "=cellkeep-test")))
    (container,) = objects[0]["spec"]["template"]["spec"]["containers"]
    container["env"] = [{"name": name, "value": value} for name, value in API_SERVER.items()]
    # Nor has it anything that makes volumes.
    folder.mkdir()
    os.chown(folder, 1000, 1000)
    room = {"capacity": {"storage": "50Gi"}, "accessModes": ["ReadWriteOnce"]}
    volume = {"metadata": {"name": "data"}, "spec": {**room, "hostPath": {"path": str(folder)}}}
    return yaml.safe_dump_all(
        [{"apiVersion": "v1", "kind": "PersistentVolume", **volume}, *objects]
    )


@visit.needs_image
def test_sessions_run_in_pods_and_outlast_the_server(tmp_path):
    bed = Path(os.environ["CELLKEEP_TEST_CLUSTER"])
    server = [bed / "admin", "--namespace=cellkeep-server"]
    sessions = [bed / "admin", "--namespace=cellkeep-sessions"]
    (tmp_path / "tokens").write_text(visit.TOKENS_TEXT)
    run(bed / "admin", "apply", "--filename", MANIFESTS / "server/access.yaml")
    run(*sessions, "apply", "--filename", MANIFESTS)
    run(*server, "create", "secret", "generic", "cellkeep-tokens", f"--from-file={tmp_path}/tokens")
    run(bed / "admin", "apply", "--filename=-", input=server_objects(tmp_path / "data"))

    def reach():
        run(*server, "rollout", "status", "deployment/cellkeep", "--timeout=180s")
        ready = "--for=jsonpath={.subsets[0].addresses[0].ip}"
        run(*server, "wait", ready, "endpoints/cellkeep")
        endpoints = json.loads(run(*server, "get", "endpoints", "cellkeep", "--output=json"))
        return [bed / "enter"], endpoints["subsets"][0]["addresses"][0]["ip"]

    try:
        visit.work(reach())
        pods = run(*sessions, "get", "pods", "--output=name").split()
        assert len(pods) == 2
        run(*server, "rollout", "restart", "deployment/cellkeep")
        again = reach()
        run(*sessions, "wait", "--for=delete", "--timeout=90s", *pods)
        visit.find_the_work_again(again)
    finally:
        for words in (["describe", "pods"], ["logs", "deployment/cellkeep"]):
            subprocess.run([*server, *words])
