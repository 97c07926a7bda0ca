"""Which GPUs the container was given, as far as it can tell without asking the driver.

The pod's request cannot say: under time-slicing, several of `nvidia.com/gpu` can be one GPU.
"""


def listed_gpus(variable: str) -> set[str]:
    """The whole GPUs in NVIDIA_VISIBLE_DEVICES: all UUIDs or all indexes, since a mix may name one GPU twice.

    Empty for "all", "void", MIG instances and anything else. A replica of a GPU is spelled GPU-<uuid>::<number>.
    """
    entries = {entry.strip().partition("::")[0] for entry in variable.split(",")}
    is_list = all(entry.startswith("GPU-") for entry in entries) or all(map(str.isdecimal, entries))
    return entries if is_list else set()
