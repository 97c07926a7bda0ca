"""What the chart renders, held to the real helm, kubectl and API server."""

import re

import pytest
import yaml

from manifests.generate import GENERATED
from tests.support.chart import CHART, NAME, one, render
from tests.support.control_plane import stored
from tests.support.pods import ROOT
from webhook import __version__
from webhook.config.file import parse_config
from webhook.policy.config import Config

pytestmark = pytest.mark.usefixtures("kubernetes_programs")

HEALING = {"config": {"healing": {"hold": True, "evict": True, "taint": True, "condition": True}}}
OWN_FILES = {"tls": {"mode": "secret", "secretName": "mine", "caBundle": "pem", "clientCA": "a\nb"}}


def config_of(objects):
    return parse_config(one("ConfigMap", objects)["data"]["config.yaml"].encode(), "config.yaml")


def rules_of(objects):
    return [rule for each in objects if each["kind"] in ("Role", "ClusterRole") for rule in each["rules"]]


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: str(path.relative_to(ROOT)))
def test_generated_files_have_not_drifted(path):
    assert path.read_text() == GENERATED[path](), "run `make manifests`"


def test_the_chart_installs_this_version_with_the_default_config():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__
    assert config_of(render()).model_dump() == Config().model_dump()


def test_the_probe_uses_the_webhooks_image_and_empty_values_survive():
    config = {"runtimeClassName": "", "tolerations": [], "podOverrides": False, "probe": {"onFailure": "warn"}}
    rendered = config_of(render({"image": {"repository": "r.example/x", "tag": "9"}, "config": config}))
    assert (rendered.probe.image, rendered.probe.on_failure) == ("r.example/x:9", "warn")
    assert (rendered.runtime_class_name, rendered.tolerations, rendered.pod_overrides) == ("", (), False)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"defaultMode": "on"}, "defaultMode"),
        ({"replica": 3}, "replica"),
        ({"config": {"probe": {"placment": "init"}}}, "placment"),
        ({"config": {"deny": ["no-such-code"]}}, "deny"),
        ({"config": {"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]}}, "tolerations"),
        ({"config": {"tolerations": [{"key": "a", "tolerationSeconds": 5}]}}, "tolerations"),
        ({"config": {"healing": {"evict": True}}}, "hold"),
        ({"config": {"healing": {"taint": True, "hold": False}}}, "hold"),
        ({"config": {"healing": {"condition": True}}}, "hold"),
        ({"port": 8080}, "must differ"),
        ({"secureMetricsPort": 8443}, "must differ"),
        ({"tls": {"mode": "secret"}}, "tls.mode=secret needs"),
    ],
)
def test_a_mistake_in_the_values_stops_the_install(values, named):
    with pytest.raises(RuntimeError, match=named):
        render(values)


@pytest.mark.parametrize(
    "values", [{}, OWN_FILES, {"networkPolicy": {"enabled": True}, "defaultMode": "enforce", **HEALING}]
)
def test_the_api_server_takes_every_object_under_pod_security_restricted(cluster, values):
    namespace = cluster.namespace({f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")})
    for each in render(values):
        response = cluster.create(each, namespace, dry_run=True)
        stored(response)
        assert "warning" not in response.headers


def test_by_default_there_is_nothing_of_the_healers():
    assert {each["metadata"]["name"] for each in render({}, "--skip-tests")} == {
        NAME,
        f"{NAME}-metrics",
        f"{NAME}-registration",
    }


@pytest.mark.parametrize(
    ("setting", "hooks"),
    [("evict", set()), ("taint", {"post-delete"}), ("condition", {"post-delete"})],
)
def test_only_a_setting_that_marks_nodes_brings_a_hook(setting, hooks):
    objects = render({"config": {"healing": {"hold": True, setting: True}}}, "--skip-tests")
    assert {each["metadata"].get("annotations", {}).get("helm.sh/hook") for each in objects} - {None} == hooks


def test_the_healer_is_scraped_but_never_taken_for_the_webhook():
    objects = render(HEALING | {"networkPolicy": {"enabled": True}, "serviceMonitor": {"enabled": True}})
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["metadata"]["labels"]
        for each in objects
        if each["kind"] in ("Deployment", "Job")
    }
    scraped = one("ServiceMonitor", objects)["spec"]["selector"]["matchLabels"]
    for each in objects:
        if each["kind"] in ("Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy"):
            selector = each["spec"].get("selector") or each["spec"]["podSelector"]
            wanted = selector.get("matchLabels", selector).items()
            assert [name for name, labels in pods.items() if wanted <= labels.items()] == [each["metadata"]["name"]]
        if each["kind"] == "Service":
            assert scraped.items() <= each["metadata"]["labels"].items()


@pytest.mark.parametrize(
    ("values", "port"),
    [({}, 8444), ({"secureMetricsPort": 9444}, 9444), ({"port": 8444, "service": {"port": 8444}}, 8445)],
)
def test_the_monitors_port_leads_through_each_service_and_policy_to_the_secure_port(values, port):
    objects = render(HEALING | values | {"networkPolicy": {"enabled": True}, "serviceMonitor": {"enabled": True}})
    name = one("ServiceMonitor", objects)["spec"]["endpoints"][0]["port"]
    for each in objects:
        if each["kind"] == "Service":
            assert name in {it["name"] for it in each["spec"]["ports"] if it["targetPort"] == name}
            assert len({it["port"] for it in each["spec"]["ports"]}) == len(each["spec"]["ports"])
        if each["kind"] == "NetworkPolicy":
            assert {"port": name} in each["spec"]["ingress"][-1]["ports"]
        if each["kind"] == "Deployment":
            (container,) = each["spec"]["template"]["spec"]["containers"]
            assert {"name": name, "containerPort": port} in container["ports"]
            assert (f"--secure-metrics-port={port}" in container["args"]) == (port != 8444)


def test_a_pinned_older_image_is_scraped_on_the_port_that_it_has():
    old = {"image": {"tag": "0.2.0"}, "config": {"probe": {"placement": "init"}}, "serviceMonitor": {"enabled": True}}
    assert one("ServiceMonitor", render(old))["spec"]["endpoints"] == [{"port": "metrics"}]


def test_rights_have_no_wildcard_and_name_their_secret_and_registration():
    for rule in rules_of(render()):
        assert "*" not in str(rule)
        if {"secrets", "mutatingwebhookconfigurations"} & set(rule.get("resources", ())):
            assert rule["resourceNames"] == [NAME]


@pytest.mark.parametrize("values", [{"tls": {"mode": "cert-manager"}}, OWN_FILES])
def test_with_other_peoples_certificates_it_has_no_right_to_secrets_and_only_reads_its_registration(values):
    (rule,) = (each for each in rules_of(render(values)) if re.search("secrets|mutatingwebhook", str(each)))
    assert rule["resources"] == ["mutatingwebhookconfigurations"]
    assert (rule["resourceNames"], rule["verbs"]) == ([NAME], ["get"])


@pytest.mark.parametrize("folder", ["manifests", "certs"])
def test_the_plain_installs_hold_no_key_or_bundle(cluster, folder):
    objects = list(yaml.safe_load_all(cluster.kubectl("kustomize", ROOT / folder).stdout))
    assert "caBundle" not in str(one("MutatingWebhookConfiguration", objects))
    assert not [each for each in objects if each["kind"] == "Secret" and each.keys() & {"data", "stringData"}]


def test_alerts_use_only_metrics_that_exist():
    objects = render({"alerts": {"enabled": True, "labels": {"a": "b"}}, "serviceMonitor": {"enabled": True}})
    rule = one("PrometheusRule", objects)
    assert rule["metadata"]["labels"]["a"] == "b"
    assert rule["spec"] == yaml.safe_load((CHART / "alerts.yaml").read_text())
    assert set(re.findall(r"gpu_admission_\w+", str(rule["spec"]))) <= metric_names()


def test_the_docs_list_every_metric():
    page = (ROOT / "docs" / "reference" / "commands.md").read_text()
    assert set(re.findall(r"gpu_admission_\w+", page)) == metric_names()


def metric_names():
    sources = "".join(path.read_text() for path in (ROOT / "webhook" / "server").glob("*metrics.py"))
    return set(re.findall(r"gpu_admission_\w+", sources))


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"name": "a", "nodeLabels": {"gpu": "b"}}, 'two pools are named "a"'),
        ({"name": "b", "nodeLabels": {"gpu": "a", "zone": "b"}}, 'no pod can be in "b"'),
        ({"name": "b", "nodeLabels": {}}, "nodeLabels"),
        ({"name": "b", "nodeLabels": {"a b": "c"}}, "nodeLabels"),
    ],
)
def test_pools_that_the_webhook_would_refuse_fail_the_install(kubernetes_programs, second, cause):
    with pytest.raises(RuntimeError, match=cause):
        render({"config": {"pools": [{"name": "a", "nodeLabels": {"gpu": "a"}}, second]}})
