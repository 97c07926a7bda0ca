"""One real API server for all the tests that leave it running."""

import pytest

from tests.support.control_plane import ControlPlane, stored
from tests.support.needs import unavailable
from tests.support.pods import runtime_class
from tests.support.tools import Unavailable, tool
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook, sets_the_class


@pytest.fixture(scope="session")
def kubernetes_programs():
    """For a test that starts a ControlPlane of its own."""
    try:
        for name in ("etcd", "kube-apiserver", "kubectl", "helm"):
            tool(name)
    except Unavailable as error:
        unavailable(error)


@pytest.fixture(scope="session")
def cluster(kubernetes_programs, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(scope="session")
def shared_webhook(cluster, tmp_path_factory):
    with Webhook(tmp_path_factory.mktemp("webhook"), f"--kubeconfig={cluster.kubeconfig}") as running:
        yield running


@pytest.fixture
def webhook(shared_webhook):
    """Connected to the cluster, with the default config, and not yet registered."""
    shared_webhook.reconfigure({})
    return shared_webhook


@pytest.fixture
def nvidia_class(cluster, webhook):
    """The RuntimeClass, once the webhook knows of it."""
    created = stored(cluster.create(runtime_class()))
    wait_for(lambda: sets_the_class(webhook))
    yield created
    cluster.delete(created)
    wait_for(lambda: not sets_the_class(webhook))
