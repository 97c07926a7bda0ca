"""Nodes, DaemonSets and refused pods, shaped as NVIDIA's software and the clouds make them."""

from tests.support.pods import gpu_pod
from tests.unit.doctor.fake_cluster import ago, node, stored

PCI = {"feature.node.kubernetes.io/pci-10de.present": "true"}
PLUGIN_IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.17.3"
LOST = "Allocate failed due to device plugin GetPreferredAllocation rpc failed with err: nvml: GPU is lost"
CRASHING = {"waiting": {"reason": "CrashLoopBackOff"}}
WAITING = {"running": {}}
OPERANDS = {
    "driver": "nvidia-driver-daemonset",
    "toolkit": "nvidia-container-toolkit-daemonset",
    "validator": "nvidia-operator-validator",
    "plugin": "nvidia-device-plugin-daemonset",
}


def machine(kind):
    return {"node.kubernetes.io/instance-type": kind}


def idle(name="gpu-1", labels=PCI, **fields):
    return node(name, {}, labels, **fields)


def ready(status="True", **duration):
    return [{"type": "Ready", "status": status, "lastTransitionTime": ago(**duration)}]


def short_of_one(name="gpu-1", **fields):
    return node(name, {"nvidia.com/gpu": "7"}, capacity={"nvidia.com/gpu": "8"}, **fields)


def cordoned(subject):
    return subject | {"spec": subject["spec"] | {"unschedulable": True}}


def refused(count, message=LOST):
    status = {"reason": "UnexpectedAdmissionError", "message": message}
    return [stored(gpu_pod(name=f"serve-{number}"), "Failed", **status) for number in range(count)]


def daemon_set(name=OPERANDS["plugin"], image=PLUGIN_IMAGE, desired=1, ready=1, pods=(), **spec):
    return {
        "metadata": {"namespace": "gpu", "name": name},
        "spec": {"template": {"spec": {"containers": [{"name": "main", "image": image}], **spec}}},
        "status": {"desiredNumberScheduled": desired, "numberReady": ready},
        "pods": pods,
    }


def daemon_pod(container="main", state=None, on="gpu-1", minutes_old=60):
    """Ready, unless a state is given. Any container but `main` is an init container."""
    status = {"name": container, "state": state or {"running": {}}, "ready": state is None}
    inits = [] if container == "main" else [{"name": container}]
    return {
        "metadata": {"name": "x7k2p", "creationTimestamp": ago(minutes=minutes_old)},
        "spec": {"nodeName": on, "initContainers": inits, "containers": [{"name": "main"}]},
        "status": {"phase": "Running", "initContainerStatuses" if inits else "containerStatuses": [status]},
    }


def operator(without=None, **stuck):
    """The GPU operator's DaemonSets. Each keyword gives one of them a pod that is not ready, or None for no pod."""
    return [
        daemon_set(name, "image", ready=int(role not in stuck), pods=[stuck[role]] if stuck.get(role) else ())
        for role, name in reversed(OPERANDS.items())
        if role != without
    ]


def cluster_policy(upgrades=None, driver=None, **spec):
    """The GPU operator's, with the defaults of its chart."""
    policy = {"autoUpgrade": True, "podDeletion": {"deleteEmptyDir": False}, "drain": {"enable": False}}
    spec["driver"] = {"enabled": True, "upgradePolicy": policy | (upgrades or {}), **(driver or {})}
    return {"kind": "ClusterPolicy", "metadata": {"name": "cluster-policy"}, "spec": spec}
