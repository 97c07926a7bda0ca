import pytest

from tests.support.webhook import Webhook


@pytest.fixture(scope="module")
def webhook(tmp_path_factory):
    with Webhook(tmp_path_factory.mktemp("webhook")) as running:
        yield running
