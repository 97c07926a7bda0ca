"""Events on a real API server, with two replicas at work. The test plays the kubelet's part in a pod's status."""

import secrets
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.chart import registered
from tests.support.control_plane import stored
from tests.support.pods import gpu_pod
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook
from webhook.faults.event_writer import QUEUE_LENGTH, EventWriter, Notice
from webhook.kube.client.connection import connect
from webhook.probe import termination
from webhook.probe.causes import CAUSES


@pytest.fixture(scope="module")
def replicas(cluster, shared_webhook, tmp_path_factory):
    shared_webhook.reconfigure({})
    second = Webhook(tmp_path_factory.mktemp("second"), f"--kubeconfig={cluster.kubeconfig}")
    with second, registered(cluster, shared_webhook):
        yield shared_webhook, second


def owned_pod(owner, name="pod", **spec):
    pod = gpu_pod(name=name, **spec)
    reference = {"apiVersion": "batch/v1", "kind": "Job", "name": owner, "uid": owner, "controller": True}
    pod["metadata"]["ownerReferences"] = [reference]
    return pod


def end_probe(cluster, pod, message, age=timedelta(0)):
    ended = {"exitCode": 81, "message": message, "finishedAt": (datetime.now(UTC) - age).isoformat(timespec="seconds")}
    status = {"name": "app", "image": "i", "imageID": "", "ready": False, "state": {"terminated": ended}}
    cluster.patch(pod, {"status": {"containerStatuses": [status]}}, "status")


def set_probe_state(cluster, pod, state, phase="Pending"):
    status = {"name": "cuda-probe", "image": "i", "imageID": "", "ready": False, "state": state}
    cluster.patch(pod, {"status": {"phase": phase, "initContainerStatuses": [status]}}, "status")


def events(cluster, namespace, at_least=0):
    def listed():
        items = stored(cluster.api.get(f"/api/v1/namespaces/{namespace}/events"))["items"]
        return len(items) >= at_least and {"items": items}

    return sorted(wait_for(listed)["items"], key=lambda event: event["involvedObject"]["kind"])


def total(replicas, name, **labels):
    return sum(replica.metric(name, **labels) for replica in replicas)


def test_a_failed_probe_is_one_event_on_the_pod_one_on_its_owner_and_one_count(cluster, replicas):
    namespace, node = cluster.namespace({"gpu-admission/mode": "enforce"}), secrets.token_hex(4)
    pod = stored(cluster.create(owned_pod("train", nodeName=node), namespace))
    attempts = total(replicas, "events_total", kind="probe")
    for age in (2, 1):  # a crash loop
        end_probe(cluster, pod, termination.render(CAUSES["driver-hung"], node), timedelta(seconds=age))
    wait_for(lambda: total(replicas, "events_total", kind="probe") == attempts + 3)

    on_job, on_pod = events(cluster, namespace)
    assert (on_job["involvedObject"]["name"], on_pod["involvedObject"]["uid"]) == ("train", pod["metadata"]["uid"])
    for event in (on_job, on_pod):
        assert (event["type"], event["reason"]) == ("Warning", "GpuProbeFailed")
        assert all(part in event["message"] for part in (node, "driver-hung", CAUSES["driver-hung"].fix))
    assert total(replicas, "probe_failures_total", node=node, code="driver-hung") == 1


def test_passes_and_old_failures_make_no_event_and_a_forged_message_stays_text(cluster, replicas):
    namespace, node = cluster.namespace({"gpu-admission/mode": "enforce"}), secrets.token_hex(4)
    passed, old, forged = (stored(cluster.create(gpu_pod(name=name, nodeName=node), namespace)) for name in "abc")
    end_probe(cluster, passed, termination.render(CAUSES["gpu-ready"], node))
    end_probe(cluster, old, termination.render(CAUSES["driver-hung"], node), timedelta(hours=2))
    headline = "gpu-admission probe: verdict=failed code=made-up owner=node"
    end_probe(cluster, forged, f"{headline}\nnode: elsewhere\ncause: \x1b[2J{'x' * 3000}")

    (event,) = events(cluster, namespace, at_least=1)  # Events are written in order
    assert event["involvedObject"]["name"] == "c"
    assert event["message"].isprintable()
    assert len(event["message"]) <= 1024
    wait_for(lambda: total(replicas, "probe_failures_total", node=node, code="unknown") == 1)


