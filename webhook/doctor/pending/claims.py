"""Why a pod's DRA claim is not allocated. The scheduler says only "cannot allocate all claims"."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from webhook.doctor.node.devices import FIND_TAINT
from webhook.doctor.pending.scheduler_view import SchedulerView
from webhook.faults.node.devices import Device, devices_in
from webhook.kube.dra import class_serving, classes_by_resource
from webhook.kube.pod import Json
from webhook.kube.pods import StoredPod
from webhook.policy.cluster.scheduling import tolerates
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.text import some

MISSING = check(
    "pod-claim-missing",
    "error",
    'the {kind} "{name}" does not exist in its namespace',
    "create it there, or correct the name under resourceClaims",
)
NO_CLASS = check(
    "pod-claim-class-missing",
    "error",
    'its claim "{claim}" asks for the DeviceClass "{name}", which does not exist; the cluster has {classes}',
    "correct deviceClassName, or install the DRA driver that brings the class; NVIDIA's needs its GPU plugin enabled",
)
UNALLOCATED = check("pod-claim-unallocated", "error", 'its claim "{claim}" is not allocated: {cause}', "{fix}")

_DRIVER = re.compile(r"""device\.driver\s*==\s*["']([^"']+)["']""")


def why_unallocated(pod: StoredPod, devices: SchedulerView) -> Finding | None:
    if (listed := devices.dra("resourceclaims", in_namespace=True)) is None:
        return None
    claims = _by_name(listed)
    statuses = cast(Json, pod["status"]).get("resourceClaimStatuses") or ()
    generated = {status["name"]: status.get("resourceClaimName") for status in statuses}
    waiting = {}
    for entry in pod["spec"].get("resourceClaims") or ():
        if name := entry.get("resourceClaimName") or generated.get(entry["name"]):
            if name not in claims:
                return MISSING.found(kind="ResourceClaim", name=name)
            if not (claims[name].get("status") or {}).get("allocation"):
                waiting[entry["name"]] = claims[name]
        elif (templates := devices.dra("resourceclaimtemplates", in_namespace=True)) is not None and (
            template := entry.get("resourceClaimTemplateName")
        ) not in _by_name(templates):
            return MISSING.found(kind="ResourceClaimTemplate", name=template)
    requests = [(name, request) for name, claim in waiting.items() for request in _exact_requests(claim)]
    return next(filter(None, (_why_not(name, request, devices) for name, request in requests)), None)


def by_selectors(pod: StoredPod, devices: SchedulerView) -> Finding:
    """What is left when the scheduler blames the claims and no count explains it. We do not evaluate CEL."""
    names = [entry["name"] for entry in pod["spec"].get("resourceClaims") or ()]
    if any(devices.dra(plural) is None for plural in ("deviceclasses", "resourceslices", "resourceclaims")):
        cause = "its devices are in use, absent, or match none of its selectors; you may not read which"
        fix = "ask the cluster's admin to run this command"
    else:
        cause = "no node that it may use has enough free devices that meet its class, selectors and constraints"
        fix = "compare those with the devices' attributes in `kubectl get resourceslices -o yaml`"
    return UNALLOCATED.found(claim='", "'.join(names), cause=cause, fix=fix)


def class_of(resource: str, devices: SchedulerView) -> str | None:
    """The DeviceClass that serves an extended resource, if there is one and the caller may see it."""
    return class_serving(resource, classes_by_resource(devices.dra("deviceclasses") or ()))


def why_unserved(resource: str, count: int, devices: SchedulerView) -> Finding | None:
    """For the claim that the scheduler makes of an extended resource. It goes by the resource's name here."""
    return _why_not(resource, {"deviceClassName": class_of(resource, devices), "count": count}, devices)


def is_published(device_class: str, devices: SchedulerView) -> bool:
    """False only if no node is seen to have a device of the class's driver."""
    found = _by_name(devices.dra("deviceclasses") or ()).get(device_class)
    driver, slices = found and _driver_of(found), devices.dra("resourceslices")
    return not driver or slices is None or bool(_slices_of(driver, slices))


