"""`helm upgrade` while other field managers hold parts of the registration: AKS, the replicas and cert-manager.

tests/released/e504635/chart is that release's chart, less its optional objects. Never edit it.
"""

import json
import re
import shutil
from base64 import b64encode
from contextlib import ExitStack

import pytest
import yaml

from tests.released import RELEASES
from tests.support.chart import CHART, FIRST_CHART, NAME, render
from tests.support.control_plane import stored
from tests.support.pods import gpu_pod
from tests.support.release import REGISTRATION, Release
from tests.support.tools import HELM_VERSION
from tests.support.webhook import new_pair
from webhook import __version__

FROM_EITHER_CHART = pytest.mark.parametrize("installed", [FIRST_CHART, CHART], ids=["e504635", "current"])
AKS_EXCLUSIONS = [
    {"key": "control-plane", "operator": "NotIn", "values": ["true"]},
    {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]},
]
CERT_MANAGER = {"tls": {"mode": "cert-manager"}}


@pytest.fixture
def release(cluster, tmp_path):
    with ExitStack() as stack:
        yield Release(cluster, tmp_path, stack)


@pytest.fixture(scope="module")
def chart_without_certificates(tmp_path_factory):
    """The API server here has none of cert-manager's kinds."""
    copy = tmp_path_factory.mktemp("chart") / "chart"
    return shutil.copytree(CHART, copy, ignore=shutil.ignore_patterns("certificates.yaml"))


def run_aks_enforcer(release):
    """One pass of AKS's admissions enforcer. The opt-out is from AKS's FAQ; the rest is as its users report it."""
    registration = release.registration()
    marks = registration["metadata"].get("labels", {}) | registration["metadata"].get("annotations", {})
    if marks.get("admissions.enforcer/disabled") != "true":
        for entry in registration["webhooks"]:
            terms = entry["namespaceSelector"].setdefault("matchExpressions", [])
            terms += [term for term in AKS_EXCLUSIONS if term not in terms]
        update(release, registration, "admissionsenforcer")


def inject_ca(release, *, server_side):
    """As cert-manager's CA injector does: older ones update the object, and newer ones apply on the server."""
    registration, manager = release.registration(), "cert-manager-cainjector"
    bundle = {"caBundle": b64encode(new_pair()[0].certificate_pem).decode()}
    if server_side:
        entries = [{"name": name, "clientConfig": bundle} for name in names(release)]
        body = {**registration, "metadata": {"name": NAME}, "webhooks": entries}
        options = {"params": {"fieldManager": manager, "force": True}, "content": json.dumps(body)}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        stored(release.cluster.api.patch(REGISTRATION, headers=headers, **options))
    else:
        for entry in registration["webhooks"]:
            entry["clientConfig"] |= bundle
        update(release, registration, manager)


def update(release, registration, manager):
    stored(release.cluster.api.put(REGISTRATION, json=registration, params={"fieldManager": manager}))


def names(release):
    return [entry["name"] for entry in release.registration()["webhooks"]]


@FROM_EITHER_CHART
def test_upgrades_on_aks_go_through_and_can_change_the_selector(release, installed):
    release.apply(chart=installed)
    run_aks_enforcer(release)
    release.apply()
    run_aks_enforcer(release)
    before = names(release)
    release.apply({"config": {"exemptNamespaces": ["spared"]}})
    assert names(release) == before
    terms = release.registration()["webhooks"][0]["namespaceSelector"]["matchExpressions"]
    assert terms[-1]["values"] == ["spared", release.namespace]


def test_running_replicas_patch_after_an_upgrade_on_aks_and_the_default_mode_spares_its_namespaces(cluster, release):
    def is_patched(labels):
        return "gpu-admission/mutated" in cluster.create(gpu_pod(), cluster.namespace(labels), dry_run=True).text

    release.apply({"defaultMode": "enforce"}, chart=FIRST_CHART)
    release.roll_out()
    run_aks_enforcer(release)
    release.apply({"defaultMode": "enforce"})
    release.wait_until_patching()
    assert [is_patched({}), is_patched({"kubernetes.azure.com/managedby": "aks"})] == [True, False]


def test_an_upgrade_that_meets_no_other_managers_field_keeps_the_names(release):
    release.apply(release.own_files, chart=FIRST_CHART)
    before = names(release)
    release.apply(release.own_files)
    assert set(before) <= set(names(release))


def test_the_switch_to_your_own_files_works_and_so_does_the_way_back(release):
    release.apply(chart=FIRST_CHART)
    release.roll_out()
    release.apply(release.own_files)  # while the self-managed replica still runs
    release.roll_out(release.leaf())
    assert release.bundles() == {release.authority.certificate_pem}
    release.wait_until_patching()

    release.apply()
    release.roll_out()
    release.wait_until_patching()

    release.helm("rollback", NAME)
    assert release.bundles() == {release.authority.certificate_pem}


