"""The inline placement among the API server's own admission plugins."""

from tests.support.chart import registered
from tests.support.control_plane import stored
from tests.support.pods import container, pod, review

INLINE = {"gpu-admission/probe": "inline", "gpu-admission/watch": "true"}


def admitted(cluster, webhook, limits):
    namespace = cluster.namespace({"gpu-admission/mode": "enforce"})
    spec = {"limits": [{"type": "Container", "max": limits}]}  # the maximum is also the default
    stored(
        cluster.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": spec}, namespace)
    )
    with registered(cluster, webhook, failurePolicy="Fail"):
        return cluster.create(pod(container(gpus=1, command=["train"]), annotations=INLINE), namespace)


def test_delivery_asks_for_no_gpu_and_a_second_pass_changes_nothing(cluster, webhook):
    result = stored(admitted(cluster, webhook, {"cpu": "1", "memory": "1Gi"}))
    assert result["spec"]["initContainers"][0]["resources"]["limits"] == {"cpu": "500m", "memory": "128Mi"}
    assert result["status"]["qosClass"] == "Guaranteed"
    assert "patch" not in webhook.ask(review(result))


def test_where_delivery_would_be_given_gpus_the_pod_is_left_unwrapped(cluster, webhook):
    response = admitted(cluster, webhook, {"nvidia.com/gpu": "4"})
    spec = stored(response)["spec"]
    assert "initContainers" not in spec
    assert spec["containers"][0]["command"] == ["train"]
    assert "livenessProbe" not in spec["containers"][0]
    assert "probe-gpu-by-default" in response.headers["warning"]
