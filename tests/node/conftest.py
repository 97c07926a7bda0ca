"""One real node for all the tests, which leave it as they found it."""

import pytest

from tests.node.installs import ENFORCE, booted, helm_install, import_product, temporary_namespace, wait_until_patching


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("node")) as running:
        yield running


@pytest.fixture(scope="session")
def image(node):
    """The image built from the Dockerfile is on the node."""
    import_product(node)


@pytest.fixture(scope="session")
def installed(node, image):
    """The node, with the chart installed at its defaults."""
    helm_install(node)
    wait_until_patching(node)
    return node


@pytest.fixture
def namespace(node):
    """A new namespace that is labelled `enforce`."""
    with temporary_namespace(node, ENFORCE) as name:
        yield name
