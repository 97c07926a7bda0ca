"""The names under which GPUs are asked for and offered, and the usual ways to get them wrong."""

import re
from collections.abc import Iterable

from webhook.policy.config import Config
from webhook.text import some

GPU = "nvidia.com/gpu"

# A list rather than an edit distance, since nvidia.com/pgpu and nvidia.com/vgpu are real and one letter away.
# The chart's match condition holds the same pattern, so it must be valid in RE2 too.
NEAR_GPU = (
    "(?i:(?:(?:requests[.]|limits[.])?(?:nvidia|nvida|nvdia|nvidi|nvidai|nvidea|nivida|nividia|invidia)"
    "(?:[.](?:com|co|con|cm|io|org|ai))?[-/._])?(?:gpus?|gup|gpu[-._]?count)|alpha[.]kubernetes[.]io/nvidia-gpu)"
)
_NEAR_GPU = re.compile(NEAR_GPU)

# The device plugin can rename a GPU to anything under nvidia.com/. NVIDIA's network devices live there too.
_GPU_LIKE = re.compile(r"nvidia\.com/(?!.*(?:rdma|sriov|mlnx|hostdev|roce|nic|ib\d|_?vf|_sf|gpumem|gpucores))|.*/v?gpu")
_USUAL = frozenset({GPU, "cpu", "memory"})  # most reviews then run no pattern


def is_misspelt(name: str, config: Config) -> bool:
    """Whether it looks like a failed attempt at nvidia.com/gpu. A node may offer it all the same."""
    return name not in _USUAL and _NEAR_GPU.fullmatch(name) is not None and not config.is_gpu_resource(name)


def other_gpu_names(wanted: str, offered: Iterable[str], config: Config) -> str:
    """The GPUs among `offered` that could be asked for instead of `wanted`, as a short list."""
    return some(
        sorted(name for name in offered if name != wanted and (config.is_gpu_resource(name) or is_nvidia_gpu(name)))
    )


def is_nvidia_gpu(name: str) -> bool:
    return name.startswith("nvidia.com/") and is_gpu_like(name)


def is_gpu_like(name: str) -> bool:
    """Whether the name suggests a GPU of any vendor, whatever the config lists."""
    return _GPU_LIKE.match(name) is not None
