"""Build a trial: a pod that asks for one GPU of one node, and has nothing of any tenant's."""

import hashlib
from collections.abc import Iterable

from webhook.faults.node.trials import NODE_ANNOTATION, TAINT_KEY, TRIAL_LABEL
from webhook.kube.pod import DRIVER_CAPABILITIES, PROBE_COMMAND, Json
from webhook.policy.cluster.node_index import Taint
from webhook.policy.config import Config
from webhook.policy.rules.probe.delivery import probe_flags

PRIORITY_CLASS = "gpu-admission-trial"  # high, so that a trial gets a freed GPU before any tenant, and never preempting
DEADLINE_SECONDS = 24 * 3600  # ends a hold that has outlived its healer; a running healer sweeps again

_CORDON = "node.kubernetes.io/unschedulable"


def trial_name(node: str, resource: str, slot: int, prefix: str = "gpu-trial") -> str:
    """Always the same for one slot, so that two healers cannot both create it."""
    digest = hashlib.sha256(f"{node} {resource}".encode()).hexdigest()[:8]
    return f"{prefix}-{node.partition('.')[0][:36].rstrip('-')}-{digest}-{slot}"


def trial_pod(name: str, node: str, resource: str, taints: Iterable[Taint], config: Config) -> Json:
    """The caller adds the runtime class, the priority class and an owner, where the cluster has them."""
    probe = config.probe
    container = {
        "name": "trial",
        "image": probe.image,
        "imagePullPolicy": probe.image_pull_policy,
        "command": PROBE_COMMAND,
        "args": ["--trial", *probe_flags(probe.model_copy(update={"on_failure": "fail"}), "/dev/termination-log")],
        "env": [{"name": "NODE_NAME", "value": node}, {"name": DRIVER_CAPABILITIES, "value": "compute,utility"}],
        "resources": {"limits": {resource: "1"}, "requests": {"memory": "64Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    # By affinity, since a kubelet with no GPU free rejects a pod that has `nodeName`, where this one waits.
    on_the_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    spec = {
        "containers": [container],
        "restartPolicy": "OnFailure",
        "activeDeadlineSeconds": DEADLINE_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_the_node]}}
        },
        "tolerations": _tolerations(taints),
        "imagePullSecrets": [{"name": it if isinstance(it, str) else it.name} for it in probe.image_pull_secrets],
    }
    if config.healing.scheduler_name:
        spec["schedulerName"] = config.healing.scheduler_name
    annotations = {NODE_ANNOTATION: node, "cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    metadata = {"name": name, "labels": {TRIAL_LABEL: "true"}, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _tolerations(taints: Iterable[Taint]) -> list[Json]:
    """The node's own taints, ours and a cordon. Those that say that the node is unwell are not tolerated."""
    own = [(taint.key, taint.effect) for taint in taints if not taint.key.startswith("node.kubernetes.io/")]
    tolerated = dict.fromkeys([*own, (TAINT_KEY, "NoSchedule"), (_CORDON, "NoSchedule")])
    return [{"key": key, "operator": "Exists", "effect": effect} for key, effect in tolerated]