def test_the_switch_from_cert_manager_to_your_own_files_works(release, chart_without_certificates):
    release.apply(CERT_MANAGER, chart=chart_without_certificates)
    inject_ca(release, server_side=False)
    release.apply(release.own_files)
    assert release.bundles() == {release.authority.certificate_pem}


@pytest.mark.skipif(HELM_VERSION.startswith("3"), reason="Helm 3 knows no conflicts")
def test_entries_that_a_newer_cert_manager_applied_to_can_be_taken_by_force(release, chart_without_certificates):
    release.apply(CERT_MANAGER, chart=chart_without_certificates)
    inject_ca(release, server_side=True)
    with pytest.raises(RuntimeError, match='conflicts with "cert-manager-cainjector"'):
        release.apply(release.own_files)
    release.apply(release.own_files, "--force-conflicts")
    assert release.bundles() == {release.authority.certificate_pem}


def probe_config(release):
    config_map = stored(release.cluster.api.get(f"/api/v1/namespaces/{release.namespace}/configmaps/{NAME}"))
    return yaml.safe_load(config_map["data"]["config.yaml"])["probe"]


@pytest.mark.parametrize("old", RELEASES, ids=lambda old: old.commit)
def test_an_upgrade_that_keeps_an_old_probe_is_refused_and_each_step_that_it_names_works(release, tmp_path, old):
    # As `make dist` packages it, with the probe's image among the chart's own values.
    packaged = shutil.copytree(old.folder / "chart", tmp_path / "packaged")
    values = yaml.safe_load((packaged / "values.yaml").read_text())
    values["config"]["probe"] = {"image": "r.example/probe:0.2.0"}
    (packaged / "values.yaml").write_text(json.dumps(values))
    release.apply(chart=packaged)

    with pytest.raises(RuntimeError, match=r"config.probe.image pins .*placement=init.*--reset-then-reuse-values"):
        release.helm("upgrade", NAME, CHART, "--reuse-values")
    notes = release.helm("upgrade", NAME, CHART, "--reset-then-reuse-values")
    assert probe_config(release)["image"].endswith(f":{__version__}")
    assert "gpuPodDeletion.deleteEmptyDir" in notes
    assert "--delete-emptydir-data" in notes

    release.helm("rollback", NAME)
    notes = release.helm("upgrade", NAME, CHART, "--reuse-values", "--set=config.probe.placement=init")
    assert probe_config(release).items() >= {"image": "r.example/probe:0.2.0", "placement": "init"}.items()
    assert "emptydir" not in notes.lower()


OLD, NEW = {"image": "r.example:5000/probe:0.2.0"}, {"image": "r.example/probe:0.3.0"}
POOL, OVERRIDE = {"name": "a", "nodeLabels": {"gpu": "a"}}, {"namespaces": ["a"]}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {"tag": "0.1.0"}}, "image.tag pins the probe"),
        ({"image": {"tag": "v0.2.1-amd64"}}, "image.tag pins the probe"),
        ({"image": {"tag": "0.2.0", "digest": f"sha256:{'0' * 64}"}}, "image.tag pins the probe"),
        ({"image": {"tag": "0.2.0"}, "config": {"probe": {"placement": "auto"}}}, "image.tag pins the webhook"),
        ({"config": {"pools": [POOL | {"probe": OLD}]}}, "config.pools[0].probe.image pins"),
        ({"config": {"overrides": [OVERRIDE, OVERRIDE | {"probe": OLD}]}}, "config.overrides[1].probe.image pins"),
        ({"config": {"probe": OLD, "overrides": [OVERRIDE | {"probe": {"placement": "init"}}]}}, "config.probe.image"),
    ],
)
def test_an_old_image_is_refused_wherever_it_is_pinned(kubernetes_programs, values, named):
    with pytest.raises(RuntimeError, match=re.escape(named)):
        render(values)


def test_a_stated_placement_or_an_image_not_known_to_be_old_is_accepted(kubernetes_programs):
    images = ["p:0.3.0-rc1", "p:0.20.0", "p:10.2.0", "p:latest", "p:0a2", "0.2.0/p", f"p@sha256:{'0' * 64}"]
    overrides = [OVERRIDE | {"probe": {"image": image}} for image in images]
    overrides.append(OVERRIDE | {"probe": OLD | {"placement": "init"}})
    assert render({"image": {"tag": "0.2.0"}, "config": {"probe": NEW, "overrides": overrides}})
    assert render({"config": {"probe": OLD | {"placement": "inline"}, "pools": [POOL | {"probe": OLD}]}})
