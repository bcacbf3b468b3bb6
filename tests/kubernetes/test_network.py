"""A Pod is off the network, or does not start. All traffic here is between the test's own Pods."""

import json
import os
from pathlib import Path

import pytest
from staging import stage_package

SHIPPED = Path(__file__).resolve().parents[2] / "packaging/kubernetes/network-policy.yaml"
LISTEN = "import socket; server = socket.create_server(('', 8000))"
CONNECT = """
import socket
try:
    socket.create_connection(({address!r}, 8000), {patience}).close()
    print('reached')
except TimeoutError:
    print('blocked')
"""


def add_policy(namespace, name, **spec):
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": spec}
    namespace.admin("create", "-f-", text=json.dumps({**policy, "metadata": {"name": name}}))


def test_pods_are_closed_after_one_check_and_network_opens_one(namespace):
    stage_package()
    import cellkeep

    def start(**more):
        return cellkeep.Executor(
            kubernetes=True, image="cellkeep-test", namespace=namespace.name, **more
        )

    with start(network="open") as server:
        server.run(LISTEN)
        address = namespace.pods()[0]["status"]["podIP"]
        for _ in range(2):
            with start() as closed:
                assert closed.run(CONNECT.format(address=address, patience=1)).output == "blocked\n"
                assert "has no network" in closed.run("socket.getaddrinfo('a.test', 80)").output
        with start(network="open") as client:
            assert client.run(CONNECT.format(address=address, patience=30)).output == "reached\n"
    made = namespace.admin("get", "events", "--field-selector=reason=SuccessfulCreate", "-oname")
    assert len(made.split()) == 5, "four sessions and one listener"

    def specs(*words):
        return namespace.admin("get", *words, "-ojsonpath={.items[*].spec}")

    made = specs("networkpolicies")
    namespace.admin("replace", "--filename", SHIPPED)
    assert specs("networkpolicies") == made


@pytest.mark.parametrize(
    ("behaviour", "words"),
    [
        ("unenforced", "the cluster does not enforce NetworkPolicies"),
        ("severed", "it does not reach cellkeep's listener even where the policies allow that"),
    ],
)
def test_without_proof_nothing_runs(namespace, behaviour, words):
    namespace.admin("label", "namespace", namespace.name, f"network={behaviour}")
    os.mkdir(namespace.folder / "work")
    message = namespace.refusal("--work-dir=work", "--init=touch ran")
    assert words in message and "--network open" in message
    assert os.listdir(namespace.folder / "work") == []
    (result,) = namespace.results(namespace.begin("--network=open", "-c", "print(1)"))
    assert result["output"] == "1\n"


def test_a_namespace_that_denies_all_will_do_but_not_one_that_lets_code_out(namespace):
    add_policy(namespace, "nothing", podSelector={}, policyTypes=["Ingress", "Egress"])
    add_policy(namespace, "others", podSelector={"matchLabels": {"app": "web"}}, egress=[{}])
    (result,) = namespace.results(namespace.begin("-c", "print(1)"))
    assert result["output"] == "1\n"
    add_policy(namespace, "names", podSelector={}, egress=[{"ports": [{"port": 53}]}])
    assert "the NetworkPolicy names in the namespace" in namespace.refusal()
