"""Each of the chart's values reaches the objects that it is for, and the API server takes them."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.chart import CHART, FIRST_CHART, NAME, NAMESPACE, one, render
from tests.support.control_plane import stored
from tests.support.pods import ROOT
from tests.support.tools import tool

pytestmark = pytest.mark.usefixtures("kubernetes_programs")

HEX = "0123456789abcdef" * 4
DIGEST = f"sha256:{HEX}"
HEALER, HOOK, CANARY = f"{NAME}-healer", f"{NAME}-release-nodes", f"{NAME}-canary"
EVERY_OBJECT = {
    "config": {"healing": {"hold": True, "evict": True, "taint": True}},
    "tls": {"mode": "cert-manager"},
    **{name: {"enabled": True} for name in ("networkPolicy", "serviceMonitor", "alerts", "dashboard")},
}
SCRAPING = {
    "interval": "1m30s",
    "scrapeTimeout": "10s",
    "relabelings": [{"action": "labeldrop", "regex": "pod"}],
    "metricRelabelings": [{"action": "drop", "sourceLabels": ["__name__"], "regex": "python_.*"}],
}
SPREAD = {"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}
VALUES = EVERY_OBJECT | {
    "image": {"repository": "r.example:5000/x", "digest": DIGEST},
    "commonLabels": {"team": "ml", "cost": "007", "tier": "common"},
    "podLabels": {"tier": "pod", "sidecar.istio.io/inject": "true"},
    "extraEnv": [{"name": "NO_PROXY", "value": "*"}],
    "extraArgs": ["--audit-only"],
    "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    "serviceAccount": {"name": "123", "annotations": {"role": "webhook"}},
    "healer": {"extraArgs": ["--namespace=x"], "serviceAccount": {"name": "medic", "annotations": {"role": "healer"}}},
    "podSecurityContext": {"fsGroup": 1000660000},
    "securityContext": {"runAsUser": 1000660000, "readOnlyRootFilesystem": False},
    "topologySpreadConstraints": [
        SPREAD,
        SPREAD | {"topologyKey": "row", "labelSelector": {"matchLabels": {"a": "b"}}},
    ],
    "podDisruptionBudget": {"minAvailable": "50%"},
    "logLevel": "warning",
    "timeoutSeconds": 12,
    "namespaceSelector": {"matchLabels": {"tenant": "true"}},
    "objectSelector": {"matchExpressions": [{"key": "spared", "operator": "DoesNotExist"}]},
    "mutatingWebhookAnnotations": {"argocd.argoproj.io/sync-wave": "1", "admissions.enforcer/disabled": "false"},
    "serviceMonitor": {"enabled": True, "labels": {"tier": "monitor"}, **SCRAPING},
}


@pytest.fixture(scope="module")
def objects(kubernetes_programs):
    return render(VALUES)


@pytest.fixture(scope="module")
def plain(kubernetes_programs):
    return render(EVERY_OBJECT)


def of_kind(objects, *kinds):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def pods_in(objects):
    templates = {name: each["spec"]["template"] for name, each in of_kind(objects, "Deployment", "Job").items()}
    return templates | of_kind(objects, "Pod")


def images_in(objects):
    config = yaml.safe_load(of_kind(objects, "ConfigMap")[NAME]["data"]["config.yaml"])
    return {config["probe"]["image"], *(pod["spec"]["containers"][0]["image"] for pod in pods_in(objects).values())}


def test_the_api_server_takes_them_under_pod_security_restricted(cluster, objects):
    namespace = cluster.namespace({f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")})
    for each in objects:
        if not each["apiVersion"].startswith(("cert-manager.io", "monitoring.coreos.com")):  # it lacks their kinds
            response = cluster.create(each, namespace, dry_run=True)
            stored(response)
            assert "warning" not in response.headers  # such as of an unknown field


def test_labels_reach_every_object_and_pod_and_no_selector(objects, plain):
    for each in objects:
        tier = {"Pod": "pod", "ServiceMonitor": "monitor"}.get(each["kind"], "common")
        assert each["metadata"]["labels"].items() >= {"team": "ml", "cost": "007", "tier": tier}.items()
    assert pods_in(objects).keys() == {NAME, HEALER, HOOK, CANARY}
    for name, pod in pods_in(objects).items():
        labels = pod["metadata"]["labels"]
        assert (labels["app.kubernetes.io/name"], labels["team"], labels["tier"]) == (name, "ml", "pod")
        assert labels["sidecar.istio.io/inject"] == ("false" if name in (HOOK, CANARY) else "true")
    for rendered in (objects, plain):
        for name, deployment in of_kind(rendered, "Deployment").items():
            assert deployment["spec"]["selector"] == {"matchLabels": {"app.kubernetes.io/name": name}}


def test_security_contexts_reach_every_pod_and_keep_what_they_do_not_state(objects, plain):
    for name, pod in pods_in(objects).items():
        ours = pods_in(plain)[name]["spec"]["containers"][0]["securityContext"]
        assert ours["readOnlyRootFilesystem"]
        assert pod["spec"]["containers"][0]["securityContext"] == ours | VALUES["securityContext"]
        assert pod["spec"]["securityContext"] == VALUES["podSecurityContext"]


@pytest.mark.parametrize(("name", "last"), [(NAME, "--audit-only"), (HEALER, "--namespace=x"), (HOOK, None)])
def test_extras_are_added_to_our_own(objects, plain, name, last):
    spec, ours = pods_in(objects)[name]["spec"], pods_in(plain)[name]["spec"]
    (container,), (our_container,) = spec["containers"], ours["containers"]
    assert container["env"] == [{"name": "GPU_ADMISSION_LOG_LEVEL", "value": "warning"}, *VALUES["extraEnv"]]
    assert container["args"] == our_container["args"] + ([last] if last else [])
    assert container["volumeMounts"] == our_container.get("volumeMounts", []) + VALUES["extraVolumeMounts"]
    assert spec["volumes"] == ours.get("volumes", []) + VALUES["extraVolumes"]


def test_renamed_accounts_are_made_used_bound_and_confined(objects):
    accounts, made = {NAME: "123", HEALER: "medic", HOOK: HOOK}, of_kind(objects, "ServiceAccount")
    assert made.keys() == {*accounts.values(), f"{NAME}-metrics"}
    assert [made[name]["metadata"]["annotations"]["role"] for name in ("123", "medic")] == ["webhook", "healer"]
    for name, account in accounts.items():
        assert pods_in(objects)[name]["spec"]["serviceAccountName"] == account
        for kind in ("RoleBinding", "ClusterRoleBinding"):
            assert [subject["name"] for subject in of_kind(objects, kind)[name]["subjects"]] == [account]
    policies = of_kind(objects, "ValidatingAdmissionPolicy")
    for topic in ("creates", "deletes", "evictions", "nodes"):
        assert policies[f"{HEALER}-{topic}"]["spec"]["matchConditions"][0]["expression"].endswith(f'{NAMESPACE}:medic"')


def test_accounts_and_the_budget_can_be_left_out(plain):
    theirs = {"serviceAccount": {"create": False}}
    objects = render(EVERY_OBJECT | theirs | {"healer": theirs, "podDisruptionBudget": {"enabled": False}})
    assert all(each in plain for each in objects)
    missing = {(each["kind"], each["metadata"]["name"]) for each in plain if each not in objects}
    assert missing == {("ServiceAccount", NAME), ("ServiceAccount", HEALER), ("PodDisruptionBudget", NAME)}


def test_a_budget_has_one_limit(objects, plain):
    def limits(rendered):
        return {key: value for key, value in one("PodDisruptionBudget", rendered)["spec"].items() if key[0] == "m"}

    assert limits(plain) == {"maxUnavailable": 1}
    assert limits(objects) == {"minAvailable": "50%"}
    assert limits(render({"podDisruptionBudget": {"maxUnavailable": 0}})) == {"maxUnavailable": 0}


def test_a_spread_without_a_selector_gets_the_webhooks(objects):
    ours = SPREAD | {"labelSelector": {"matchLabels": {"app.kubernetes.io/name": NAME}}}
    assert pods_in(objects)[NAME]["spec"]["topologySpreadConstraints"] == [ours, VALUES["topologySpreadConstraints"][1]]


def test_the_registration_and_the_monitor_take_their_values(objects):
    registration = one("MutatingWebhookConfiguration", objects)
    assert registration["metadata"]["annotations"] == {
        "argocd.argoproj.io/sync-wave": "1",
        "admissions.enforcer/disabled": "true",
        "cert-manager.io/inject-ca-from": f"{NAMESPACE}/{NAME}",
    }
    for entry in registration["webhooks"]:
        assert entry["timeoutSeconds"] == 12
        assert {"key": "tenant", "operator": "In", "values": ["true"]} in entry["namespaceSelector"]["matchExpressions"]
        assert entry["objectSelector"]["matchExpressions"] == VALUES["objectSelector"]["matchExpressions"]
    assert one("ServiceMonitor", objects)["spec"]["endpoints"][0].items() >= SCRAPING.items()


def test_a_digest_reaches_every_image(objects):
    assert images_in(objects) == {f"r.example:5000/x@{DIGEST}"}


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        ({"tag": "1", "digest": DIGEST}, f"x:1@{DIGEST}"),
        ({"tag": f"1@{DIGEST}"}, f"x:1@{DIGEST}"),  # these two worked before image.digest
        ({"repository": "r.example:5000/x@sha256", "tag": HEX}, f"r.example:5000/x@{DIGEST}"),
    ],
)
def test_a_valid_reference_is_kept(image, reference):
    assert images_in(render({"image": {"repository": "x"} | image})) == {reference}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {"tag": DIGEST}}, "image.digest"),
        ({"image": {"tag": f"@{DIGEST}"}}, "image.digest"),
        ({"image": {"repository": f"x@{DIGEST}"}}, "image.digest"),
        ({"image": {"tag": f"1@{DIGEST}", "digest": DIGEST}}, "image.digest"),
        ({"image": {"digest": HEX}}, "image.digest"),
        ({"commonLabels": {"app.kubernetes.io/name": "x"}}, "commonLabels may not set app.kubernetes.io/name"),
        ({"podLabels": {"gpu-admission/trial": "true"}}, "podLabels may not set gpu-admission/trial"),
        ({"podLabels": {"a": 1}}, "podLabels"),
        ({"extraEnv": [{"name": "GPU_ADMISSION_LOG_LEVEL", "value": "debug"}]}, "set logLevel"),
        ({"logLevel": "loud"}, "logLevel"),
        ({"timeoutSeconds": 31}, "timeoutSeconds"),
        ({"podDisruptionBudget": {"minAvailable": 1, "maxUnavailable": 1}}, "not both"),
        ({"namespaceSelector": {"team": "ml"}}, "namespaceSelector"),
        ({"objectSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "objectSelector"),
        ({"serviceMonitor": {"interval": "30"}}, "interval"),
        (EVERY_OBJECT | {"serviceAccount": {"name": HEALER}}, "must differ"),
        (EVERY_OBJECT | {"healer": {"serviceAccount": {"name": HOOK}}}, "must differ"),
    ],
)
def test_a_mistake_stops_the_install_and_is_named(values, named):
    with pytest.raises(RuntimeError, match=named):
        render(values)


@pytest.mark.parametrize("values", [{}, EVERY_OBJECT, VALUES], ids=["none", "every-object", "every-value"])
def test_the_released_defaults_in_place_of_ours_change_nothing(tmp_path, values):
    """That swap is what `helm upgrade --reuse-values` does."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(FIRST_CHART / "values.yaml", chart)
    assert render(values, chart=chart) == render(values)


