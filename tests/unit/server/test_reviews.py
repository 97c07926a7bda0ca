"""What a caller of /mutate and /audit gets."""

import asyncio
import json
import operator
import signal
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import jsonpatch
import pytest

from tests.support.pods import ROOT, container, env_of, example, gpu_pod, pod, review
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook
from webhook.policy.config import Config
from webhook.server import metrics
from webhook.server.admission import Admission
from webhook.server.app import MAX_BODY_BYTES, admission_app
from webhook.server.review import parse_review


def test_the_example_review_gets_a_patch_that_applies(webhook):
    sent = json.loads((ROOT / "examples" / "review.json").read_text())
    assert sent["request"]["object"] == example("training")
    response = webhook.ask(sent)
    assert (response["uid"], response["allowed"], response["patchType"]) == (sent["request"]["uid"], True, "JSONPatch")
    spec = jsonpatch.apply_patch(example("training"), json.loads(b64decode(response["patch"])))["spec"]
    assert spec["runtimeClassName"] == "nvidia"
    assert env_of(spec["containers"][1]) == {"NVIDIA_VISIBLE_DEVICES": "void"}


def test_audit_reports_and_counts_what_it_would_do(webhook):
    before = webhook.metric("reviews_total", mode="audit", outcome="patched")
    response = webhook.ask(review(gpu_pod()), "/audit")
    assert response["allowed"]
    assert "patch" not in response
    assert response["auditAnnotations"]["would-be"] == "patched"
    assert any('would set "nvidia" [runtime-class-missing]' in warning for warning in response["warnings"])
    assert webhook.metric("reviews_total", mode="audit", outcome="patched") == before + 1


def test_the_audit_only_flag_outranks_the_config(tmp_path):
    with Webhook(tmp_path, "--audit-only", config={"auditOnly": False, "deny": ["probe-init"]}) as webhook:
        response = webhook.ask(review(gpu_pod()))
    assert response["allowed"]
    assert "patch" not in response


@pytest.mark.parametrize(
    "fields",
    [
        {"operation": "UPDATE"},
        {"subResource": "ephemeralcontainers"},
        {"kind": {"group": "apps", "version": "v1", "kind": "Deployment"}},
        {"object": None},
        {"object": {"spec": {"containers": "none"}}},
    ],
)
def test_anything_but_a_valid_new_pod_is_allowed_unpatched(webhook, fields):
    response = webhook.ask(review(gpu_pod(), **fields))
    assert response["allowed"]
    assert "patch" not in response


def test_the_webhooks_own_namespace_is_never_touched():
    admission = Admission(Config(), own_namespace="ours")
    requests = [parse_review(json.dumps(review(gpu_pod(), namespace=name))) for name in ("ours", "theirs")]
    answers = [admission.mutate(request, operator.call) for request in requests]
    assert [b'"patch"' in answer for answer in answers] == [False, True]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe{}", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not an AdmissionReview"),
        (json.dumps(gpu_pod()), "not an AdmissionReview"),
        (json.dumps(review({}) | {"apiVersion": "admission.k8s.io/v1beta1"}), "admission.k8s.io/v1"),
        (json.dumps(review({}) | {"request": []}), "no request"),
        (json.dumps(review({}, uid=7)), "no request.uid"),
        (json.dumps(review({}, namespace=["a"])), "request.namespace"),
    ],
    ids=range(9),
)
def test_a_body_that_is_no_review_is_told_why(webhook, body, cause):
    response = webhook.client.post("/mutate", content=body)
    assert response.status_code == 400
    assert cause in response.text


def test_the_size_limit_is_above_what_the_api_server_can_send(webhook):
    escaped = json.dumps(review(pod(container(gpus=1, args=["<" * 3 * 2**20])))).replace("<", "\\u003c")
    assert "patch" in webhook.client.post("/mutate", content=escaped).json()["response"]
    too_large = b" " * (MAX_BODY_BYTES + 1)
    for content in (too_large, too_large * 3, iter([too_large])):  # with a length, and chunked
        assert webhook.client.post("/mutate", content=content).status_code == 413


