"""One real node for all the tests, which leave it as they found it."""

from contextlib import ExitStack

import pytest

from tests.node.installs import ENFORCE, helm_install, temporary_namespace, wait_until_patching
from tests.node.node import Node
from tests.support.control_plane import stored
from tests.support.needs import unavailable
from tests.support.pods import runtime_class
from tests.support.tools import Unavailable


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """With the RuntimeClass `nvidia`, and nothing of ours."""
    with ExitStack() as stack:
        try:
            booted = stack.enter_context(Node(tmp_path_factory.mktemp("node")))
        except Unavailable as error:
            unavailable(error)
        stored(booted.create(runtime_class()))
        yield booted


@pytest.fixture(scope="session")
def image(node):
    """The image built from the Dockerfile is on the node."""
    from tests.node.product_image import product_image

    try:
        node.import_image(product_image())
    except Unavailable as error:
        unavailable(error)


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
