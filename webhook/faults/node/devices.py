"""What Kubernetes says of single devices: DRA's taints, and the health in a pod's status. No tenant writes either."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from webhook.faults.pod.verdicts import statuses_of
from webhook.kube.pod import Json, has_ended
from webhook.kube.pods import StoredPod
from webhook.policy.cluster.node_index import Taint
from webhook.policy.config import Config


class Device(NamedTuple):
    """One device of a ResourceSlice."""

    node: str  # empty for a device that several nodes can use
    pool: str
    name: str
    taints: tuple[Taint, ...]  # those that keep claims off it, from its slice or from a DeviceTaintRule


class UnhealthyDevice(NamedTuple):
    pod: str  # NAMESPACE/NAME
    container: str
    resource: str  # an extended resource, or "claim:NAME"
    id: str
    message: str  # the driver's, if it gave one

    def is_gpu(self, config: Config) -> bool:
        """A claim's device has its driver's name in its id, and NVIDIA's driver is named like its class."""
        return config.is_gpu_resource(self.resource) or any(name in self.id for name in config.device_classes)


def devices_in(slices: Iterable[Json], rules: Iterable[Json]) -> Iterator[Device]:
    ruled = _taints_by_selector(rules)
    for spec in (item["spec"] for item in slices):
        pool = spec.get("pool", {}).get("name", "")
        for device in spec.get("devices") or ():
            name, fields = device.get("name", ""), device.get("basic", device)  # v1beta1 nests them
            selectors = product((spec["driver"], None), (pool, None), (name, None))
            taints = [*(fields.get("taints") or ()), *(it for key in selectors for it in ruled.get(key, ()))]
            barring = (
                Taint(taint["key"], taint.get("value", ""), taint["effect"])
                for taint in taints
                if taint["effect"] in ("NoSchedule", "NoExecute")  # any other only informs
            )
            yield Device(spec.get("nodeName") or fields.get("nodeName", ""), pool, name, tuple(barring))


def _taints_by_selector(rules: Iterable[Json]) -> dict[tuple[str | None, ...], list[Json]]:
    """By driver, pool and device, where None matches any. A rule with no selector matches no device."""
    taints = defaultdict(list)
    for spec in (rule["spec"] for rule in rules):
        selector = spec.get("deviceSelector")
        # The alpha API could also select by class and by CEL, which we do not evaluate.
        if selector is not None and not (selector.get("deviceClassName") or selector.get("selectors")):
            taints[tuple(map(selector.get, ("driver", "pool", "device")))].append(spec["taint"])
    return taints


def unhealthy_devices(pod: StoredPod) -> Iterator[UnhealthyDevice]:
    """Those that the kubelet calls Unhealthy. Unknown means only that the driver does not say."""
    name = f"{pod['metadata'].get('namespace', 'default')}/{pod['metadata']['name']}"
    for status in statuses_of(pod):
        for resource in status.get("allocatedResourcesStatus") or ():
            for it in resource.get("resources") or ():
                if it.get("health") == "Unhealthy":
                    yield UnhealthyDevice(
                        name, status["name"], resource["name"], it["resourceID"], it.get("message", "")
                    )


def unhealthy_gpus_in_use(pod: StoredPod, config: Config) -> list[UnhealthyDevice]:
    """The status of a pod that has ended is no longer updated, so it says nothing of the GPU now."""
    return [] if has_ended(pod) else [device for device in unhealthy_devices(pod) if device.is_gpu(config)]