def test_warnings_stay_within_what_the_api_server_passes_on_whole(webhook):
    many = pod(*(container(f"c{i}", gpus=1, env={"NVIDIA_VISIBLE_DEVICES": "0\n\x1b[2J"}) for i in range(60)))
    warnings = webhook.ask(review(many))["warnings"]
    assert sum(map(len, warnings)) < 4096
    assert all(warning.isprintable() for warning in warnings)
    assert " more; " in warnings[-1]


def test_a_decision_is_one_log_line_without_env_values(webhook):
    secret = {"TOKEN": "hunter2", "NVIDIA_VISIBLE_DEVICES": "hunter2", "NVIDIA_DRIVER_CAPABILITIES": "hunter2"}
    webhook.ask(review(pod(container(gpus=1, env=secret), name='a\n{"forged":1}'), uid="logged-once"))
    (line,) = wait_for(lambda: [line for line in webhook.logged("decision") if line["uid"] == "logged-once"])
    assert (line["outcome"], line["pod"]) == ("patched", 'a\\n{"forged":1}')
    assert "visible-devices-override" in line["findings"]
    assert "hunter2" not in webhook.daemon.log.read_text()


def test_a_bug_is_a_500_a_log_line_and_a_metric(caplog):
    def broken_facts():
        raise KeyError("hunter" + "2")

    async def post():
        transport = httpx.ASGITransport(admission_app(Admission(Config(), facts=broken_facts)))
        async with httpx.AsyncClient(transport=transport, base_url="https://webhook") as client:
            return await client.post("/mutate", json=review(gpu_pod()))

    def bugs():
        return metrics.BUGS.collect()[0].samples[0].value

    before = bugs()
    assert asyncio.run(post()).status_code == 500
    assert bugs() == before + 1
    (record,) = (record for record in caplog.records if record.levelname == "ERROR")
    assert "broken_facts" in record.traceback
    assert "hunter2" not in str(vars(record))


def test_the_answer_is_sent_before_the_review_is_logged(caplog):
    body, logged_when_sent = json.dumps(review(gpu_pod())).encode(), []
    scope = {"type": "http", "method": "POST", "path": "/mutate", "headers": [(b"content-length", b"%d" % len(body))]}

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(_):
        logged_when_sent.append(len(caplog.records))

    with caplog.at_level("INFO"):
        asyncio.run(admission_app(Admission(Config()))(scope, receive, send))
    assert (logged_when_sent, caplog.messages) == ([0, 0], ["decision"])


def test_every_review_that_was_answered_is_logged_despite_a_shutdown(tmp_path):
    answered = []

    def ask_until_refused(client):
        with suppress(httpx.TransportError):
            for number in range(2000):
                answered.append(webhook.ask(review(gpu_pod(), uid=f"{client}-{number}"))["uid"])

    with Webhook(tmp_path) as webhook, ThreadPoolExecutor(4) as pool:
        clients = pool.map(ask_until_refused, range(4))
        wait_for(lambda: len(answered) > 40)
        webhook.daemon.process.send_signal(signal.SIGTERM)
        list(clients)
        webhook.daemon.process.wait(30)
    assert set(answered) <= {line["uid"] for line in webhook.logged("decision")}


def test_a_chunked_review_is_answered_and_other_requests_get_fastapis_errors(webhook):
    assert "patch" in webhook.client.post("/mutate", content=iter([json.dumps(review(gpu_pod())).encode()])).text
    assert [webhook.client.get("/mutate").status_code, webhook.client.post("/other").status_code] == [405, 404]


def test_under_a_guard_a_pod_that_sets_off_a_bug_is_denied(caplog):
    def broken_facts():
        raise KeyError

    admission = Admission(Config.model_validate({"unrequestedGpus": "hide"}), facts=broken_facts)
    answer = json.loads(admission.mutate(parse_review(json.dumps(review(gpu_pod()))), operator.call))["response"]
    assert (answer["allowed"], caplog.messages) == (False, ["review failed; this is a bug"])
