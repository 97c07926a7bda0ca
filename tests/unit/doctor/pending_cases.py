"""Pending pods in small clusters: one case for each code, and the means to build more."""

import yaml

from tests.support.pods import container, gpu_pod, pod
from tests.unit.doctor.fake_cluster import NOW, FakeCluster, ago, node, stored
from webhook.doctor.pod.run import examine
from webhook.lint.run import check_manifests
from webhook.policy.cluster.facts import NO_CLUSTER
from webhook.policy.config import Config
from webhook.workloads.read.documents import read_documents

GPU = "nvidia.com/gpu"
TOO_FEW = f"0/1 nodes are available: 1 Insufficient {GPU}."
NO_DEVICES = "0/1 nodes are available: 1 cannot allocate all claims."


def machine(name="gpu-1", gpus=1, offers=None, **fields):
    return node(name, {"cpu": "8", "memory": "32Gi", "pods": "110", GPU: str(gpus), **(offers or {})}, **fields)


def asking(limits=None, reason=TOO_FEW, owner=None, **spec):
    written = pod(container(resources={"limits": {GPU: "1"} if limits is None else limits}), name="waiter", **spec)
    built = stored(written, conditions=[{"type": "PodScheduled", "status": "False", "message": reason}])
    del built["spec"]["nodeName"]
    return owned(built, owner)


def holder(name="holder", limits=None, on="gpu-1", namespace="ml", owner=None, **metadata):
    built = stored(pod(container(resources={"limits": limits or {GPU: "1"}}), name=name, nodeName=on), "Running")
    built["metadata"] |= {"namespace": namespace, **metadata}
    return owned(built, owner)


def owned(obj, owner):
    if owner:
        obj["metadata"]["ownerReferences"] = [{"kind": owner["kind"], "uid": owner["metadata"]["uid"], "controller": 1}]
    return obj


def thing(name, kind="", owner=None, revision=1, status=None, **spec):
    annotations = {"deployment.kubernetes.io/revision": str(revision)}
    metadata = {"name": name, "namespace": "ml", "uid": name, "annotations": annotations}
    return owned({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec, "status": status}, owner)


def explain(subject, nodes=None, tenant=False, **lists):
    """What `doctor POD` says. `lists` are the cluster's objects by plural name; a tenant may list only those of ml."""

    def run():
        answers = {"nodes": [machine()] if nodes is None else nodes, "root": subject, "trials": (), **lists}
        found = examine(FakeCluster("ml", tenant, **answers), "pod", NOW)
        return [it for it in found if it.code not in ("pod-not-patched", "pod-asks-no-gpu")]

    return run


def rollout(new_revision=2, old=None, nodes=None, tenant=False, **spec):
    deployment = thing("llm", "Deployment", **spec)
    sets = [thing("llm-a", "ReplicaSet", deployment), thing("llm-b", "ReplicaSet", deployment, new_revision)]
    pods = [holder("old", owner=sets[0], **(old or {}))]
    return explain(asking(owner=sets[1]), nodes, tenant, pods=pods, replicasets=sets, deployments=[deployment])


def claimant(count=1, devices=2, taken=0, **lists):
    """A pod whose claim asks for `count` of a node's `devices`, of which other claims have `taken`."""
    names = [f"gpu-{number}" for number in range(devices)]
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": count}}
    results = [{"driver": "gpu.nvidia.com", "pool": "gpu-1", "device": name} for name in names[:taken]]
    rival = thing("rival", status={"allocation": {"devices": {"results": results}}})
    selectors = [{"cel": {"expression": "device.driver == 'gpu.nvidia.com' && device.attributes['x'].type == 'gpu'"}}]
    published = {"nodeName": "gpu-1", "pool": {"name": "gpu-1"}, "devices": [{"name": name} for name in names]}
    objects = {
        "resourceclaims": [thing("mine", devices={"requests": [request]}), rival],
        "deviceclasses": [thing("gpu.nvidia.com", selectors=selectors)],
        "resourceslices": [thing("slice", driver="gpu.nvidia.com", **published)],
    }
    subject = asking({}, NO_DEVICES, resourceClaims=[{"name": "gpu", "resourceClaimName": "mine"}])
    return explain(subject, **(objects | lists))


