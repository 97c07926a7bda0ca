"""What a pod with no rights gets from our ports, and what our own account can do to the registration.

One Helm release serves them all, and its replica has the chart's rights and no more.
"""

import json
import time
import uuid
from contextlib import ExitStack
from copy import deepcopy
from http import HTTPStatus

import httpx
import pytest

from tests.support.chart import NAME, wait_for_policies
from tests.support.control_plane import stored
from tests.support.pods import container, gpu_pod, pod, review
from tests.support.probe_statuses import inline_ended
from tests.support.release import REGISTRATION, Release
from tests.support.waiting import wait_for
from tests.support.webhook import scrape, token_in
from webhook.faults.event_writer import EventWriter
from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import connect
from webhook.monitor import audit_events
from webhook.monitor.audit_events import AuditEvents
from webhook.policy.cluster.facts import NO_CLUSTER
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.server import scrapers
from webhook.server.scrapers import Scrapers

MODE = "gpu-admission/mode"
MARK = "call-555-0100"


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    with ExitStack() as stack:
        release = Release(cluster, tmp_path_factory.mktemp("leaks"), stack)
        release.apply()
        wait_for_policies(cluster)
        release.roll_out()  # it is ready only once the policy has let it write the caBundle
        release.wait_until_patching()
        yield release


def token_of(cluster, *, may_scrape):
    namespace = cluster.namespace()
    if may_scrape:
        whom = f"--serviceaccount={namespace}:default"
        cluster.kubectl("create", "clusterrolebinding", namespace, f"--clusterrole={NAME}-metrics", whom)
    return namespace, token_in(cluster.kubeconfig_for(namespace, "default"))


def test_only_a_token_with_the_right_learns_namespaces_and_nodes(cluster, release):
    replica, namespace = release.replica, cluster.namespace({MODE: "enforce"})
    (_, scraper), (_, tenant) = token_of(cluster, may_scrape=True), token_of(cluster, may_scrape=False)
    failing = gpu_pod(nodeName="secret-node")
    cluster.patch(stored(cluster.create(failing, namespace)), inline_ended("hardware-error"), "status")
    wait_for(lambda: f'pod_namespace="{namespace}"' in scrape(replica.secure_port, scraper).text)
    wait_for(lambda: 'node="secret-node"' in scrape(replica.secure_port, scraper).text)

    plain = replica.status.get("/metrics", headers={"Authorization": f"Bearer {scraper}"})
    refused = [scrape(replica.secure_port, token) for token in (None, "made-up", "x" * 20_000, tenant)]
    assert [answer.status_code for answer in refused] == [401, 401, 401, 403]
    assert "gpu_admission_reviews_total{" in plain.text
    for answer in (plain, *refused):
        assert namespace not in answer.text
        assert "secret-node" not in answer.text


def test_a_known_token_outlasts_a_flood_and_an_outage_but_not_its_right(cluster, release, monkeypatch):
    api, reviews = connect(cluster.kubeconfig_for(release.namespace, NAME)), []
    is_down, create = False, type(api).create

    def counted(self, path, body):
        reviews.append(path)
        if is_down:
            raise ClusterError("down")
        return create(self, path, body)

    monkeypatch.setattr(type(api), "create", counted)
    judge, (binding, token) = Scrapers(api).judge, token_of(cluster, may_scrape=True)
    assert {judge(token, "a") for _ in range(5)} == {HTTPStatus.OK}
    assert len(reviews) == 2
    assert HTTPStatus.TOO_MANY_REQUESTS in {judge(f"bad-{number}", "a") for number in range(200)}
    assert judge("bad", "b") == HTTPStatus.UNAUTHORIZED

    monkeypatch.setattr(scrapers, "FRESH_SECONDS", 0)
    assert judge(token, "a") == HTTPStatus.OK
    is_down = True
    assert [judge(token, "a"), judge("new", "c")] == [HTTPStatus.OK, HTTPStatus.SERVICE_UNAVAILABLE]
    is_down = False
    cluster.kubectl("delete", "clusterrolebinding", binding)
    wait_for(lambda: judge(token, "a") == HTTPStatus.FORBIDDEN)
    is_down = True
    assert judge(token, "d") == HTTPStatus.SERVICE_UNAVAILABLE


def owned(name="app", **owner):
    reference = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": str(uuid.uuid4())} | owner
    made = pod(container(name, gpus=1, env={"NVIDIA_VISIBLE_DEVICES": MARK}))
    return made | {"metadata": {"generateName": "a-", "labels": {"job": "a"}, "ownerReferences": [reference]}}


def events_in(cluster, namespace):
    return stored(cluster.api.get(f"/api/v1/namespaces/{namespace}/events"))["items"]


