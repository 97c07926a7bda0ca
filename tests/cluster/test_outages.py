"""Without an API server the webhook answers from its last facts and stays ready, and then it catches up.

OUTAGE_SECONDS sets how long each outage lasts.
"""

import os
import time

import pytest

from tests.support.control_plane import ControlPlane, stored
from tests.support.pods import gpu_pod, review, runtime_class
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook, sets_the_class

OUTAGE_SECONDS = float(os.environ.get("OUTAGE_SECONDS", "2"))
CATCH_UP_SECONDS = 30  # three times the longest pause between retries


@pytest.fixture(scope="module")
def cluster(kubernetes_programs, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(scope="module")
def webhook(cluster, tmp_path_factory):
    with Webhook(tmp_path_factory.mktemp("webhook"), f"--kubeconfig={cluster.kubeconfig}") as running:
        yield running


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        (ControlPlane.pause_api_server, ControlPlane.resume_api_server),
        (ControlPlane.stop_api_server, ControlPlane.start_api_server),
    ],
    ids=["hanging", "stopped"],
)
def test_it_answers_through_an_outage_and_then_catches_up(cluster, webhook, begin, end):
    created = stored(cluster.create(runtime_class()))
    wait_for(lambda: sets_the_class(webhook))
    # An audit writes an Event on the pod's owner, which must not wait for the API server either.
    pod = gpu_pod()
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "a-job", "controller": True}
    ]
    enforced = webhook.ask(review(pod))

    begin(cluster)
    try:
        until = time.monotonic() + OUTAGE_SECONDS
        while time.monotonic() < until:
            assert webhook.ask(review(pod)) == enforced
            assert "runtime-class-missing" in webhook.ask(review(pod), "/audit")["auditAnnotations"]["findings"]
            assert webhook.answers("/readyz")
            assert webhook.answers("/healthz")
            time.sleep(0.1)
        if begin is ControlPlane.stop_api_server:  # a hang shows only once a watch is overdue
            for resource in ("runtimeclasses", "nodes", "pods"):  # those that every release serves
                assert webhook.metric("watch_healthy", resource=resource) == 0
    finally:
        end(cluster)

    cluster.delete(created)
    wait_for(lambda: not sets_the_class(webhook), CATCH_UP_SECONDS, "the deletion to be noticed")
    wait_for(lambda: webhook.metric("watch_healthy", resource="runtimeclasses"), CATCH_UP_SECONDS)
    assert not webhook.logged("watch crashed; listing again")
