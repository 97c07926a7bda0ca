"""Which pods reach the webhook, and what is stored, through the chart's own registration."""

import pytest

from tests.support.chart import NAMESPACE, one, registered, render
from tests.support.control_plane import stored
from tests.support.pods import container, env_of, example, gpu_pod, nvidia_env_of, pod
from tests.support.webhook import Webhook
from webhook.policy.config import Config
from webhook.policy.demand import LAYER_ANNOTATIONS, LAYER_RESOURCES

MODE = "gpu-admission/mode"


def mode_of(response):
    if "gpu-admission/mutated" in stored(response)["metadata"].get("labels", {}):
        return "enforce"
    return "audit" if "gpu-admission (audit)" in response.headers.get("warning", "") else "disabled"


def authored_part(stored_pod):
    """Without what differs between any two pods. The token's volume gets a random name, so there is none."""
    metadata = stored_pod["metadata"]
    return {"spec": stored_pod["spec"], "labels": metadata.get("labels"), "annotations": metadata.get("annotations")}


@pytest.mark.parametrize("default", ["disabled", "audit", "enforce"])
def test_every_label_value_routes_as_documented(cluster, webhook, default):
    expected = {
        "enforce": "enforce",
        "audit": "audit",
        "disabled": "disabled",
        "enfroce": "audit",
        "": "audit",
        None: default,
    }
    with registered(cluster, webhook, defaultMode=default):
        namespaces = {label: cluster.namespace({} if label is None else {MODE: label}) for label in expected}
        modes = {label: mode_of(cluster.create(gpu_pod(), namespace)) for label, namespace in namespaces.items()}
        spared = [
            mode_of(cluster.create(gpu_pod(), each, dry_run=True)) for each in (NAMESPACE, cluster_system(cluster))
        ]
    assert modes == expected
    assert spared == ["disabled", "disabled"]


def cluster_system(cluster):
    cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, "kube-system")
    return "kube-system"


def test_a_gpu_pod_is_stored_with_all_four_patches(cluster, webhook, nvidia_class):
    with registered(cluster, webhook):
        response = cluster.create(example("training"), cluster.namespace({MODE: "enforce"}))
    spec = stored(response)["spec"]
    (probe,), (train, upload) = spec["initContainers"], spec["containers"]
    assert spec["runtimeClassName"] == "nvidia"
    assert {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"} in spec["tolerations"]
    assert nvidia_env_of(train) == {"NVIDIA_DRIVER_CAPABILITIES": "compute,utility,video,graphics"}
    assert env_of(upload) == {"NVIDIA_VISIBLE_DEVICES": "void"}
    assert (probe["name"], probe["resources"]) == ("cuda-probe", {})
    assert {mount["name"] for mount in probe["volumeMounts"]} == {"cuda-probe-files", "cuda-probe-no-token"}
    assert "cuda-probe-files" in [mount["name"] for mount in train["volumeMounts"]]
    assert "would expose every GPU on the node" in response.headers["warning"]


@pytest.mark.parametrize(
    ("label", "config"),
    [("audit", {}), ("enforce", {"auditOnly": True})],
    ids=["audit-mode", "auditOnly"],
)
def test_a_dry_run_stores_the_pod_as_if_there_were_no_webhook(cluster, webhook, nvidia_class, label, config):
    webhook.reconfigure(config | {"deny": ["visible-devices-override"]})
    training = example("training")
    training["spec"]["automountServiceAccountToken"] = False
    untouched = stored(cluster.create(training, cluster.namespace()))
    with registered(cluster, webhook):
        response = cluster.create(training, cluster.namespace({MODE: label}))
    assert authored_part(stored(response)) == authored_part(untouched)
    assert "would deny this pod for visible-devices-override" in response.headers["warning"]
    assert "would remove it" in response.headers["warning"]


def test_our_class_gives_a_debugger_no_gpu_even_after_the_namespace_has_opted_out(cluster, webhook, nvidia_class):
    namespace = cluster.namespace({MODE: "enforce"})

    def debugger_env(running, name):
        cluster.kubectl("debug", running["metadata"]["name"], "-n", namespace, "--image=cuda", "-c", name)
        return env_of(stored(cluster.api.get(cluster.path(running)))["spec"]["ephemeralContainers"][-1])

    with registered(cluster, webhook):
        ours = stored(cluster.create(gpu_pod(name="ours"), namespace))
        theirs = stored(cluster.create(gpu_pod(name="theirs", runtimeClassName="nvidia"), namespace))
        assert [debugger_env(ours, "a"), debugger_env(theirs, "a")] == [{"NVIDIA_VISIBLE_DEVICES": "void"}, {}]
        cluster.kubectl("label", "namespace", namespace, f"{MODE}=disabled", "--overwrite")
        assert debugger_env(ours, "b") == {"NVIDIA_VISIBLE_DEVICES": "void"}


def test_a_missing_runtime_class_rejects_nothing(cluster, webhook):
    with registered(cluster, webhook, failurePolicy="Fail"):
        spec = stored(cluster.create(gpu_pod(), cluster.namespace({MODE: "enforce"})))["spec"]
    assert "runtimeClassName" not in spec
    assert spec["initContainers"][0]["name"] == "cuda-probe"


def test_a_denied_pod_is_told_why(cluster, webhook):
    webhook.reconfigure({"deny": ["privileged-gpu-container"]})
    privileged = pod(container(gpus=1, securityContext={"privileged": True}), annotations={"gpu-admission/skip": "all"})
    with registered(cluster, webhook):
        response = cluster.create(privileged, cluster.namespace({MODE: "enforce"}))
    assert response.status_code == 403
    assert 'container "app" is privileged' in response.json()["message"]


INVALID_PODS = [
    pod(container(gpus="500m")),
    pod(container(gpus=-1)),
    pod(container(resources={"requests": {"nvidia.com/gpu": 1}})),
    pod(container(gpus=1), container(gpus=1)),
    pod() | {"spec": {"containers": None, "initContainers": [container(gpus=1)]}},
    pod() | {"spec": {}},
]


def test_the_api_server_explains_an_invalid_pod_in_its_own_words(cluster, webhook):
    namespace = cluster.namespace({MODE: "enforce"})
    expected = [cluster.create(each, namespace).json()["message"] for each in INVALID_PODS]
    with registered(cluster, webhook, failurePolicy="Fail"):
        assert [cluster.create(each, namespace).json()["message"] for each in INVALID_PODS] == expected


CPU_PODS = [
    pod(container()),
    pod(container(resources={"requests": {"cpu": "1"}}, env={"A": "b"}, command=["sh"]), annotations={"a": "b"}),
    pod(container(resources={"limits": {"memory": "1Gi"}}), initContainers=[container("init")]),
    *(pod(container(resources={"limits": {name: 1}})) for name in ("amd.com/gpu", "nvidia.com/pgpu", "nvidiaxcom/gpu")),
]
GPU_PODS = [
    *(
        pod(container(resources={"limits": {glob.replace("*", "x"): 1}}))
        for glob in (*Config().gpu_resources, *LAYER_RESOURCES)
    ),
    *(pod(container(), annotations={key: "1"}) for key in LAYER_ANNOTATIONS),
    *(pod(container(resources={"limits": {name: 1}})) for name in ("nvidia.com/gpus", "nvidia/gpu", "nvidia.com/GPU")),
    pod(container(gpus=0)),
    pod(container(), initContainers=[container("init", gpus=1)]),
    pod(container(env={"NVIDIA_VISIBLE_DEVICES": "all"})),
]
DRA_POD = pod(
    container(resources={"claims": [{"name": "gpu"}]}), resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]
)


