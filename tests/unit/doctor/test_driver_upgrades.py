"""The inline probe's volume, and the GPU operator's driver upgrades."""

import pytest

from tests.unit.doctor.gpu_stack import cluster_policy
from tests.unit.doctor.test_every_code import cluster

ALLOWED = {"podDeletion": {"deleteEmptyDir": True}}
DELEGATING = cluster_policy(driver={"useNvidiaDriverCRD": True})


def driver(**spec):
    return {"kind": "NVIDIADriver", "metadata": {"name": "default"}, "spec": spec}


def fixes(policy, *drivers, placement="auto"):
    found = cluster({"probe": {"placement": placement}}, cluster_policies=[policy], nvidia_drivers=drivers)()
    return [it.fix for it in found if it.code == "driver-upgrade-blocked"]


@pytest.mark.parametrize(
    ("objects", "place"),
    [
        ([cluster_policy()], "spec.driver.upgradePolicy.podDeletion.deleteEmptyDir in the ClusterPolicy"),
        ([cluster_policy({"drain": {"enable": True}})], "ClusterPolicy cluster-policy"),
        ([DELEGATING, driver()], "ClusterPolicy cluster-policy"),
        ([DELEGATING, driver(upgradePolicy={"autoUpgrade": True})], "spec.upgradePolicy.podDeletion.deleteEmptyDir"),
    ],
)
def test_the_setting_is_named_as_a_helm_value_and_where_it_is_stored(objects, place):
    (fix,) = fixes(*objects)
    assert "driver.upgradePolicy.gpuPodDeletion.deleteEmptyDir: true" in fix
    assert place in fix


@pytest.mark.parametrize(
    "objects",
    [
        [cluster_policy(ALLOWED)],
        [cluster_policy({"autoUpgrade": False})],
        [cluster_policy({"drain": {"enable": True, "deleteEmptyDir": True}})],
        [cluster_policy(driver={"enabled": False})],
        [cluster_policy(sandboxWorkloads={"enabled": True})],
        [DELEGATING, driver(upgradePolicy={"autoUpgrade": True} | ALLOWED)],
    ],
)
def test_nothing_is_said_where_no_upgrade_would_fail(objects):
    assert fixes(*objects) == []


def test_the_placement_init_adds_no_volume():
    assert fixes(cluster_policy(), placement="init") == []
