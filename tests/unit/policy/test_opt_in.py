"""Only a namespace that enforces can report a fault, and so start the healer."""

import pytest

from tests.unit.doctor.fake_cluster import registration
from webhook.policy.cluster.opt_in import MODE_LABEL, enforces
from webhook.policy.config import Config


@pytest.mark.parametrize("registered", [registration(), None], ids=["by the registration", "by the label"])
@pytest.mark.parametrize(
    ("namespace", "mode", "config", "expected"),
    [
        ("ml", "enforce", {}, True),
        ("ml", "audit", {}, False),
        ("ml", "disabled", {}, False),
        ("ml", "enforce", {"auditOnly": True}, False),
        ("ml", "enforce", {"exemptNamespaces": ["ml"]}, False),
        ("kube-system", "enforce", {}, False),
    ],
)
def test_who_enforces(registered, namespace, mode, config, expected):
    assert enforces(namespace, {MODE_LABEL: mode}, registered, Config.model_validate(config)) == expected
