"""What a Pod is like, and how it ends."""

import json
import os
import signal
import stat
import subprocess
from urllib.parse import urlsplit

import pytest
from suites import PATIENCE, wait_until

SECRET = "secret" + "-of-the-test"


def test_a_pod_is_closed_and_limited_and_its_log_and_description_tell_nothing(namespace):
    spill = f"print('{SECRET}'); open('/proc/1/fd/1', 'w').write('{SECRET}')"
    flags = ["--env", f"TOKEN={SECRET}", "--disk=3g"]
    client = namespace.begin(*flags, "-c", spill, "-c", "import time; time.sleep(600)")
    assert json.loads(client.stdout.readline())["status"] == "ok"
    (pod,) = namespace.pods()
    (container,) = pod["spec"]["containers"]
    assert namespace.admin("logs", pod["metadata"]["name"]) == ""
    assert SECRET not in json.dumps(pod)
    assert all("emptyDir" in volume for volume in pod["spec"]["volumes"])
    assert container["imagePullPolicy"] == "IfNotPresent"
    assert container["resources"]["limits"] == {
        "cpu": "2",
        "memory": "2Gi",
        "ephemeral-storage": "3Gi",
    }
    assert "activeDeadlineSeconds" not in namespace.admin("get", "jobs", "-oyaml")
    policy = json.loads(namespace.admin("get", "netpol/cellkeep", "-ncellkeep", "-ojson"))
    assert policy["spec"]["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()

    (proxy,) = (words for words in namespace.helpers().values() if "proxy" in words)
    (socket,) = (word.partition("=")[2] for word in proxy if word.startswith("--unix-socket="))
    assert stat.S_IMODE(os.stat(os.path.dirname(socket)).st_mode) == 0o700
    client.kill()
    namespace.await_nothing_left()
    wait_until(lambda: not os.path.exists(os.path.dirname(socket)))


def test_a_template_is_merged_and_an_overrun_of_memory_is_undone(namespace):
    path = namespace.folder / "pod.yaml"
    path.write_bytes(
        b"\xef\xbb\xbfapiVersion: v1\r\nkind: Pod\r\nspec:\r\n"
        b"  securityContext: {runAsUser: 1234}\r\n"
        b"  containers:\r\n  - env: [{name: COLOUR, value: red}]\r\n"
        b"    resources: {limits: {memory: 8Gi}}\r\n"
    )
    blocks = [
        "import os; x = os.getuid(), os.environ['COLOUR']",
        "hog = [b'x' * 10**7 for _ in range(100)]",
        "print(x)",
    ]
    flags = [f"--pod-template={path}", "--memory=256m", "--keep-going"]
    client = namespace.begin(*flags, *(f"--code={code}" for code in blocks))
    _, overrun, after = namespace.results(client)
    assert "ran out of memory (the limit is 256 MiB" in overrun["output"]
    assert after["output"] == "(1234, 'red')\n"


@pytest.mark.parametrize("cause", ["deleted", "evicted"])
def test_after_a_lost_pod_the_cause_is_told_and_the_next_block_has_a_new_one(namespace, cause):
    look = "import socket; print('x' in dir(), socket.gethostname())"
    client, pod = namespace.begin_busy(then=[look])
    if cause == "deleted":
        namespace.admin("delete", "pod", pod, "--wait=false")
    else:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
        namespace.admin("create", "--raw", path, "-f-", text=json.dumps(eviction))
    lost, after = namespace.results(client)
    assert (lost["status"], lost["state"]) == ("died", "lost")
    assert f"The Pod was {cause}" in lost["output"]
    assert after["output"].startswith("False cellkeep-")
    assert pod not in after["output"]


def test_a_client_that_is_killed_while_its_pod_waits_leaves_nothing(namespace):
    waits = {"org.cellkeep.wait-for-node": "true"}
    template = namespace.template({"nodeSelector": {"no": "such"}}, annotations=waits)
    client = namespace.begin(template, "-c", "1")
    wait_until(namespace.pods)
    client.kill()
    namespace.await_nothing_left()


@pytest.mark.slow
def test_a_proxy_that_is_killed_is_replaced(namespace):
    client, _ = namespace.begin_busy(then=["print(2)"])
    (proxy,) = (pid for pid, words in namespace.helpers().items() if "proxy" in words)
    os.kill(proxy, signal.SIGKILL)
    lost, after = namespace.results(client)
    assert (lost["state"], after["output"]) == ("lost", "2\n")


@pytest.mark.cuts
def test_after_a_silent_cut_the_cluster_removes_the_pod_and_its_job(namespace):
    client, _ = namespace.begin_busy("--link-timeout=3")
    subprocess.run(namespace.bed / "cut", check=True)
    try:
        client.send_signal(signal.SIGSTOP)
        wait_until(lambda: not namespace.admin("get", "jobs,pods", "-oname"))
    finally:
        subprocess.run(namespace.bed / "mend", check=True)


def test_doctor_finds_leftovers_and_missing_access(namespace):
    def doctor(*words):
        client = namespace.spawn("doctor", "--kubernetes", "--json", *words)
        return namespace.results(client)[0]["kubernetes"], client.returncode

    client, _ = namespace.begin_busy("--executor=command")
    report, status = doctor("--clear")
    assert (report["missing"], report["leftovers"], status) == ([], [], 0)
    job = namespace.admin("get", "jobs", "-oname").strip()
    namespace.admin("annotate", "--overwrite", job, f"org.cellkeep.owner={client.pid}/1")
    assert [left["state"] for left in doctor("--clear")[0]["leftovers"]] == ["its owner is gone"]
    assert job not in namespace.admin("get", "jobs", "-oname")

    namespace.admin("delete", "rolebinding", "cellkeep")
    wait_until(lambda: doctor()[1] == 1)
    rules = json.loads(namespace.admin("get", "role", "cellkeep", "-ojson"))["rules"]
    shipped = {f"{verb} {rule['resources'][0]}" for rule in rules for verb in rule["verbs"]}
    assert set(doctor()[0]["missing"]) == shipped
    client.communicate(timeout=PATIENCE)
    namespace.admin("delete", "jobs", "--all")


def make_account(namespace):
    """Returns the token of one that has the Role."""
    namespace.admin("create", "serviceaccount", "robot")
    account = f"--serviceaccount={namespace.name}:robot"
    namespace.admin("create", "rolebinding", "robot", "--role=cellkeep", account)
    return namespace.admin("create", "token", "robot").strip()


def test_with_no_kubeconfig_the_account_and_namespace_of_its_own_pod_are_used(namespace):
    account = namespace.folder / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    (account / "token").write_text(make_account(namespace))
    (account / "namespace").write_text(namespace.name)
    (account / "ca.crt").write_bytes((namespace.bed / "pki/ca.crt").read_bytes())
    server = urlsplit(namespace.admin("config", "view", "-ojsonpath={..server}"))
    namespace.env["KUBECONFIG"] = str(namespace.folder / "absent")
    namespace.env["KUBERNETES_SERVICE_HOST"] = server.hostname
    namespace.env["KUBERNETES_SERVICE_PORT"] = str(server.port)
    script = 'mount --bind run /run && exec "$0" run --kubernetes --executor=command "$@"'
    words = [namespace.cellkeep, "--image=cellkeep-test", "-c", "print(1)"]
    command = ["unshare", "--mount", "sh", "-c", script, *words]
    done = subprocess.run(
        command, env=namespace.env, cwd=namespace.folder, capture_output=True, timeout=PATIENCE
    )
    assert done.stdout == b"1\n", done.stderr


@pytest.mark.slow
def test_a_credential_plugin_is_used(namespace):
    version = "client.authentication.k8s.io/v1"
    token = {"token": make_account(namespace)}
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": token})
    config = json.loads(namespace.admin("config", "view", "-ojson"))
    plugin = {"apiVersion": version, "interactiveMode": "Never", "command": "echo"}
    config["users"][0]["user"] = {"exec": {**plugin, "args": [credential]}}
    del config["current-context"]
    (namespace.folder / "config").write_text(json.dumps(config))
    namespace.env["KUBECONFIG"] = "config"
    (result,) = namespace.results(namespace.begin("--kube-context=test", "-c", "print(1)"))
    assert result["output"] == "1\n"
