"""Which resource names count as misspellings."""

import pytest

from tests.support.pods import ROOT, container, pod
from webhook.policy.cluster.facts import NO_CLUSTER, Facts
from webhook.policy.config import Config
from webhook.policy.engine import decide
from webhook.policy.resource_names import NEAR_GPU


def codes(name, facts=NO_CLUSTER, **config):
    written = pod(container(resources={"limits": {name: 1}}))
    return [finding.code.name for finding in decide(written, "ml", Config.model_validate(config), facts).findings]


@pytest.mark.parametrize(
    "name", ["gpu", "GPUs", "nvidia-gpu", "nvida.com/gpu", "nvidia.io/gpu", "alpha.kubernetes.io/nvidia-gpu"]
)
def test_a_near_miss_is_pointed_out(name):
    assert codes(name) == ["gpu-resource-misspelt"]


@pytest.mark.parametrize(
    "name", ["cpu", "amd.com/gpu", "gpu.intel.com/i915", "nvidia.com/vgpu", "nvidia.com/A100", "nvidia.com/gpu-mps"]
)
def test_a_real_resource_is_not(name):
    assert codes(name) == []


def test_a_listed_name_is_real_and_so_may_any_be_until_the_nodes_are_known():
    assert "gpu-resource-misspelt" not in codes("nvidia.com/gpus", gpuResources=["nvidia.com/gpus"])
    assert codes("nvidia.com/gpus", Facts(connected=True)) == []


def test_the_chart_matches_the_same_names():
    assert f'"{NEAR_GPU}"' in (ROOT / "manifests/chart/templates/_match.tpl").read_text()