def test_with_the_webhook_down_and_failing_closed_only_gpu_pods_wait(cluster, tmp_path):
    enforcing, auditing = cluster.namespace({MODE: "enforce"}), cluster.namespace({MODE: "audit"})
    gpu_pods = [*GPU_PODS, DRA_POD] if cluster.version >= (1, 32) else GPU_PODS
    with registered(cluster, Webhook(tmp_path), failurePolicy="Fail"):  # never started
        for each in CPU_PODS:
            stored(cluster.create(each, enforcing, dry_run=True))
        for each in gpu_pods:
            assert "failed calling webhook" in cluster.create(each, enforcing, dry_run=True).text, each
        stored(cluster.create(gpu_pod(), auditing))


def test_with_the_webhook_down_gpu_pods_are_admitted_by_default(cluster, tmp_path):
    with registered(cluster, Webhook(tmp_path)):
        assert mode_of(cluster.create(gpu_pod(), cluster.namespace({MODE: "enforce"}))) == "disabled"


@pytest.mark.parametrize(
    "config",
    [{"unrequestedGpus": "hide"}, {"overrides": [{"namespaces": ["x", "t?s[!x]-*"], "unrequestedGpus": "hide"}]}],
)
def test_hiding_brings_cpu_pods_to_the_webhook(cluster, webhook, config):
    webhook.reconfigure(config)
    with registered(cluster, webhook, config=config):
        spec = stored(cluster.create(pod(container()), cluster.namespace({MODE: "enforce"})))["spec"]
    assert env_of(spec["containers"][0]) == {"NVIDIA_VISIBLE_DEVICES": "void"}


def test_hiding_in_one_namespace_keeps_the_cpu_pods_of_others_away(cluster, tmp_path):
    config = {"overrides": [{"namespaces": ["elsewhere"], "unrequestedGpus": "hide"}]}
    with registered(cluster, Webhook(tmp_path), failurePolicy="Fail", config=config):  # never started
        stored(cluster.create(pod(container()), cluster.namespace({MODE: "enforce"})))


def test_the_chart_exempts_the_namespaces_that_the_engine_does(kubernetes_programs):
    entry = one("MutatingWebhookConfiguration", render())["webhooks"][0]
    assert entry["namespaceSelector"]["matchExpressions"][-1]["values"] == [*Config().exempt_namespaces, NAMESPACE]


def test_a_dry_run_everywhere_never_fails_closed(kubernetes_programs):
    values = {"failurePolicy": "Fail", "defaultMode": "enforce", "config": {"auditOnly": True}}
    entries = one("MutatingWebhookConfiguration", render(values))["webhooks"]
    assert {entry["failurePolicy"] for entry in entries} == {"Ignore"}


def test_readiness_waits_for_the_first_sync(cluster, tmp_path):
    rightless = cluster.kubeconfig_for(cluster.namespace(), "default")
    webhook = Webhook(tmp_path, f"--kubeconfig={rightless}").start(until="/healthz")
    try:
        response = webhook.status.get("/readyz")
        assert (response.status_code, response.text) == (503, "waiting for the first sync with the cluster\n")
    finally:
        webhook.daemon.kill()
