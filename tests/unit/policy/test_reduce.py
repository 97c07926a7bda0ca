import pytest

from webhook.policy.cluster.reduce import claim_classes, labelled_node


@pytest.mark.parametrize(
    ("name", "quantity", "offered"),
    [
        *[("nvidia.com/gpu", quantity, True) for quantity in ("1", "10", "01", "+1", "1k", "1e0")],
        *[("nvidia.com/gpu", quantity, False) for quantity in ("0", "0e3", "0Ki", "0.0")],
        *[(name, "1", False) for name in ("cpu", "hugepages-1Gi", "kubernetes.io/batch-cpu")],
    ],
)
def test_a_node_offers_only_extended_resources_above_zero(name, quantity, offered):
    assert (labelled_node({"status": {"allocatable": {name: quantity}}}) is not None) == offered


def test_every_alternative_of_a_claim_counts():
    choices = [{"deviceClassName": "mig.nvidia.com"}, {"deviceClassName": "gpu.nvidia.com"}]
    requests = [{"name": "gpu", "firstAvailable": choices}, {"name": "nic", "exactly": {"deviceClassName": "nic"}}]
    classes = claim_classes({"spec": {"devices": {"requests": requests}}})
    assert classes == {"gpu": {"mig.nvidia.com", "gpu.nvidia.com"}, "nic": {"nic"}}


def test_a_claim_for_no_device_has_no_class():
    assert claim_classes({"spec": {"devices": {"requests": None}}}) == {}


def test_claims_with_the_same_classes_keep_their_own_requests():
    def claim(**classes):
        requests = [{"name": name, "exactly": {"deviceClassName": each}} for name, each in classes.items()]
        return claim_classes({"spec": {"devices": {"requests": requests}}})

    assert claim(a="gpu", b="nic") == {"a": {"gpu"}, "b": {"nic"}}
    assert claim(a="nic", b="gpu") == {"a": {"nic"}, "b": {"gpu"}}