def autoscaler(*reasons):
    """Its Events about the pod, the newest first."""
    about = {"metadata": {"namespace": "ml"}, "involvedObject": {"uid": "waiter"}}
    events = [about | {"reason": it, "message": it, "lastTimestamp": ago(minutes=n)} for n, it in enumerate(reasons)]
    return explain(asking(), [], events=events)


def checked(template=None, kind="Deployment", **spec):
    """`check`."""
    manifest = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "llm"}}
    text = yaml.safe_dump(manifest | {"spec": {"template": {"spec": (template or gpu_pod())["spec"]}, **spec}})
    return lambda: check_manifests(read_documents(text.encode(), "a.yaml"), Config(), NO_CLUSTER).findings


def with_own_shm(labels, volume=None, **options):
    mounts = [{"name": "shm", "mountPath": "/dev/shm"}]
    volumes = [{"name": "shm", **(volume or {"emptyDir": {}})}]
    subject = stored(pod(container(gpus=1, volumeMounts=mounts), volumes=volumes), "Running")
    return explain(subject, [machine(labels=labels)], **options)


MPS = {"nvidia.com/gpu.sharing-strategy": "mps"}
MIG = machine(gpus=0, offers={"nvidia.com/mig-1g.5gb": "7"})

# code: (what to run, the severity, words in the message)
# fmt: off
PENDING_CASES = {
    "pod-resource-misspelt": (explain(asking({"nvidia.com/gpus": "1"})), "error", '"nvidia.com/gpus"'),
    "pod-gpus-named-otherwise": (explain(asking(), [MIG]), "error", "go by nvidia.com/mig-1g.5gb"),
    "pod-resource-not-offered": (explain(asking(), []), "error", "no node offers nvidia.com/gpu now"),
    "pod-selects-no-gpu-node": (
        explain(asking(nodeSelector={"model": "a100"}), [machine(labels={"model": "A100"})]),
        "error", "model=a100; they have A100",
    ),
    "pod-larger-than-any-node": (explain(asking({GPU: "2"}), [machine(), machine("b")]), "error", "more than 1,"),
    "pod-lacks-toleration": (explain(asking(), [machine(taint="sku")]), "error", "sku:NoSchedule on gpu-1"),
    "pod-gpu-nodes-unavailable": (
        explain(asking(), [machine("other", taint="sku"), machine(taint="node.kubernetes.io/not-ready")]),
        "error", "not-ready:NoSchedule on gpu-1",
    ),
    "pod-gpus-in-use": (explain(asking(), pods=[holder(namespace="lab")]), "error", "free; held by lab/holder (1)"),
    "pod-gpu-node-full": (
        explain(asking({GPU: "1", "cpu": "4"}), pods=[holder(limits={"cpu": "6500m"})]),
        "error", "only 1.5 of the 4 of cpu",
    ),
    "pod-waits-for-old-pod": (rollout(), "error", "Deployment llm is stuck: the old pod ml/old"),
    "rollout-needs-spare-gpu": (checked(), "info", "Recreate"),
    "pod-claim-missing": (claimant(resourceclaims=[]), "error", 'ResourceClaim "mine"'),
    "pod-claim-class-missing": (claimant(deviceclasses=[thing("mig.nvidia.com")]), "error", "has mig.nvidia.com"),
    "pod-claim-unallocated": (claimant(taken=2), "error", "held by ml/rival"),
    "pod-waits-for-new-node": (autoscaler("TriggeredScaleUp", "NotTriggerScaleUp"), "info", ": TriggeredScaleUp"),
    "pod-gets-no-new-node": (autoscaler("FailedScaleUp", "TriggeredScaleUp"), "warning", ": FailedScaleUp"),
    "pod-hides-mps-memory": (with_own_shm(MPS), "warning", '"app" mounts its own volume'),
}
# fmt: on