def test_an_audit_event_has_none_of_the_callers_words(cluster, release):
    namespace = cluster.namespace({MODE: "audit"})
    real = owned()
    stored(cluster.create(real, namespace))
    forged = deepcopy(real)
    forged["spec"]["containers"].append(container(MARK, gpus=1, securityContext={"privileged": True}))
    wait_for(lambda: events_in(cluster, namespace))
    url = f"https://127.0.0.1:{release.port}/audit"
    httpx.post(url, json=review(forged, namespace=namespace), verify=False, trust_env=False).raise_for_status()
    wait_for(lambda: len(events_in(cluster, namespace)) == 2)
    written = json.dumps([event["message"] for event in events_in(cluster, namespace)])
    assert "[privileged-gpu-container]" in written
    assert 'container \\"app\\" sets NVIDIA_VISIBLE_DEVICES=...' in written
    assert MARK not in written


@pytest.fixture
def audit(cluster, release, monkeypatch):
    """A function that reports a pod as the server does, and the outcomes so far."""
    monkeypatch.setattr(audit_events, "_DELAYS", (0,))
    api, outcomes, config = connect(cluster.kubeconfig_for(release.namespace, NAME)), [], [Config()]
    writer = EventWriter(api, outcomes.append)
    events = AuditEvents(api, writer, lambda: config[0])

    def report(namespace, reviewed, **settings):
        config[0] = Config.model_validate(settings)
        events.report(namespace, reviewed, decide(reviewed, "any", Config(), NO_CLUSTER).findings, [])

    writer.start()
    events.start()
    yield report, outcomes
    events.stop()
    writer.stop()


def test_an_audit_event_needs_a_namespace_that_audits_and_a_real_pods_owner(cluster, audit):
    (report, outcomes), real = audit, owned()
    auditing, enforcing, *others = (cluster.namespace(it) for it in ({MODE: "audit"}, {MODE: "enforce"}, {}))
    for namespace in (auditing, enforcing, *others):
        stored(cluster.create(real | {"spec": pod(container())["spec"]}, namespace))
    uid = real["metadata"]["ownerReferences"][0]["uid"]
    for namespace in (enforcing, *others, "missing", f"{auditing}/pods?"):
        report(namespace, real)
    for forged in (owned(), owned(uid=uid, kind=MARK)):
        report(auditing, forged)
    wait_for(lambda: outcomes == ["unconfirmed"] * 5)
    assert not [event for namespace in (auditing, enforcing, *others) for event in events_in(cluster, namespace)]

    report(enforcing, real, auditOnly=True)
    wait_for(lambda: outcomes[5:] == ["created"])


def test_a_flood_of_reviews_is_cut_to_a_rate_and_leaves_other_namespaces_their_events(cluster, audit):
    (report, outcomes), real = audit, owned()
    flooded, quiet = cluster.namespace({MODE: "audit"}), cluster.namespace({MODE: "audit"})
    stored(cluster.create(real | {"spec": pod(container())["spec"]}, quiet))
    began = time.monotonic()
    for _ in range(300):
        report(flooded, owned())
    burst, per_second = audit_events.PER_NAMESPACE
    assert 300 - outcomes.count("dropped") <= burst + per_second * (time.monotonic() - began)
    for _ in range(300):  # the pods of one job are one report
        report(quiet, real)
    wait_for(lambda: "created" in outcomes and len(outcomes) == 301)


SECRETS = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["*"]}


@pytest.mark.parametrize(
    "change",
    [
        {"op": "add", "path": "/webhooks/0/rules/-", "value": SECRETS},
        {"op": "replace", "path": "/webhooks/1/clientConfig/service/namespace", "value": "default"},
        {"op": "replace", "path": "/webhooks/0/clientConfig", "value": {"url": "https://localhost/mutate"}},
        {"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"},
        {"op": "replace", "path": "/webhooks/0/name", "value": "other.pods.gpu-admission.internal"},
        {"op": "remove", "path": "/webhooks/0/matchConditions"},
        {"op": "remove", "path": "/webhooks/0/namespaceSelector"},
        {"op": "remove", "path": "/webhooks/0"},
        {"op": "remove", "path": "/webhooks"},
        {"op": "move", "from": "/webhooks/0", "path": "/webhooks/-"},
        {"op": "add", "path": "/metadata/annotations/a", "value": "b"},
        {"op": "add", "path": "/metadata/finalizers", "value": ["example.com/stay"]},
    ],
    ids=lambda change: f"{change['op']} {change['path']}",
)
def test_our_account_may_change_only_the_ca_bundle_and_an_admin_anything(cluster, release, change):
    ours, dry_run = connect(cluster.kubeconfig_for(release.namespace, NAME)), {"dryRun": "All"}
    bundle = {"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "YQ=="}
    ours.patch(REGISTRATION, [bundle], dry_run, "json")
    with pytest.raises(ClusterError, match="denied request: gpu-admission may"):
        ours.patch(REGISTRATION, [bundle, change], dry_run, "json")
    connect(cluster.kubeconfig).patch(REGISTRATION, [change], dry_run, "json")
