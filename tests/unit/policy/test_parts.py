"""Quantities, the editor and config overrides."""

from decimal import Decimal

import pytest

from webhook.kube.quantity import parse_quantity
from webhook.policy.config import Config
from webhook.policy.patch.editor import Editor


@pytest.mark.parametrize(
    ("text", "value"),
    [(2, 2), ("1e0", 1), ("+1", 1), ("01", 1), ("1Ki", 1024), ("1E", 10**18), ("500m", "0.5"), ("1n", "0.001")],
)
def test_a_quantity_has_the_value_that_kubernetes_gives_it(text, value):
    assert parse_quantity(text) == Decimal(value)


@pytest.mark.parametrize("text", ["", "one", "1K", "1 Gi", "NaN", "1_0", True, None, [1], "9" * 101])
def test_anything_else_is_no_quantity(text):
    assert parse_quantity(text) is None


def test_the_editor_follows_a_container_that_has_moved():
    editor = Editor({"spec": {"initContainers": [{"name": "old"}], "containers": [{"name": "app"}]}})
    editor.set_variable("old", "A", "1")
    editor.put("initContainers", {"name": "new"})
    editor.set_variable("old", "A", "2")
    assert editor.spec["initContainers"] == [{"name": "new"}, {"name": "old", "env": [{"name": "A", "value": "2"}]}]


def test_the_editor_records_nothing_for_what_is_already_so():
    editor = Editor({"spec": {"containers": [{"name": "app", "env": [{"name": "A", "value": "1"}]}]}})
    editor.set_variable("app", "A", "1")
    editor.set_variable("app", "B", None)
    assert editor.patch == []


def test_the_first_matching_override_replaces_only_the_keys_that_it_states():
    overrides = [{"namespaces": ["ml-*"], "probe": {"onFailure": "warn"}}, {"namespaces": ["*-a"], "deny": []}]
    config = Config.model_validate({"deny": ["probe-off"], "probe": {"timeoutSeconds": 9}, "overrides": overrides})
    policy = config.policy_for("ml-a")
    assert (policy.deny, policy.probe.on_failure, policy.probe.timeout_seconds) == (("probe-off",), "warn", 9)
    assert config.policy_for("web-a").deny == ()
    assert config.policy_for("web").probe.on_failure == "fail"


def test_a_pod_taken_from_the_editor_is_not_changed_by_later_edits():
    editor = Editor({"spec": {"containers": [{"name": "app"}]}})
    editor.set_variable("app", "A", "1")
    earlier = editor.pod
    editor.set_variable("app", "B", "2")
    assert [len(pod["spec"]["containers"][0]["env"]) for pod in (earlier, editor.pod)] == [1, 2]
