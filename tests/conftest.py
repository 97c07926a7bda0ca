"""What every test needs, whatever its level."""

import pytest

from webhook.kube.unreadable import SKIPPED


@pytest.fixture(autouse=True)
def _nothing_skipped_yet():
    """The count belongs to the process. A real command has its own, but those run in a test share pytest's."""
    SKIPPED.count = 0
