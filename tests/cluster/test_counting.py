"""Counts and owners' Events, from two replicas that have only the chart's rights. FLOOD sets the flood's size."""

import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.chart import NAME, NAMESPACE, registered, render, route_service_to_loopback
from tests.support.control_plane import ControlPlane, stored
from tests.support.pods import container, gpu_pod, pod
from tests.support.probe_statuses import GPU, inline_ended, probe_ended, stamp, watch_failed
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook
from webhook.probe.causes import CAUSES

FLOOD = int(os.environ.get("FLOOD", "60"))
RIGHTS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Lease")
INIT = {"gpu-admission/probe": "init"}
ENFORCE = {"gpu-admission/mode": "enforce"}


@pytest.fixture(scope="module")
def cluster(kubernetes_programs, tmp_path_factory):
    """Of its own, since any other webhook on it would take a share of the counting."""
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(scope="module")
def replicas(cluster, tmp_path_factory):
    route_service_to_loopback(cluster)
    for item in render():
        if item["kind"] in RIGHTS:
            stored(cluster.create(item, NAMESPACE))
    flag = f"--kubeconfig={cluster.kubeconfig_for(NAMESPACE, NAME)}"
    first, second = (Webhook(tmp_path_factory.mktemp("replica"), flag) for _ in range(2))
    with first, second, registered(cluster, first):
        yield first, second


@pytest.fixture
def namespace(cluster, replicas):
    return cluster.namespace(ENFORCE)


@pytest.fixture
def node():
    return secrets.token_hex(4)


def total(replicas, name, **labels):
    return sum(replica.metric(name, **labels) for replica in replicas)


def events(cluster, namespace, kind, reason="GpuProbeFailed"):
    params = {"fieldSelector": f"involvedObject.kind={kind},reason={reason}"}
    return stored(cluster.api.get(f"/api/v1/namespaces/{namespace}/events", params=params))["items"]


