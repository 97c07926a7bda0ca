"""Whether a GPU node is ok, suspect, testing or faulty.

Only what a tenant cannot write makes it faulty: a trial in our own namespace, or our taint or condition on the node.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from webhook.faults.node.devices import Device, UnhealthyDevice
from webhook.faults.node.machines import Machine, machine_of
from webhook.faults.node.refusals import Refusals
from webhook.faults.node.reported_failures import NodeState
from webhook.faults.node.trials import CONDITION, TAINT_KEY, Trial, fix_for, trial_of
from webhook.faults.pod.reports import seconds_of
from webhook.kube.objects import Node, NodeCondition
from webhook.kube.pod import labels_of
from webhook.kube.pods import StoredPod
from webhook.kube.quantity import parse_quantity
from webhook.policy.config import Config
from webhook.policy.demand import is_layer_resource

UNHEALTHY, IDLE = "gpus-unhealthy", "gpu-node-offers-none"  # codes that `doctor` uses too
DEVICES_TAINTED, UNHEALTHY_IN_USE = "gpus-tainted", "gpu-in-use-unhealthy"

_SHARES = (".shared", "nvshare.com/")  # resources that count shares of a GPU
_NVIDIAS = re.compile(r"nvidia\.com/(?!.*(rdma|roce|mlnx|sriov|hostdev|ib\d|_vf|_sf))")


class NodeGpus(NamedTuple):
    """What a Node object says of its GPUs, and our marks on it."""

    allocatable: Mapping[str, int] = {}  # by GPU resource
    total: int = 0
    is_tainted: bool = False
    condition: str = ""  # the code in our condition
    condition_since: float = 0
    unhealthy: int = 0  # devices that the kubelet counts in capacity and not in allocatable
    is_cordoned: bool = False
    machine: Machine = Machine()
    other_name: str = ""  # an allocatable resource of NVIDIA's that the config does not count as a GPU

    def excuse(self, now: datetime) -> str:
        """Why it is no fault if the node offers no GPU, or too few."""
        is_renamed = self.other_name and not any(self.allocatable.values())
        return self.machine.excuse(now) or (
            f"it offers {self.other_name}, which is not in gpuResources" if is_renamed else ""
        )

    @property
    def is_gpu_node(self) -> bool:
        return bool(self.allocatable or self.total or self.is_tainted or self.condition)

    @property
    def should_offer(self) -> bool:
        """The kubelet keeps a resource at 0 once its plugin has gone. In a cloud, the labels are better evidence."""
        return self.machine.has_card or (bool(self.allocatable) and not self.machine.is_in_cloud)


class NodeHealth(NamedTuple):
    name: str
    state: Literal["ok", "suspect", "testing", "faulty"]
    gpus: NodeGpus
    held: int = 0
    code: str = ""
    since: float = 0  # seconds since the epoch; 0 if unknown
    failing: tuple[str, ...] = ()  # the GPUs that our trials name
    reports: NodeState | None = None  # unless a clean sweep came after them
    refusals: Refusals | None = None  # unless the node has restarted or run a GPU pod since
    unhealthy: int = 0  # as in NodeGpus, unless the node has an excuse
    is_idle: bool = False  # it has a card, offers no GPU, and has no excuse
    start_error: str = ""  # the exact cause, if `code` says only that the node refused our trial
    devices: Sequence[Device] = ()  # the GPUs that it offers through DRA
    unhealthy_in_use: Sequence[UnhealthyDevice] = ()

    @property
    def tainted_devices(self) -> list[Device]:
        return [device for device in self.devices if device.taints]

    @property
    def fix(self) -> str:
        """Once the fault is confirmed. Our taint alone carries no code."""
        fix = self.tailored(fix_for(self.start_error or self.code))
        return fix or "read the healer's log, and the device plugin's log on the node"

    def tailored(self, fix: str) -> str:
        """A fix from our tables, less what has been done on this node."""
        return without_cordon(fix) if self.gpus.is_cordoned else fix


def without_cordon(fix: str) -> str:
    return fix.replace("cordon and drain", "drain")


def is_share(resource: str) -> bool:
    return any(word in resource for word in _SHARES)


def gpus_of(node: Node, config: Config) -> NodeGpus:
    status = node.get("status") or {}
    allocatable = status.get("allocatable") or {}
    capacity = {
        name: int(parse_quantity(count) or 0)
        for name, count in (allocatable | (status.get("capacity") or {})).items()
        if config.is_gpu_resource(name)
    }
    whole = sum(count for name, count in capacity.items() if not is_share(name))
    ours: NodeCondition = next((it for it in status.get("conditions") or () if it["type"] == CONDITION), None) or {}
    usable = {name: int(parse_quantity(allocatable.get(name)) or 0) for name in capacity}
    # After a change to MIG or time-slicing, the old resource keeps its capacity for a while, with none allocatable.
    current = [name for name in capacity if usable[name]] or capacity
    return NodeGpus(
        usable,
        whole or sum(capacity.values()) or _shared_by_a_layer(node),
        any(taint["key"] == TAINT_KEY for taint in node["spec"].get("taints") or ()),
        ours.get("reason") or (CONDITION if ours else ""),
        seconds_of(at) if (at := ours.get("lastTransitionTime")) else 0,
        sum(max(capacity[name] - usable[name], 0) for name in current),
        bool(node["spec"].get("unschedulable")),
        machine_of(node),
        next((name for name, count in allocatable.items() if name not in capacity and _is_nvidias(name, count)), ""),
    )


def health_of(name: str, gpus: NodeGpus, trials: Sequence[Trial], reports: NodeState | None) -> NodeHealth:
    trials = [trial for trial in trials if not trial.is_leaving]
    faults = sorted((trial for trial in trials if trial.confirms_a_fault), key=lambda trial: trial.since)
    if faults or gpus.is_tainted or gpus.condition:
        held = sum(trial.state == "held" for trial in faults)
        since = min(filter(None, (gpus.condition_since, *(trial.since for trial in faults))), default=0)
        failing = tuple(dict.fromkeys(trial.gpu for trial in faults if trial.gpu))
        code, start_error = (faults[0].code, faults[0].start_error) if faults else (gpus.condition, "")
        return NodeHealth(name, "faulty", gpus, held, code, since, failing, start_error=start_error)
    if reports and _all_passed_since(reports.last.timestamp(), trials, gpus):
        reports = None
    code = reports.cause.code if reports else ""
    if started := [trial.created for trial in trials if trial.state in ("waiting", "running")]:
        return NodeHealth(name, "testing", gpus, code=code, since=min(started), reports=reports)
    # Another pod's pass does not undo a loss, since it had another GPU or started after a systemd reload.
    if reports and (reports.is_suspect or reports.losses or not reports.has_passed_since):
        return NodeHealth(name, "suspect", gpus, code=code, since=reports.first.timestamp(), reports=reports)
    return NodeHealth(name, "ok", gpus)


def with_kubelets_word(node: NodeHealth, refusals: Refusals | None, last_pass: float, now: datetime) -> NodeHealth:
    """Add what the kubelet says. `last_pass` is when a probe or a trial last passed on the node."""
    gpus, is_excused = node.gpus, bool(node.gpus.excuse(now))
    restarted = gpus.machine.ready_since if gpus.machine.is_ready else 0
    if refusals and max(last_pass, restarted) > refusals.last:
        refusals = None
    is_offering = any(gpus.allocatable.values())
    is_idle = not (is_excused or is_offering or (gpus.total and not gpus.unhealthy)) and gpus.should_offer
    # An Xid soon after a reboot is still an Xid, so only a node that has yet to offer any GPU may be starting.
    unhealthy = 0 if gpus.machine.interruption or (is_excused and not is_offering) else gpus.unhealthy
    node = node._replace(refusals=refusals, unhealthy=unhealthy, is_idle=is_idle)
    if node.state in ("faulty", "testing"):
        return node
    if refusals:
        return node._replace(state="suspect", code=refusals.error.code, since=refusals.first)
    if node.state == "ok" and (unhealthy or is_idle):
        return node._replace(state="suspect", code=UNHEALTHY if unhealthy else IDLE)
    return node


def with_devices(node: NodeHealth, devices: Sequence[Device], unhealthy: Sequence[UnhealthyDevice]) -> NodeHealth:
    """Add what is known of single devices. Any other cause says more, so it keeps its code."""
    node = node._replace(devices=devices, unhealthy_in_use=unhealthy)
    if devices and node.is_idle:  # it has moved from the device plugin to DRA, or never had a plugin
        node = node._replace(is_idle=False, unhealthy=0)
        if node.state == "suspect" and node.code in (IDLE, UNHEALTHY):
            node = node._replace(state="ok", code="")
    if node.state == "ok" and (unhealthy or node.tainted_devices):
        return node._replace(state="suspect", code=UNHEALTHY_IN_USE if unhealthy else DEVICES_TAINTED)
    return node


def _all_passed_since(at: float, trials: Sequence[Trial], gpus: NodeGpus) -> bool:
    """Fewer passes than GPUs clear nothing, since the pod that reported may still have the broken one."""
    passes = sum(trial.state == "passed" and trial.since > at and not is_share(trial.resource) for trial in trials)
    return passes >= max(gpus.total, 1)


def _is_nvidias(resource: str, count: str) -> bool:
    """The device plugin can rename its resources. NVIDIA's network operator uses the same prefix for its cards."""
    return bool(_NVIDIAS.match(resource) and parse_quantity(count))


def _shared_by_a_layer(node: Node) -> int:
    """A sharing layer's resource counts something other than GPUs, so take their number from a label."""
    if not any(map(is_layer_resource, node["status"].get("allocatable") or ())):
        return 0
    return int(parse_quantity(labels_of(node).get("nvidia.com/gpu.count")) or 1)


def trials_by_node(pods: Iterable[StoredPod]) -> defaultdict[str, list[Trial]]:
    trials = defaultdict(list)
    for trial in filter(None, map(trial_of, pods)):
        trials[trial.node].append(trial)
    return trials
