"""A Pod that cannot start says why."""

import pytest

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--gpus=2", ["unschedulable", "Insufficient nvidia.com/gpu"]),
        # On the node's own loopback, where nothing listens.
        ("--image=127.0.0.1:9/absent", ["cannot pull its image", "connection refused"]),
        ("--kube-context=absent", ["cannot find a cluster", "absent"]),
        ("--gpus=all", ["gpus is a count"]),
        ("--pids-limit=9", ["--pids-limit is for Docker alone"]),
        pytest.param("--image=pause", ["pause has no python3 or python"], marks=slow),
    ],
)
def test_options(namespace, flag, words):
    message = namespace.refusal(flag)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"nodeSelecter": {}}, "unknown field"),
        ({"nodeSelector": {"kubernetes.io/arch": "s390x"}}, "processor type s390x"),
        ({"hostNetwork": True}, "no policy closes a Pod with hostNetwork"),
        pytest.param({"hostPID": True}, 'violates PodSecurity "restricted', marks=slow),
    ],
)
def test_templates(namespace, spec, words):
    assert words in namespace.refusal(namespace.template(spec))


def test_a_quota(namespace):
    namespace.admin("create", "quota", "small", "--hard=limits.memory=1Gi")
    namespace.admin("wait", "quota/small", "--for=jsonpath={.status.hard}")
    assert "exceeded quota: small" in namespace.refusal()


def test_a_denial(namespace):
    verbs = '[{"op": "replace", "path": "/rules/2/verbs", "value": ["list"]}]'
    namespace.admin("patch", "role", "cellkeep", "--type=json", "--patch", verbs)
    message = namespace.refusal()
    assert 'cannot get resource "pods/exec"' in message
    assert "doctor --kubernetes" in message


@slow
def test_a_node_that_turns_out_to_have_another_processor(namespace):
    script = (
        '--from-literal=python3=#!/bin/sh\nexec setarch i686 /usr/bin/env PATH=$REST python3 "$@"'
    )
    namespace.admin("create", "configmap", "other", script)
    variables = {"PATH": "/other:/usr/bin", "REST": "/usr/local/bin:/usr/bin"}
    container = {
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "volumeMounts": [{"name": "other", "mountPath": "/other"}],
    }
    volume = {"name": "other", "configMap": {"name": "other", "defaultMode": 0o755}}
    template = namespace.template({"containers": [container], "volumes": [volume]})
    assert "node has the processor type i686" in namespace.refusal(template)