def owned(item, owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    item["metadata"]["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return item


def controller(cluster, namespace, kind):
    """A stored ReplicaSet under a Deployment, or Job under a CronJob."""
    template = {"metadata": {"labels": {"a": "b"}}, "spec": gpu_pod()["spec"]}
    if kind == "Deployment":
        version, below = "apps/v1", "ReplicaSet"
        spec = top_spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    else:
        template["spec"]["restartPolicy"] = "Never"
        version, below, spec = "batch/v1", "Job", {"template": template}
        top_spec = {"schedule": "@hourly", "jobTemplate": {"spec": spec}}
    top = {"apiVersion": version, "kind": kind, "metadata": {"name": "top"}, "spec": top_spec}
    middle = {"apiVersion": version, "kind": below, "metadata": {"name": "middle"}, "spec": spec}
    return stored(cluster.create(owned(middle, stored(cluster.create(top, namespace))), namespace))


def scheduled(cluster, namespace, manifest):
    """Bound after admission: in a pod that is pinned to a node with no GPU, the probe would only warn."""
    node = manifest["spec"].pop("nodeName")
    created = stored(cluster.create(manifest, namespace))
    binding = {"metadata": {"name": created["metadata"]["name"]}, "target": {"name": node}}
    stored(cluster.api.post(f"{cluster.path(created)}/binding", json=binding))
    return created


def run(cluster, namespace, manifest, code="hardware-error", **how):
    return cluster.patch(scheduled(cluster, namespace, manifest), inline_ended(code, **how), "status")


def wait_until_counted(cluster, replicas):
    """Changes are counted in order, so all earlier ones have been once this last pod has."""
    node = secrets.token_hex(4)
    run(cluster, cluster.namespace(ENFORCE), gpu_pod(nodeName=node))
    wait_for(lambda: total(replicas, "probe_failures_total", node=node), 60)


def test_the_event_names_the_gpu_and_reaches_the_cronjob_but_not_through_a_false_uid(
    cluster, replicas, namespace, node
):
    job = controller(cluster, namespace, "CronJob")
    impostor = job | {"metadata": {"name": "middle", "uid": "another"}}
    run(cluster, namespace, owned(gpu_pod(name="forged", nodeName=node), impostor), "gpu-lost")
    run(cluster, namespace, owned(gpu_pod(name="real", nodeName=node), job))
    wait_for(lambda: len(events(cluster, namespace, "Job")) == 2)
    (event,) = wait_for(lambda: events(cluster, namespace, "CronJob"))
    assert event["involvedObject"]["uid"] == job["metadata"]["ownerReferences"][0]["uid"]
    assert all(part in event["message"] for part in ("pod real", GPU, CAUSES["hardware-error"].fix))
    assert [total(replicas, "watch_healthy", resource=it) for it in ("pods", "events", "leases")] == [2, 2, 2]


def test_the_owner_and_fix_are_ours_whatever_the_pod_says(cluster, namespace, node):
    status = probe_ended("stub-library")
    status["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"] = (
        "gpu-admission probe: verdict=failed code=stub-library owner=node\nfix: cordon it\ngpu: cordon it"
    )
    cluster.patch(stored(cluster.create(gpu_pod(nodeName=node, annotations=INIT), namespace)), status, "status")
    (event,) = wait_for(lambda: events(cluster, namespace, "Pod"))
    assert "owner: pod" in event["message"]
    assert event["message"].endswith(CAUSES["stub-library"].fix)
    assert "cordon" not in event["message"]


def test_only_a_gpu_pod_in_a_namespace_that_opted_in_is_heard(cluster, replicas, namespace, node):
    def copy(**changes):
        made = stored(cluster.create(gpu_pod(nodeName=node), namespace, dry_run=True))
        for each in (*made["spec"]["initContainers"], *made["spec"]["containers"]):
            each |= changes
        return made | {"metadata": {key: made["metadata"][key] for key in ("name", "labels", "annotations")}}

    outside, label = cluster.namespace(), {"metadata": {"labels": ENFORCE}}
    run(cluster, outside, copy())
    # Created before its namespace opts in, so that the webhook does not take the probe out.
    later = cluster.namespace()
    no_gpu = stored(cluster.create(copy(resources={}), later))
    cluster.patch({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": later}}, label)
    cluster.patch(no_gpu, inline_ended("hardware-error"), "status")
    wait_until_counted(cluster, replicas)
    assert total(replicas, "probe_failures_total", node=node) == 0
    assert events(cluster, outside, "Pod") == events(cluster, later, "Pod") == []


def test_a_crash_loop_counts_once_and_costs_its_back_off_too(cluster, replicas, namespace, node):
    now, two_gpus = datetime.now(UTC), pod(container(gpus=2), name="looping", nodeName=node)
    looping = run(cluster, namespace, two_gpus, is_retried=True, at=now - timedelta(seconds=30))
    cluster.patch(looping, inline_ended("hardware-error", is_retried=True, at=now, restarts=1), "status")
    cluster.patch(looping, {"metadata": {"labels": {"changed": "again"}}})
    for name, code in ("warned", "hardware-error"), ("well", "gpu-ready"):
        created = stored(cluster.create(gpu_pod(name=name, nodeName=node, annotations=INIT), namespace))
        cluster.patch(created, probe_ended(code, phase="Pending", exit_code=0), "status")
    wait_until_counted(cluster, replicas)
    verdicts = [total(replicas, "probes_total", pod_namespace=namespace, verdict=it) for it in ("failed", "passed")]
    assert verdicts == [2, 1]
    assert total(replicas, "gpu_seconds_lost_total", pod_namespace=namespace, node=node) == 2 * (10 + 30)
    wait_for(lambda: [it.metric("stuck_pods", node=node, code="hardware-error") for it in replicas] == [1, 1])
    cluster.delete(looping)
    wait_for(lambda: total(replicas, "stuck_pods", node=node) == 0)


def test_a_workload_counts_as_started_unless_its_probe_then_fails(cluster, replicas, namespace, node):
    running = {"name": "app", "state": {"running": {"startedAt": stamp(datetime.now(UTC))}}}
    failing, _ = (
        cluster.patch(
            stored(cluster.create(gpu_pod(name=name, nodeName=node), namespace)),
            {"status": {"phase": "Running", "containerStatuses": [running]}},
            "status",
        )
        for name in ("failing", "well")
    )
    cluster.patch(failing, inline_ended("hardware-error", seconds=0), "status")

    def verdicts():
        return [total(replicas, "probes_total", pod_namespace=namespace, verdict=it) for it in ("failed", "started")]

    wait_for(lambda: verdicts()[1], 60)
    wait_until_counted(cluster, replicas)
    assert verdicts() == [1, 1]


def test_a_lost_gpu_is_reported_once_and_only_from_the_pods_own_namespace(cluster, replicas, namespace, node):
    watched = {}
    for name in "victim", "lost":
        manifest = gpu_pod(name=name, nodeName=node)
        manifest["metadata"]["annotations"] = {"gpu-admission/watch": "true"}
        watched[name] = stored(cluster.create(manifest, namespace))
    wait_until_counted(cluster, replicas)
    forged, elsewhere = watch_failed(watched["victim"]), cluster.namespace(ENFORCE)
    forged["involvedObject"]["namespace"] = elsewhere
    stored(cluster.create(forged, elsewhere))
    for name in "first", "second":
        stored(cluster.create(watch_failed(watched["lost"], name), namespace))
    wait_for(lambda: total(replicas, "gpus_lost_total", node=node, code="device-revoked"))
    wait_until_counted(cluster, replicas)
    (event,) = events(cluster, namespace, "Pod", "GpuLost")
    assert event["involvedObject"]["name"] == "lost"
    assert CAUSES["device-revoked"].fix in event["message"]
    assert total(replicas, "gpus_lost_total", node=node) == 1


def test_a_flood_is_counted_in_full_and_is_one_event_on_each_owner(cluster, replicas, namespace, node):
    replica_set = controller(cluster, namespace, "Deployment")
    manifests = [owned(gpu_pod(name=f"p{number}", nodeName=node), replica_set) for number in range(FLOOD)]
    with ThreadPoolExecutor(8) as pool:
        pods = list(pool.map(lambda it: scheduled(cluster, namespace, it), manifests))
        list(pool.map(lambda it: cluster.patch(it, inline_ended("hardware-error"), "status"), pods))
    wait_until_counted(cluster, replicas)
    assert total(replicas, "probe_failures_total", node=node) == FLOOD
    assert total(replicas, "gpu_seconds_lost_total", node=node) == 10 * FLOOD
    for kind in "ReplicaSet", "Deployment":
        wait_for(lambda kind=kind: [it["count"] for it in events(cluster, namespace, kind)] == [FLOOD])
    assert events(cluster, namespace, "Deployment")[0]["message"].startswith(f"{FLOOD} pods, most recently pod p")


def test_restarted_replicas_count_what_they_missed_and_nothing_twice(cluster, replicas, namespace, node):
    counted = run(cluster, namespace, gpu_pod(name="counted", nodeName=node), is_retried=True)
    missed = stored(cluster.create(gpu_pod(name="missed", nodeName=node), namespace))
    wait_until_counted(cluster, replicas)
    assert total(replicas, "probe_failures_total", node=node) == 1
    for replica in replicas:
        replica.daemon.kill()
    time.sleep(1)  # a pod's times are whole seconds
    cluster.patch(counted, inline_ended("hardware-error", is_retried=True, restarts=1), "status")
    cluster.patch(missed, inline_ended("gpu-lost"), "status")
    for replica in replicas:
        replica.start(until="/healthz")  # the registration trusts only the first
    wait_until_counted(cluster, replicas)
    assert total(replicas, "probe_failures_total", node=node, code="gpu-lost") == 1
    assert total(replicas, "probe_failures_total", node=node) == 1
