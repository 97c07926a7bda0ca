"""Findings on single devices: those that DRA has tainted, and those that a pod's status calls unhealthy."""

from collections.abc import Iterator, Sequence

from webhook.faults.node.devices import unhealthy_devices
from webhook.faults.node.state import DEVICES_TAINTED, UNHEALTHY_IN_USE, NodeHealth
from webhook.kube.pods import StoredPod
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

FIND_TAINT = (
    "`kubectl get devicetaintrules` lists an admin's taints: delete the rule once its reason is gone. The driver's "
    "own are in `kubectl get resourceslices -o yaml`, and its log says why"
)
_FIND_FAULT = "on {node}, look for an Xid in `sudo dmesg` and in the log of the device plugin or DRA driver"
_TAINTED = "device taints: only a claim that tolerates {taints} can get "
SOME_TAINTED = check(DEVICES_TAINTED, "warning", _TAINTED + "the tainted GPUs on {nodes}", FIND_TAINT)
_ALL_TAINTED = check("all-gpus-tainted", "error", _TAINTED + "a GPU, since all are tainted on {nodes}", FIND_TAINT)
IN_USE = check(
    UNHEALTHY_IN_USE,
    "warning",
    "GPU health: the kubelet of {node} reports {devices} as unhealthy, in use by {pods}",
    _FIND_FAULT + "; recreate the pods that use the GPU, since they keep it",
)
_IN_POD = check(
    "pod-device-unhealthy",
    "error",
    'the kubelet reports the device {id} of container "{container}" ({resource}) as unhealthy{message}',
    "recreate the pod, since a restarted container gets the same device; " + _FIND_FAULT.format(node="its node"),
)


def device_findings(nodes: Sequence[NodeHealth]) -> Iterator[Finding]:
    if tainted := [node for node in nodes if node.tainted_devices]:
        has_spare = any(
            any(node.gpus.allocatable.values()) or len(node.tainted_devices) < len(node.devices) for node in nodes
        )
        taints = sorted({str(taint) for node in tainted for device in node.tainted_devices for taint in device.taints})
        names = [f"{node.name} ({len(node.tainted_devices)} of {len(node.devices)})" for node in tainted]
        finding = (SOME_TAINTED if has_spare else _ALL_TAINTED).found(taints=some(taints), nodes=some(names))
        yield finding._replace(node=tainted[0].name if len(tainted) == 1 else None)
    for node in nodes:
        if sick := node.unhealthy_in_use:
            devices, pods = sorted({device.id for device in sick}), sorted({device.pod for device in sick})
            yield IN_USE.found(node=node.name, devices=some(devices), pods=some(pods))._replace(node=node.name)


def pod_device_findings(pod: StoredPod) -> Iterator[Finding]:
    """One for each device. The init probe shares its device with the workload, whose container is the one to name."""
    for it in {device.id: device for device in unhealthy_devices(pod)}.values():
        message = it.message and f": {it.message}"
        yield _IN_POD.found(id=it.id, container=it.container, resource=it.resource, message=message)
