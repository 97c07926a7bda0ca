"""One real API server for all the tests that leave it running."""

import pytest

from tests.support.control_plane import ControlPlane
from tests.support.needs import unavailable
from tests.support.tools import Unavailable, tool


@pytest.fixture(scope="session")
def kubernetes_programs():
    """For a test that starts a ControlPlane of its own."""
    try:
        for name in ("etcd", "kube-apiserver", "kubectl"):
            tool(name)
    except Unavailable as error:
        unavailable(error)


@pytest.fixture(scope="session")
def cluster(kubernetes_programs, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane
