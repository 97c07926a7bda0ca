"""What a test does when a real part cannot be had."""

import os

import pytest


def unavailable(reason):
    """Skip loudly on a workstation. In CI fail, since a skipped test there would pass unseen."""
    if os.environ.get("CI"):
        pytest.fail(f"required in CI: {reason}", pytrace=False)
    pytest.skip(f"NOT TESTED: {reason}")
