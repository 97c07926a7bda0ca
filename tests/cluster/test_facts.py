"""The facts follow a real API server, through everything that can come between the two."""

import logging
import secrets
import threading
from contextlib import ExitStack

import httpx
import pytest

from tests.support.control_plane import ControlPlane, stored
from tests.support.relay import Relay
from tests.support.waiting import wait_for
from webhook.kube.client import api as api_module
from webhook.kube.client import informer
from webhook.kube.client.connection import connect
from webhook.policy.cluster.facts import RuntimeClass
from webhook.policy.cluster.node_index import NodeShape, Taint
from webhook.server.facts import FactsWatcher

GPU = {"nvidia.com/gpu": 8}
TAINT = {"key": "sku", "value": "gpu", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def cluster(kubernetes_programs, tmp_path_factory):
    """Not the shared one: these tests restart it, and count its nodes."""
    with ControlPlane(tmp_path_factory.mktemp("facts")) as control_plane:
        yield control_plane


@pytest.fixture(autouse=True)
def _clean_slate(cluster, monkeypatch, caplog):
    monkeypatch.setattr(informer, "LAST_RETRY_SECONDS", 0.2)
    caplog.set_level(logging.INFO, informer.log.name)
    yield
    stored(cluster.api.delete("/api/v1/nodes"))


@pytest.fixture
def relay(cluster):
    with Relay(httpx.URL(cluster.url).port) as relay:
        yield relay


@pytest.fixture
def watch(cluster, relay):
    with ExitStack() as stack:

        def start(kubeconfig=cluster.kubeconfig, timeout=15, wait=True):
            api = connect(kubeconfig)
            api.server, api.timeout = f"https://127.0.0.1:{relay.port}", timeout
            watcher = FactsWatcher(api)
            stack.callback(watcher.stop)
            watcher.start()
            if wait:
                wait_for(lambda: watcher.synced and all(watcher.healthy.values()))
            return watcher

        yield start


def name_of(obj):
    return obj["metadata"]["name"]


def logged(caplog, message, resource="nodes"):
    return [r for r in caplog.records if r.msg == message and r.resource == resource]


def create(cluster, api_version, kind, namespace=None, **fields):
    metadata = {"name": f"x{secrets.token_hex(4)}"}
    obj = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
    return stored(cluster.create(obj, namespace))


def test_the_first_sync_reads_every_page_and_keeps_only_nodes_with_devices(cluster, watch, monkeypatch):
    monkeypatch.setattr(api_module, "PAGE_SIZE", 2)
    soft = {"key": "spot", "effect": "PreferNoSchedule"}
    gpu_nodes = {name_of(cluster.node(resources=GPU, taints=[TAINT, soft])) for _ in range(5)}
    cluster.node(resources={"nvidia.com/gpu": 0, "hugepages-2Mi": "1Gi"})

    facts = watch().facts

    assert facts.connected
    assert facts.nodes_known
    assert set(facts.nodes) == gpu_nodes
    assert facts.node_shapes == (NodeShape(frozenset(GPU), (Taint("sku", "gpu", "NoSchedule"),)),)
    assert len({id(shape) for shape in facts.nodes.values()}) == 1


def test_a_node_is_followed_as_it_comes_changes_loses_its_gpus_and_goes(cluster, watch):
    watcher = watch()
    node = cluster.node(resources=GPU)
    wait_for(lambda: watcher.facts.node_shapes == (NodeShape(frozenset(GPU), ()),))
    cluster.patch(node, {"spec": {"taints": [TAINT]}})
    wait_for(lambda: [str(t) for s in watcher.facts.node_shapes for t in s.taints] == ["sku=gpu:NoSchedule"])
    cluster.patch(node, {"status": {"allocatable": {"nvidia.com/gpu": "0"}}}, "status")
    wait_for(lambda: not watcher.facts.node_shapes)
    cluster.patch(node, {"status": {"allocatable": {"nvidia.com/gpu": "1k"}}}, "status")
    wait_for(lambda: watcher.facts.node_shapes)
    cluster.delete(node)
    wait_for(lambda: not watcher.facts.node_shapes)
    assert not watcher.facts.nodes


def test_a_limit_ranges_minimum_is_followed(cluster, watch):
    watcher, namespace = watch(), cluster.namespace()
    limits = [{"type": "Container", "min": {"memory": "1Gi"}}, {"type": "Pod", "min": {"memory": "2Gi"}}]
    created = create(cluster, "v1", "LimitRange", namespace, spec={"limits": limits})
    (seen,) = wait_for(lambda: watcher.facts.limit_ranges.get(namespace))
    assert seen.least == {"memory": "1Gi"}
    cluster.delete(created)
    wait_for(lambda: namespace not in watcher.facts.limit_ranges)


def test_a_heartbeat_publishes_nothing(cluster):
    node = cluster.node(resources=GPU)
    published = []
    nodes = informer.Informer(
        connect(cluster.kubeconfig),
        ["/api/v1/nodes"],
        name_of,
        lambda item: item["status"]["allocatable"],
        lambda rows: published.append(len(rows)),
    )
    nodes.start()
    try:
        wait_for(lambda: nodes.synced)
        beat = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2026-01-01T00:00:00Z"}
        cluster.patch(node, {"status": {"conditions": [beat]}}, "status")
        cluster.delete(node)
        wait_for(lambda: 0 in published)
    finally:
        nodes.stop()
    assert published == [1, 0]


def test_a_runtime_class_keeps_what_can_reject_a_pod(cluster, watch):
    watcher = watch()
    toleration = {"key": "sku", "operator": "Exists"}
    scheduling = {"nodeSelector": {"gpu": "yes"}, "tolerations": [toleration]}
    fields = {"handler": "nvidia", "overhead": {"podFixed": {"cpu": "1"}}, "scheduling": scheduling}
    made = create(cluster, "node.k8s.io/v1", "RuntimeClass", **fields)
    found = wait_for(lambda: watcher.facts.runtime_classes.get(name_of(made)))
    assert found == RuntimeClass("nvidia", True, {"gpu": "yes"}, (toleration,))
    cluster.delete(made)
    wait_for(lambda: name_of(made) not in watcher.facts.runtime_classes)


@pytest.mark.parametrize("version", ["v1", "v1beta2", "v1beta1"])
def test_claims_are_read_in_whichever_version_is_served(cluster, version, tmp_path):
    if cluster.version < {"v1": (1, 34), "v1beta2": (1, 33), "v1beta1": (1, 32)}[version]:
        pytest.skip(f"this Kubernetes has no resource.k8s.io/{version}")
    request = {"deviceClassName": "gpu.nvidia.com"}
    request = request if version == "v1beta1" else {"exactly": request}
    spec = {"devices": {"requests": [{"name": "gpu", **request}]}}
    group = f"resource.k8s.io/{version}"
    with ExitStack() as stack:
        if version != "v1":
            flags = [f"--runtime-config={group}=true"]
            if cluster.version >= (1, 34):
                flags.append("--runtime-config=resource.k8s.io/v1=false")
            cluster = stack.enter_context(ControlPlane(tmp_path, flags))
        namespace = cluster.namespace()
        claim = create(cluster, group, "ResourceClaim", namespace, spec=spec)
        watcher = FactsWatcher(connect(cluster.kubeconfig))
        stack.callback(watcher.stop)
        watcher.start()
        wait_for(lambda: watcher.synced)
        assert watcher.facts.claims[namespace, name_of(claim)] == {"gpu": {"gpu.nvidia.com"}}

        template = create(cluster, group, "ResourceClaimTemplate", namespace, spec={"spec": spec})
        classes = wait_for(lambda: watcher.facts.claim_templates.get((namespace, name_of(template))))
        assert classes == {"gpu": {"gpu.nvidia.com"}}
        cluster.delete(claim)
        wait_for(lambda: (namespace, name_of(claim)) not in watcher.facts.claims)


def test_an_api_that_is_not_served_counts_as_empty_until_it_is(cluster, monkeypatch):
    monkeypatch.setattr(informer, "UNSERVED_RETRY_SECONDS", 0.1)
    published = []
    paths = ["/apis/example.com/v2/widgets", "/apis/example.com/v1/widgets"]
    widgets = informer.Informer(connect(cluster.kubeconfig), paths, name_of, name_of, published.append, True)
    widgets.start()
    try:
        wait_for(lambda: widgets.synced and widgets.healthy)
        assert published[0] == {}
        schema = {"openAPIV3Schema": {"type": "object"}}
        spec = {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        metadata = {"name": "widgets.example.com"}
        create(cluster, "apiextensions.k8s.io/v1", "CustomResourceDefinition", metadata=metadata, spec=spec)
        wait_for(lambda: cluster.api.get("/apis/example.com/v1").is_success)
        widget = create(cluster, "example.com/v1", "Widget")
        wait_for(lambda: name_of(widget) in published[-1])
    finally:
        widgets.stop()


def test_changes_during_an_outage_arrive_after_it_without_a_new_list(cluster, relay, watch, caplog):
    old = cluster.node(resources=GPU)
    watcher = watch()
    relay.cut()
    wait_for(lambda: not watcher.healthy["nodes"])
    new = cluster.node(resources=GPU)
    cluster.delete(old)
    assert watcher.synced
    assert set(watcher.facts.nodes) == {name_of(old)}

    relay.restore()

    wait_for(lambda: set(watcher.facts.nodes.copy()) == {name_of(new)})
    assert len(logged(caplog, "listed")) == 1
    assert logged(caplog, "watch failed; retrying")
    assert logged(caplog, "watch recovered")


def test_a_410_brings_a_new_list_and_readers_never_see_a_gap(cluster, relay, watch, caplog, monkeypatch):
    monkeypatch.setattr(api_module, "PAGE_SIZE", 1)
    kept = {name_of(cluster.node(resources=GPU)) for _ in range(10)}
    old = cluster.node(resources=GPU)
    watcher = watch()
    relay.cut()
    wait_for(lambda: not watcher.healthy["nodes"])
    new = cluster.node(resources=GPU)
    cluster.delete(old)
    cluster.stop_api_server()  # its history of changes goes with it
    cluster.start_api_server()

    relay.restore()

    def caught_up():
        nodes = set(watcher.facts.nodes)
        assert nodes in (kept | {name_of(old)}, kept | {name_of(new)})
        return name_of(new) in nodes

    wait_for(caught_up, interval=0.001)
    assert logged(caplog, "watch expired; listing again")[0].status == 410
    wait_for(lambda: all(watcher.healthy.values()))


def test_a_half_open_connection_is_noticed_and_replaced(cluster, relay, watch, caplog, monkeypatch):
    monkeypatch.setattr(informer, "WATCH_SECONDS", 1)
    watcher = watch(timeout=1)
    relay.silence()
    node = cluster.node(resources=GPU)
    wait_for(lambda: name_of(node) in watcher.facts.nodes)
    assert "timed out" in logged(caplog, "watch failed; retrying")[0].error


def test_a_hung_api_server_shows_as_unhealthy_and_the_facts_stay(cluster, watch, monkeypatch):
    monkeypatch.setattr(informer, "WATCH_SECONDS", 1)
    node = cluster.node(resources=GPU)
    watcher = watch(timeout=1)
    cluster.pause_api_server()
    try:
        wait_for(lambda: not watcher.healthy["nodes"])
        assert name_of(node) in watcher.facts.nodes
    finally:
        cluster.resume_api_server()
    wait_for(lambda: all(watcher.healthy.values()))


def test_without_rights_it_is_not_synced_and_says_why_until_they_are_granted(cluster, watch, caplog):
    namespace = cluster.namespace()
    watcher = watch(cluster.kubeconfig_for(namespace, "default"), wait=False)
    complaint = wait_for(lambda: logged(caplog, "watch failed; retrying"))[0]
    assert 'cannot list resource "nodes"' in complaint.error
    assert not watcher.synced
    assert not watcher.facts.nodes_known

    rbac = "rbac.authorization.k8s.io"
    rule = {
        "apiGroups": ["", "node.k8s.io", "resource.k8s.io"],
        "resources": ["nodes", "runtimeclasses", "resourceclaims", "resourceclaimtemplates"],
        "verbs": ["list", "watch"],
    }
    role = create(cluster, f"{rbac}/v1", "ClusterRole", rules=[rule])
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]
    role_ref = {"apiGroup": rbac, "kind": "ClusterRole", "name": name_of(role)}
    create(cluster, f"{rbac}/v1", "ClusterRoleBinding", subjects=subjects, roleRef=role_ref)
    wait_for(lambda: watcher.synced and all(watcher.healthy.values()))


def test_stop_ends_the_threads_without_waiting_for_their_watches(watch):
    before = set(threading.enumerate())
    watcher = watch()
    threads = [t for t in set(threading.enumerate()) - before if t.name.startswith("watch-")]
    assert len(threads) == 7
    watcher.stop()
    wait_for(lambda: not any(thread.is_alive() for thread in threads))
