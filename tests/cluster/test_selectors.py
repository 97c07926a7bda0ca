"""The chart's selectors narrow what the API server sends, and our readers of the registration agree with it."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.chart import NAMESPACE, in_effect, one, registered, render, route_service_to_loopback
from tests.support.control_plane import stored
from tests.support.pods import gpu_pod
from webhook.cli.app import app
from webhook.kube.client.connection import connect
from webhook.monitor.namespace_modes import NamespaceModes
from webhook.policy.cluster.opt_in import labels_of_a_selected_pod, selects_pod
from webhook.policy.config import Config

MODE, MUTATED = "gpu-admission/mode", "gpu-admission/mutated"


def labelled(labels):
    return gpu_pod() | {"metadata": {"name": "labelled", "labels": labels}}


def test_a_namespace_selector_narrows_ours_and_opts_nothing_in(cluster, webhook):
    cases = [
        ({MODE: "enforce", "tenant": "yes"}, True),
        ({"tenant": "yes"}, True),
        ({MODE: "enforce"}, False),
        ({MODE: "enforce", "tenant": "yes", "frozen": ""}, False),
        ({MODE: "disabled", "tenant": "yes"}, False),
        ({}, False),
    ]
    selector = {"matchLabels": {"tenant": "yes"}, "matchExpressions": [{"key": "frozen", "operator": "DoesNotExist"}]}
    modes = NamespaceModes(connect(cluster.kubeconfig))
    with registered(cluster, webhook, defaultMode="enforce", namespaceSelector=selector):
        for labels, expected in cases:
            namespace = cluster.namespace(labels)
            is_patched = MUTATED in cluster.create(gpu_pod(), namespace, dry_run=True).text
            assert (is_patched, modes.mode_of(namespace, Config()) == "enforce") == (expected, expected), labels


def test_an_object_selector_narrows_the_pods_and_doctor_sees_no_fault_in_that(cluster, webhook):
    only_here = {"object-selector-test": "yes"}
    namespace = cluster.namespace({MODE: "enforce", **only_here})
    cluster.namespace({MODE: "enforce"})
    selectors = {"namespaceSelector": {"matchLabels": only_here}, "objectSelector": {"matchLabels": {"gpu": "managed"}}}
    with registered(cluster, webhook, **selectors):
        assert MUTATED in cluster.create(labelled({"gpu": "managed"}), namespace, dry_run=True).text
        spared = stored(cluster.create(gpu_pod(), namespace))
        report = CliRunner().invoke(app, ["doctor", f"--kubeconfig={cluster.kubeconfig}", "-ojson"]).stdout
        cluster.delete(spared)
    found = {finding["code"]: finding["message"] for finding in json.loads(report)["findings"]}
    assert MUTATED not in spared["metadata"].get("labels", {})
    assert found.keys() >= {"webhook-answers", "no-pods-slipped-past"}
    assert "1 enforcing" in found["namespaces-selected"]


@pytest.mark.parametrize(
    "terms",
    [
        [("In", "a", "b"), ("NotIn", "a")],
        [("Exists",), ("NotIn", "0", "1")],
        [("In", "a", "b"), ("In", "c", "b")],
    ],
)
def test_doctors_pod_gets_labels_that_are_selected(terms):
    expressions = [{"key": "k", "operator": operator, "values": values} for operator, *values in terms]
    selector = {"matchLabels": {"a": "b"}, "matchExpressions": expressions}
    registration = {"webhooks": [{"clientConfig": {"service": {"path": "/mutate"}}, "objectSelector": selector}]}
    assert selects_pod(registration, labels_of_a_selected_pod(registration))
    assert not selects_pod(registration, {"a": "b"})


def test_updates_in_system_namespaces_never_reach_the_restore_entry(cluster, webhook):
    def reaches_us(namespace):
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
        cluster.create(account, namespace)
        created = stored(cluster.create(labelled({MUTATED: "true"}), namespace))
        response = cluster.api.put(
            cluster.path(created), json=created | {"spec": created["spec"] | {"activeDeadlineSeconds": 9}}
        )
        cluster.delete(created)
        return "failed calling webhook" in response.text

    values = {"service": {"port": webhook.port}, "config": {"exemptNamespaces": ["restore-exempt"]}}
    registration = one("MutatingWebhookConfiguration", render(values))
    registration["webhooks"][-1]["failurePolicy"] = "Fail"  # it has no caBundle, so a call shows as a refusal
    route_service_to_loopback(cluster)
    system = [NAMESPACE, "kube-system", "kube-public", "kube-node-lease", cluster.namespace(name="restore-exempt")]
    system.append(cluster.namespace({"kubernetes.azure.com/managedby": "aks"}))
    with in_effect(cluster, registration):
        assert reaches_us(cluster.namespace())
        assert [name for name in system if reaches_us(name)] == []