def test_the_readme_has_a_row_for_every_value_of_the_schema():
    def names(schema, prefix=""):
        for key, value in schema["properties"].items():
            yield from names(value, f"{prefix}{key}.") if "properties" in value and key != "config" else [prefix + key]

    rows = re.findall(r"^\| `([\w.]+)` \|", (CHART / "README.md").read_text(), re.MULTILINE)
    assert set(rows) == set(names(json.loads((CHART / "values.schema.json").read_text()))) - {"global", "enabled"}


@pytest.mark.parametrize("folder", ["manifests", "certs"])
def test_kustomize_takes_the_probes_image_too_from_an_overlays_images(tmp_path, folder):
    def build(directory):
        return subprocess.run([tool("kubectl"), "kustomize", directory], capture_output=True, check=True).stdout

    image = {"name": "localhost/gpu-admission", "newName": "r.example/x", "newTag": "9", "digest": DIGEST}
    overlay = {"resources": [os.path.relpath(ROOT / folder, tmp_path)], "images": [image]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    assert images_in(list(yaml.safe_load_all(build(tmp_path)))) == {f"r.example/x:9@{DIGEST}"}
    unchanged = yaml.safe_load_all((ROOT / folder / "install.yaml").read_text())
    assert one("ConfigMap", yaml.safe_load_all(build(ROOT / folder))) == one("ConfigMap", filter(None, unchanged))
