"""`doctor POD | KIND/NAME` on a real API server: names, owners, rights and bad input."""

import pytest

from tests.support.control_plane import stored
from tests.support.doctor import examine
from tests.support.pods import gpu_pod
from tests.support.waiting import wait_for
from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import connect


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()


@pytest.fixture
def admin(cluster):
    return connect(cluster.kubeconfig)


def tenant(cluster, namespace, resources):
    """One who may read those resources in that namespace, and nothing else."""
    cluster.kubectl("create", "role", "read", "--verb=get,list", f"--resource={resources}", "-n", namespace)
    cluster.kubectl(
        "create", "rolebinding", "read", "--role=read", f"--serviceaccount={namespace}:default", "-n", namespace
    )
    who = f"--as=system:serviceaccount:{namespace}:default"
    wait_for(lambda: cluster.kubectl("auth", "can-i", "get", "pods", who, "-n", namespace, check=False).returncode == 0)
    return connect(cluster.kubeconfig_for(namespace, "default"))


def owned(obj, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
        key: owner["metadata"][key] for key in ("name", "uid")
    }
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}}


def codes(findings):
    return [finding.code for finding in findings]


def test_a_cronjobs_pods_are_found_under_any_name_that_kubectl_takes(cluster, namespace):
    spec = {"template": {"spec": gpu_pod(restartPolicy="Never")["spec"]}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "nightly"}, "spec": spec}
    cronjob = job | {"kind": "CronJob", "spec": {"schedule": "@daily", "jobTemplate": {"spec": spec}}}
    job = stored(cluster.create(owned(job, stored(cluster.create(cronjob, namespace))), namespace))
    api = tenant(cluster, namespace, "pods,events,jobs,cronjobs")
    assert codes(examine(api, "cronjob/nightly", namespace)) == ["workload-has-no-pods", "workload-partly-read"]
    for name in ("a", "b"):
        stored(cluster.create(owned(gpu_pod(name=name, schedulingGates=[{"name": "queue"}]), job), namespace))
    stored(cluster.create(gpu_pod(name="stranger"), namespace))
    for kind in ("cj", "CronJob", "cronjobs.batch", "cronjob.v1.batch", "job"):
        findings = examine(api, f"{kind}/nightly", namespace)
        assert codes(findings) == ["pod-gated", "pod-not-patched"]
        assert all(finding.message.startswith("2 pods (a, b): ") for finding in findings)


def test_a_missing_right_skips_its_check_and_says_so(cluster, namespace):
    running = {"name": "app", "image": "x", "imageID": "", "ready": True, "restartCount": 0, "state": {"running": {}}}
    status = {"status": {"phase": "Running", "containerStatuses": [running]}}
    cluster.patch(stored(cluster.create(gpu_pod(), namespace)), status, "status")
    findings = examine(tenant(cluster, namespace, "pods"), "pod", namespace)
    skipped = [finding for finding in findings if finding.severity == "skipped"]
    assert codes(skipped) == ["gpu-check-not-allowed", "workload-partly-read"]


def test_a_deleted_pod_is_explained_by_its_event(cluster, admin, namespace):
    notes = {"gpu-admission/code": "driver-hung", "gpu-admission/node": "gpu-7", "gpu-admission/pod": "gone"}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "gone.1", "annotations": notes}}
    subject = {"kind": "Pod", "name": "gone", "namespace": namespace}
    stored(
        cluster.create(event | {"type": "Warning", "reason": "GpuProbeFailed", "involvedObject": subject}, namespace)
    )
    assert codes(examine(admin, "gone", namespace)) == ["driver-hung"]


def test_no_rights_is_one_clear_line(cluster, namespace):
    with pytest.raises(ClusterError, match='cannot get resource "pods"'):
        examine(connect(cluster.kubeconfig_for(namespace, "default")), "pod", namespace)


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("absent", 'there is no Pod "absent" in namespace'),
        ("deploy/absent", 'there is no Deployment "absent"'),
        ("deploymnet/x", 'no kind "deploymnet"; did you mean "deployment"'),
        ("namespace/x", "a Namespace is in no namespace"),
        ("job/", "neither POD nor KIND/NAME"),
        ("pod/x/log", "neither POD nor KIND/NAME"),
        ("..", "not a valid name"),
        ("x?watch=true", "there is no Pod"),
        pytest.param("x" * 100_000, "not a valid name", id="huge"),
    ],
)
def test_a_bad_target_is_one_clear_line(admin, target, complaint):
    with pytest.raises(ClusterError, match=complaint):
        examine(admin, target, "default")
