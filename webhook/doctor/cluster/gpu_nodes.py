"""The GPUs that nodes offer through DRA, which their Node objects do not show."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from webhook.doctor.reader import SKIPPED, Reader, RefusedError
from webhook.faults.node.devices import Device, devices_in
from webhook.faults.node.gpu_node import GpuNode
from webhook.policy.config import Config
from webhook.report.finding import Finding
from webhook.text import some


def dra_devices(reader: Reader, config: Config) -> dict[str, int]:
    """How many GPUs each node offers through DRA."""
    counts = Counter[str]()
    for spec in (item["spec"] for item in reader.dra("resourceslices")):
        if spec["driver"] in config.device_classes:
            counts[spec.get("nodeName", "")] += len(spec.get("devices") or ())
    return counts


def dra_gpus(reader: Reader, config: Config) -> tuple[dict[str, list[Device]], list[Finding]]:
    """The same GPUs with their taints, and a finding if the DeviceTaintRules could not be read."""
    slices, rules, skipped = [], [], []
    with suppress(RefusedError):  # the checks of the supply report that
        slices = [item for item in reader.dra("resourceslices") if item["spec"]["driver"] in config.device_classes]
    try:
        if slices:
            rules = list(reader.dra("devicetaintrules"))
    except RefusedError as refusal:
        skipped.append(SKIPPED.found(what="for GPUs that a DeviceTaintRule taints", cause=refusal))
    by_node = defaultdict(list)
    for device in devices_in(slices, rules):
        by_node[device.node].append(device)
    return by_node, skipped


def names_of(nodes: Iterable[GpuNode]) -> str:
    return some([node.name for node in nodes])
