"""What a Node object says of its machine: whether it has an NVIDIA card, and why it may rightly offer no GPU."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from webhook.kube.objects import Node, NodeCondition
from webhook.kube.pod import labels_of
from webhook.kube.times import parse_time

STARTING = timedelta(minutes=15)  # the GPU operator pulls and compiles the driver on every boot, which takes minutes
JUST_STARTED = "it has only just started"

_OPERATOR_LABELS = (
    *(f"feature.node.kubernetes.io/pci-{kind}10de.present" for kind in ("", "0300_", "0302_")),
    "nvidia.com/gpu.present",
)
# Labels whose value names the card's maker, or begins with it.
_MAKER_LABELS = (
    "karpenter.k8s.aws/instance-gpu-manufacturer",
    "eks.amazonaws.com/instance-gpu-manufacturer",
    "k8s.amazonaws.com/accelerator",
    "cloud.google.com/gke-accelerator",
    "kubernetes.azure.com/accelerator",
    "karpenter.azure.com/sku-gpu-manufacturer",
    "doks.digitalocean.com/gpu-brand",
    "accelerator",
)
_TYPE_LABELS = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_NVIDIA_TYPE = re.compile(
    r"(?!g4ad)(gr?|p)[2-9][a-z]*(-\w+)?\.(\d*x?large|metal.*)"  # AWS; g4ad is AMD's
    r"|(a2|a3|a4x?|g2|g4)-(highgpu|megagpu|ultragpu|edgegpu|maxgpu|standard)-\d+g?(-\w+)?"  # Google
    r"|Standard_N[CDV](?!.*(MI\d+|V620|V710))(?!\d+as_v4).*"  # Azure, less AMD's
    r"|(VM|BM)\.GPU(?!\.MI).*"  # Oracle
    r"|gpu-(h\d+|l40s|\d+ada|b\d+)x\d.*"  # DigitalOcean
    r"|g\d-gpu-rtx.*"  # Akamai
    r"|ecs\.(ebm|scc|v|s)?gn\d.*",  # Alibaba
    re.IGNORECASE,
)
# On these clouds a GPU machine can be told by its labels, so a node without them has no card.
_CLOUD_LABELS = (
    "eks.amazonaws.com/",
    "karpenter.k8s.aws/",
    "k8s.io/cloud-provider-aws",
    "alpha.eksctl.io/",
    "cloud.google.com/gke-",
    "kubernetes.azure.com/",
    "doks.digitalocean.com/",
    "oke.oraclecloud.com/",
    "lke.linode.com/",
)
_CLOUD_TYPE = re.compile(r"(t2|[a-z]+[3-9][a-z-]*)\.(\d*x?large|medium|small|metal.*)|Standard_\w+")
_LEAVING_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")


class Machine(NamedTuple):
    has_operator_label: bool = False  # one of those by which the GPU operator finds a card
    has_card: bool = False  # by any label, or by its instance type
    is_in_cloud: bool = False  # one on which `has_card` can be trusted when it is false
    is_on_demand: bool = False  # Karpenter or EKS Auto Mode made it, and can make others
    has_own_plugin: bool = False  # the device plugin is a service of its operating system, and not a pod
    other_use: str = ""  # why its GPUs are not meant for our pods
    interruption: str = ""  # why its GPUs are away for now
    is_ready: bool = True
    ready_since: float = 0  # when it last became ready or unready, as after joining or a reboot; 0 if unknown

    def why_no_gpus_is_ok(self, now: datetime) -> str:
        """Why it is no fault if the node offers no GPU, or too few."""
        return self.other_use or self.interruption or (JUST_STARTED if self.is_starting(now) else "")

    def is_starting(self, now: datetime) -> bool:
        return now.timestamp() - self.ready_since < STARTING.total_seconds()


def machine_of(node: Node) -> Machine:
    labels, status = {key: value or "" for key, value in labels_of(node).items()}, node.get("status") or {}
    kind = next((labels[key] for key in _TYPE_LABELS if key in labels), "")
    makers = [labels[key].lower() for key in _MAKER_LABELS if key in labels]
    ready: NodeCondition = next((it for it in status.get("conditions") or () if it["type"] == "Ready"), None) or {}
    has_operator_label = any(labels.get(key) == "true" for key in _OPERATOR_LABELS)
    has_card = has_operator_label or any(it.startswith("nvidia") for it in makers) or bool(_NVIDIA_TYPE.fullmatch(kind))
    is_auto_mode = labels.get("eks.amazonaws.com/compute-type") == "auto"
    return Machine(
        has_operator_label=has_operator_label,
        has_card=has_card,
        is_in_cloud=any(key.startswith(_CLOUD_LABELS) for key in labels) or bool(_CLOUD_TYPE.fullmatch(kind)),
        is_on_demand=is_auto_mode or "karpenter.sh/nodepool" in labels,
        has_own_plugin=is_auto_mode or (status.get("nodeInfo") or {}).get("osImage", "").startswith("Bottlerocket"),
        other_use=_other_use(labels) if has_card else _other_maker(makers, status.get("capacity") or {}),
        interruption=_interruption(node, labels),
        is_ready=ready.get("status", "True") == "True",
        ready_since=parse_time(at).timestamp() if (at := ready.get("lastTransitionTime")) else 0,
    )


def _other_use(labels: Mapping[str, str]) -> str:
    is_for_vms = labels.get("nvidia.com/gpu.workload.config", "").startswith("vm-")
    if is_for_vms or labels.get("nvidia.com/gpu.deploy.sandbox-device-plugin") == "true":
        return "its GPUs are set aside for virtual machines"
    if "false" in (labels.get("nvidia.com/gpu.deploy.operands"), labels.get("nvidia.com/gpu.present")):
        return "a label turns the GPU operator off there"
    return ""


def _other_maker(makers: list[str], capacity: Mapping[str, str]) -> str:
    is_amds = "amd.com/gpu" in capacity or any(maker.startswith("amd") for maker in makers)
    return "its GPUs are AMD's" if is_amds else ""


def _interruption(node: Node, labels: Mapping[str, str]) -> str:
    taints = (node.get("spec") or {}).get("taints") or ()
    if "deletionTimestamp" in node["metadata"] or any(taint["key"] in _LEAVING_TAINTS for taint in taints):
        return "it is being removed"
    if labels.get("nvidia.com/mig.config.state") in ("pending", "rebooting"):
        return "the GPU operator is changing its MIG layout"
    if labels.get("nvidia.com/gpu-driver-upgrade-state", "") not in (
        "",
        "upgrade-required",  # it waits for its turn, and works meanwhile
        "upgrade-done",
        "upgrade-failed",
    ):
        return "the GPU operator is upgrading its driver"
    return ""
