"""Whether the GPU operator can still upgrade the driver, now that probed pods have an emptyDir.

The operator removes GPU pods from a node first, and by default refuses to remove one with such a volume.
"""

from collections.abc import Iterator

from webhook.doctor.context import Cluster
from webhook.doctor.reader import Reader
from webhook.kube.pod import Json
from webhook.report.codes import check
from webhook.report.finding import Finding

_BLOCKED = check(
    "driver-upgrade-blocked",
    "warning",
    "driver upgrades: the GPU operator will not remove a pod with an emptyDir, and the inline probe adds one, so its "
    "next driver upgrade will fail on each node that runs a probed pod",
    "set driver.upgradePolicy.gpuPodDeletion.deleteEmptyDir: true in the operator's Helm values, which is "
    "{path}.podDeletion.deleteEmptyDir in the {kind} {name}; an upgrade then discards GPU pods' own emptyDirs too",
)


def check_driver_upgrades(cluster: Cluster) -> Iterator[Finding]:
    if all(cluster.config.policy_for(name).probe.placement in ("init", "none") for name in cluster.enforcing):
        return
    for owner, path, policy in _upgrade_policies(cluster.reader):
        # If it cannot remove the GPU pods, the operator drains the node instead, where that is enabled.
        drain = policy.get("drain") or {}
        may_drain = drain.get("enable") and drain.get("deleteEmptyDir")
        if policy.get("autoUpgrade") and not (may_drain or (policy.get("podDeletion") or {}).get("deleteEmptyDir")):
            yield _BLOCKED.found(path=path, kind=owner["kind"], name=owner["metadata"]["name"])


def _upgrade_policies(reader: Reader) -> Iterator[tuple[Json, str, Json]]:
    """Each policy in force, after the object and the field that hold it. Newer NVIDIADrivers have their own."""
    listed = reader.items("/apis/nvidia.com/v1alpha1/nvidiadrivers")
    drivers = [(driver, (driver.get("spec") or {}).get("upgradePolicy")) for driver in listed]
    yield from ((driver, "spec.upgradePolicy", policy) for driver, policy in drivers if policy)
    for cluster_policy in reader.items("/apis/nvidia.com/v1/clusterpolicies"):
        spec = cluster_policy.get("spec") or {}
        driver = spec.get("driver") or {}
        is_delegated = driver.get("useNvidiaDriverCRD") and all(policy for _, policy in drivers)
        if driver.get("enabled", True) and not (is_delegated or (spec.get("sandboxWorkloads") or {}).get("enabled")):
            yield cluster_policy, "spec.driver.upgradePolicy", driver.get("upgradePolicy") or {}