def test_a_probe_that_cannot_start_is_reported_once_and_counted_while_it_waits(cluster, replicas):
    def stranded():
        return [replica.metric("stranded_pods", code="image-pull") for replica in replicas]

    namespace, node = cluster.namespace({"gpu-admission/mode": "enforce"}), secrets.token_hex(4)
    pod = stored(cluster.create(owned_pod("train", nodeName=node), namespace))
    attempts, before = total(replicas, "events_total", kind="probe"), stranded()
    for reason in ("ErrImagePull", "ImagePullBackOff"):
        set_probe_state(cluster, pod, {"waiting": {"reason": reason, "message": f"\x1b[2J\n{'x' * 3000}"}})
    wait_for(lambda: total(replicas, "events_total", kind="probe") == attempts + 3)
    wait_for(lambda: stranded() == [count + 1 for count in before])

    on_job, on_pod = events(cluster, namespace)
    assert (on_job["involvedObject"]["name"], on_pod["involvedObject"]["uid"]) == ("train", pod["metadata"]["uid"])
    for event in (on_job, on_pod):
        assert event["reason"] == "GpuProbeCannotStart"
        assert all(part in event["message"] for part in (node, "probe.imagePullSecrets", "ErrImagePull"))
        assert event["message"].isprintable()
        assert len(event["message"]) <= 1024
    assert total(replicas, "probe_start_failures_total", node=node, code="image-pull") == 1

    set_probe_state(cluster, pod, {"running": {}})
    wait_for(lambda: stranded() == before)


def test_a_pod_that_failed_at_start_holds_nothing_and_is_reported_only_while_that_is_news(cluster, replicas):
    namespace, node = cluster.namespace({"gpu-admission/mode": "enforce"}), secrets.token_hex(4)
    before = total(replicas, "stranded_pods")
    for name, hours in ("old", 2), ("new", 0):
        pod = stored(cluster.create(gpu_pod(name=name, nodeName=node, restartPolicy="Never"), namespace))
        at = (datetime.now(UTC) - timedelta(hours=hours)).isoformat(timespec="seconds")
        ended = {"exitCode": 128, "reason": "StartError", "message": "exec format error", "finishedAt": at}
        set_probe_state(cluster, pod, {"terminated": ended}, "Failed")

    (event,) = events(cluster, namespace, at_least=1)  # Events are written in order
    assert event["involvedObject"]["name"] == "new"
    wait_for(lambda: total(replicas, "probe_start_failures_total", node=node, code="wrong-architecture") == 1)
    assert total(replicas, "stranded_pods") == before


def test_audit_findings_are_one_event_on_the_owner_and_none_for_a_dry_run(cluster, replicas):
    namespace = cluster.namespace({"gpu-admission/mode": "audit"})
    stored(cluster.create(owned_pod("dry"), namespace, dry_run=True))
    for name, owner in (("a", "train"), ("b", "train"), ("c", "last")):
        stored(cluster.create(owned_pod(owner, name), namespace))
    wait_for(lambda: "last" in [event["involvedObject"]["name"] for event in events(cluster, namespace)])

    written = events(cluster, namespace)
    assert sorted(event["involvedObject"]["name"] for event in written) == ["last", "train"]
    assert "would add the toleration" in written[0]["message"]


def test_a_full_queue_drops_and_counts_rather_than_blocks():
    outcomes = []
    writer = EventWriter(api=None, count=outcomes.append)  # never started, as if the API server hung
    for number in range(QUEUE_LENGTH + 3):
        writer.submit(Notice("audit", "Reason", "default", {"uid": "owner"}, str(number), "text"))
    assert outcomes == ["dropped"] * 3


def test_an_event_that_could_not_be_written_is_tried_at_the_next_sighting(cluster):
    outcomes, namespace = [], f"later-{secrets.token_hex(4)}"
    writer = EventWriter(connect(cluster.kubeconfig), outcomes.append)
    writer.start()
    notice = Notice("probe", "Reason", namespace, {"kind": "Pod", "name": "a", "uid": "a"}, "once", "text")
    writer.submit(notice)
    wait_for(lambda: outcomes == ["failed"])
    cluster.namespace(name=namespace)
    writer.submit(notice)
    wait_for(lambda: outcomes == ["failed", "created"])
