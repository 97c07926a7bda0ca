import pytest

from webhook.workloads.templates import find_templates

POD = {"spec": {"containers": [{"name": "main"}]}}


def resource(kind, namespace=None, **fields):
    return {"kind": kind, "metadata": {"namespace": namespace}, **fields}


CASES = {
    "pod": (resource("Pod", "a", **POD), [("", "a")]),
    "cron job": (
        resource("CronJob", spec={"jobTemplate": {"spec": {"template": POD}}}),
        [("/spec/jobTemplate/spec/template", None)],
    ),
    "unknown kind": (
        resource("New", "a", spec={"x/y": POD, "groups": [{"template": POD}]}),
        [("/spec/x~1y", "a"), ("/spec/groups/0/template", "a")],
    ),
    "list": (
        resource("List", items=[resource("Pod", "a", **POD), resource("Pod", **POD)]),
        [("/items/0", "a"), ("/items/1", None)],
    ),
    "namespace in a template": (
        resource("Job", "a", spec={"template": {"metadata": {"namespace": "b"}, **POD}}),
        [("/spec/template", "a")],
    ),
    "schema": ({"spec": {"containers": {"type": "array"}}}, []),
    "container names": ({"spec": {"containers": ["main"]}}, []),
    "not an object": ("text", []),
}


@pytest.mark.parametrize("case", CASES)
def test_pods_are_found_by_their_shape(case):
    value, expected = CASES[case]
    assert [(found.pointer, found.namespace) for found in find_templates(value)] == expected


def test_a_template_is_part_of_its_document():
    [found] = find_templates({"spec": {"template": POD}})
    assert found.pod is POD
