"""`doctor` and `audit` on pods that the probe's image strands, and on pull Secrets that would strand the next."""

import json

import orjson
import pytest
from typer.testing import CliRunner

from tests.support.chart import NAME, NAMESPACE, registered
from tests.support.control_plane import ControlPlane, stored
from tests.support.pods import container, gpu_pod, pod, runtime_class
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook
from webhook.cli.app import app
from webhook.kube.client.connection import connect
from webhook.probe import causes, termination

ENFORCE = {"gpu-admission/mode": "enforce"}
CONFIG = {
    "probe": {"imagePullSecrets": ["registry"]},
    "overrides": [
        {"namespaces": ["own-*"], "probe": {"imagePullSecrets": [{"name": "mirror"}]}},
        {"namespaces": ["unprobed"], "probe": {"placement": "none"}},
    ],
}


@pytest.fixture(scope="module")
def cluster(kubernetes_programs, tmp_path_factory):
    """With a healthy install whose config names a pull Secret."""
    with (
        ControlPlane(tmp_path_factory.mktemp("cluster")) as cluster,
        Webhook(tmp_path_factory.mktemp("webhook"), config=CONFIG) as webhook,
        registered(cluster, webhook),
    ):
        cluster.node(resources={"nvidia.com/gpu": 1})
        stored(cluster.create(runtime_class()))
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME}}
        stored(cluster.create(config_map | {"data": {"config.yaml": json.dumps(CONFIG)}}, NAMESPACE))
        yield cluster


@pytest.fixture
def namespace(cluster):
    """Makes namespaces, which stop enforcing and lose their pods after the test."""
    made = []

    def make(name=None, labels=ENFORCE, secret=None):
        made.append(cluster.namespace(labels, name))
        if secret:
            add_secret(cluster, made[-1], secret)
        return made[-1]

    yield make
    for name in made:
        stored(cluster.api.delete(f"/api/v1/namespaces/{name}/pods", params={"gracePeriodSeconds": 0}))
        stored(cluster.api.delete(f"/api/v1/namespaces/{name}"))


def add_secret(cluster, namespace, name):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"k": "hunter2"}}
    cluster.kubectl("apply", "-n", namespace, "-f-", stdin=json.dumps(secret))


def run(kubeconfig, *args):
    done = CliRunner().invoke(app, [*args, f"--kubeconfig={kubeconfig}", "-ojson"], catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout)["findings"]


def messages(findings, code):
    return [each["message"] for each in findings if each["code"] == code]


def with_probe_state(cluster, namespace, state):
    status = {"initContainerStatuses": [{"name": "cuda-probe", "state": state}]}
    as_init = gpu_pod(annotations={"gpu-admission/probe": "init"})
    return cluster.patch(stored(cluster.create(as_init, namespace)), {"status": status}, "status")


def test_a_stranded_pod_is_an_error_for_each_command(cluster, namespace):
    name = namespace(secret="registry")
    commands = {"pods-stranded": ["doctor"], "probes-cannot-start": ["audit", "-A"]}
    assert [run(cluster.kubeconfig, *command)[0] for command in commands.values()] == [0, 0]
    with_probe_state(cluster, name, {"waiting": {"reason": "ErrImagePull", "message": "no match for platform"}})
    for code, command in (commands | {"pod-probe-wrong-architecture": ["doctor", "pod", "-n", name]}).items():
        exit_code, findings = run(cluster.kubeconfig, *command)
        (error,) = (each for each in findings if each["severity"] == "error")
        assert (exit_code, error["code"], "the node's architecture" in error["fix"]) == (1, code, True)


def test_doctor_foresees_a_missing_secret_where_it_enforces(cluster, namespace):
    namespace("complete", secret="registry")
    namespace("lacking")
    namespace("own-secret", secret="registry")
    namespace("unprobed")
    namespace("auditing", {"gpu-admission/mode": "audit"})
    exit_code, findings = run(cluster.kubeconfig, "doctor")
    lacking, own = messages(findings, "pull-secret-missing")
    assert exit_code == 1
    assert 'lacking lacks the pull Secret "registry"' in lacking
    assert 'own-secret lacks the pull Secret "mirror"' in own
    assert run(cluster.kubeconfig, "doctor", "-n", "complete")[0] == 0

    add_secret(cluster, "lacking", "registry")
    add_secret(cluster, "own-secret", "mirror")
    exit_code, findings = run(cluster.kubeconfig, "doctor")
    assert (exit_code, len(messages(findings, "pull-secrets-found"))) == (0, 1)


def test_audit_foresees_it_where_there_are_gpu_pods_or_in_the_namespace_asked_for(cluster, namespace):
    gpu, cpu = namespace(labels={}), namespace(labels={})
    stored(cluster.create(gpu_pod(), gpu))
    stored(cluster.create(pod(container()), cpu))
    for flags, expected in (["-A"], gpu), (["-n", cpu], cpu):
        exit_code, findings = run(cluster.kubeconfig, "audit", *flags)
        (message,) = messages(findings, "pull-secret-missing")
        assert (exit_code, expected in message) == (1, True)
    add_secret(cluster, gpu, "registry")
    assert run(cluster.kubeconfig, "audit", "-A")[0] == 0


def test_without_the_right_to_secrets_the_check_is_skipped(cluster, namespace):
    name = namespace()
    resources = "pods,namespaces,configmaps,mutatingwebhookconfigurations"
    cluster.kubectl("create", "clusterrole", name, "--verb=get,list", f"--resource={resources}")
    cluster.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount={name}:default")
    who = f"--as=system:serviceaccount:{name}:default"
    wait_for(lambda: cluster.kubectl("auth", "can-i", "list", "pods", who, check=False).returncode == 0)
    for command in "doctor", "audit":
        exit_code, findings = run(cluster.kubeconfig_for(name, "default"), command)
        (skipped,) = (each for each in messages(findings, "check-skipped") if "pull Secrets" in each)
        assert (exit_code, name in skipped, 'cannot get resource "secrets"' in skipped) == (0, True, True)


def test_a_secrets_data_is_not_fetched_even_from_its_annotation(cluster, namespace, monkeypatch):
    name = namespace(secret="registry")
    assert "hunter2" in json.dumps(
        connect(cluster.kubeconfig).get(f"/api/v1/namespaces/{name}/secrets/registry")["metadata"]
    )
    received, loads = [], orjson.loads
    monkeypatch.setattr("orjson.loads", lambda data: received.append(str(data)) or loads(data))
    assert messages(run(cluster.kubeconfig, "doctor")[1], "pull-secrets-found")
    assert any('"registry","Opaque"' in each for each in received)
    assert not any("hunter2" in each for each in received)


def test_a_pass_with_a_fix_is_a_warning_whose_fix_is_ours(cluster, namespace):
    name = namespace(secret="registry")
    message = termination.render(causes.GPU_READY._replace(fix="written by the pod"), "gpu-1")
    with_probe_state(cluster, name, {"terminated": {"exitCode": 0, "message": message}})
    exit_code, (verdict, starting) = run(cluster.kubeconfig, "doctor", "pod", "-n", name)
    assert (exit_code, verdict["severity"]) == (0, "warning")
    assert "LD_LIBRARY_PATH" in verdict["fix"]
    assert "written by the pod" not in verdict["fix"]
    assert starting["code"] == "pod-starting"
    assert messages(run(cluster.kubeconfig, "audit", "-n", name)[1], "probes-passed-with-warning")