def _slices_of(driver: str, slices: Sequence[Json]) -> list[Json]:
    return [item for item in slices if item["spec"]["driver"] == driver and item["spec"].get("devices")]


def _exact_requests(claim: Json) -> Iterator[Json]:
    """A request with alternatives is left out, since any one of them would do."""
    for request in claim["spec"].get("devices", {}).get("requests") or ():
        if "deviceClassName" in (exact := request.get("exactly", request)):  # v1beta1 has no `exactly`
            yield exact


def _why_not(claim: str, request: Json, devices: SchedulerView) -> Finding | None:
    if (listed := devices.dra("deviceclasses")) is None:
        return None
    classes, name = _by_name(listed), request["deviceClassName"]
    if name not in classes:
        return NO_CLASS.found(claim=claim, name=name, classes=some(sorted(classes)) or "none")
    driver, slices = _driver_of(classes[name]), devices.dra("resourceslices")
    if driver is None or slices is None:
        return None
    published = list(devices_in(_slices_of(driver, slices), devices.dra("devicetaintrules") or ()))
    if not published:
        cause = f"no node publishes a device of the driver {driver}"
        fix = "if an autoscaler starts GPU nodes from zero, wait for it; otherwise check the driver's kubelet plugin"
        return UNALLOCATED.found(claim=claim, cause=cause, fix=fix)
    if request.get("adminAccess") or not all(device.node for device in published):
        return None  # such devices cannot be counted by node
    return _shortage(claim, request, driver, published, devices.dra("resourceclaims") or ())


def _shortage(
    claim: str, request: Json, driver: str, published: list[Device], claims: Sequence[Json]
) -> Finding | None:
    """It counts all of the driver's devices, whatever their class, so a shortage that it finds is certain."""
    count, nodes = request.get("count", 1), {(device.pool, device.name): device.node for device in published}
    if count > (most := max(Counter(nodes.values()).values())):
        cause = f"it asks for {count} devices of {driver}, and no node has more than {most}"
        fix = f"ask for at most {most}, unless an autoscaler can add such a node"
        return UNALLOCATED.found(claim=claim, cause=cause, fix=fix)
    taken = {
        (result["pool"], result["device"]): f"{other['metadata']['namespace']}/{other['metadata']['name']}"
        for other in claims
        for result in ((other.get("status") or {}).get("allocation") or {}).get("devices", {}).get("results") or ()
        if result["driver"] == driver and not (result.get("adminAccess") or result.get("shareID"))
    }
    free = Counter(node for device, node in nodes.items() if device not in taken)
    if count > (most := max(free.values(), default=0)):
        holders = some(sorted(set(taken.values())))
        cause = f"it needs {count} of {driver}'s devices, and no node has more than {most} free; held by {holders}"
        return UNALLOCATED.found(claim=claim, cause=cause, fix="wait for the pods of those claims, or add a node")
    barring = {
        (device.pool, device.name): [it for it in device.taints if not tolerates(request.get("tolerations") or (), it)]
        for device in published
        if (device.pool, device.name) not in taken
    }
    usable = Counter(nodes[device] for device, taints in barring.items() if not taints)
    if count > (most := max(usable.values(), default=0)):
        listed = some(sorted({str(taint) for taints in barring.values() for taint in taints}))
        cause = (
            f"it needs {count} of {driver}'s devices, and no node has more than {most} free without the taint {listed}"
        )
        return UNALLOCATED.found(claim=claim, cause=cause, fix=FIND_TAINT)
    return None


def _driver_of(device_class: Json) -> str | None:
    """The driver that the class's selectors demand, if they say so in the usual words."""
    for selector in device_class["spec"].get("selectors") or ():
        expression = selector.get("cel", {}).get("expression", "")
        if (match := _DRIVER.match(expression.lstrip())) and "||" not in expression:
            return match[1]
    return None


def _by_name(objects: Sequence[Json]) -> Mapping[str, Any]:
    return {item["metadata"]["name"]: item for item in objects}
