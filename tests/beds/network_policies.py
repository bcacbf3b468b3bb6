"""Enforces the test cluster's NetworkPolicies, with nftables on each node's bridge of Pods.

It stands in for a network plugin, since neither Debian nor conda-forge has one that does this. Of a
rule's peers it knows Pods of the same namespace and "anyone", and it ignores ports.

A namespace's label `network` makes it behave as other clusters do. With `unenforced` its policies
do nothing, and with `severed` its Pods reach nothing whatever the policies say.
"""

import json
import os
import queue
import subprocess
import threading

PATHS = {
    "Namespace": "/api/v1/namespaces",
    "Pod": "/api/v1/pods",
    "NetworkPolicy": "/apis/networking.k8s.io/v1/networkpolicies",
}
# For each direction: its hook, the Pod's own address and its peer's, and a rule's word for peers.
DIRECTIONS = {
    "Egress": ("prerouting", "saddr", "daddr", "to"),
    "Ingress": ("postrouting", "daddr", "saddr", "from"),
}


def watch(kind, events):
    """Gives all objects of a kind at each change. A server that is starting may end a watch."""
    command = ["kubectl", "--cache-dir=/run/cache", "get", "--raw"]
    command.append(f"{PATHS[kind]}?watch=1&resourceVersion=0&timeoutSeconds=604800")
    while True:
        things = {}
        with subprocess.Popen(command, stdout=subprocess.PIPE) as kubectl:
            for event in map(json.loads, kubectl.stdout):
                thing = event["object"]
                if event["type"] == "ERROR":
                    print(thing, flush=True)
                    continue
                things[thing["metadata"]["uid"]] = thing
                if event["type"] == "DELETED":
                    del things[thing["metadata"]["uid"]]
                events.put({kind: dict(things)})


def labels_of(thing):
    return thing["metadata"].get("labels", {})


def selects(selector, pod):
    labels = labels_of(pod)

    def meets(key, operator, values=()):
        found = labels.get(key) in values if operator in ("In", "NotIn") else key in labels
        return found == (operator in ("In", "Exists"))

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        meets(**expression) for expression in selector.get("matchExpressions", [])
    )


def rules_for(pod, direction, policies, neighbours):
    _, own, other, peers = DIRECTIONS[direction]
    specs = [
        spec
        for spec in (policy["spec"] for policy in policies)
        if direction in spec["policyTypes"] and selects(spec["podSelector"], pod)
    ]
    allowances = [rule.get(peers) for spec in specs for rule in spec.get(direction.lower(), [])]
    if not specs or not all(allowances):
        return
    match = f"ip {own} {pod['status']['podIP']}"
    selectors = [peer["podSelector"] for each in allowances for peer in each]
    for neighbour in neighbours:
        if any(selects(selector, neighbour) for selector in selectors):
            yield f"{match} ip {other} {neighbour['status']['podIP']} accept"
    yield f"{match} drop"


def rules_in(namespace, direction, known):
    def own(kind):
        name = namespace["metadata"]["name"]
        return [each for each in known[kind].values() if each["metadata"]["namespace"] == name]

    pods = [
        pod
        for pod in own("Pod")
        if "podIP" in pod["status"] and pod["status"]["phase"] in ("Pending", "Running")
    ]
    behaviour = labels_of(namespace).get("network")
    policies = own("NetworkPolicy")
    if behaviour == "unenforced":
        policies = []
    elif behaviour == "severed":
        policies = [{"spec": {"podSelector": {}, "policyTypes": ["Egress"]}}]
    for pod in pods:
        yield from rules_for(pod, direction, policies, pods)


def write_table(known):
    lines = ["table bridge policies", "delete table bridge policies", "table bridge policies {"]
    for direction, (hook, *_) in DIRECTIONS.items():
        lines.append(f"chain {direction} {{ type filter hook {hook} priority 0;")
        # Only the packet that opens a connection is judged, so answers pass.
        lines.append("tcp flags & (syn | ack) != syn accept")
        for namespace in known["Namespace"].values():
            lines += rules_in(namespace, direction, known)
        lines.append("}")
    return "\n".join([*lines, "}\n"])


def main():
    events = queue.Queue()
    for kind in PATHS:
        threading.Thread(target=watch, args=(kind, events), daemon=True).start()
    known = {kind: {} for kind in PATHS}
    applied = None
    while True:
        known |= events.get()
        if events.empty() and (table := write_table(known)) != applied:
            for node in range(1, int(os.environ["NODES"]) + 1):
                command = ["nsenter", f"--net=/run/netns/node{node}", "nft", "--file", "-"]
                subprocess.run(command, input=table, text=True, check=True)
            applied = table


if __name__ == "__main__":
    main()
