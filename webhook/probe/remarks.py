"""What is worth saying beside a verdict, and never changes it. Terse, as it shares the termination message."""

from collections.abc import Iterator

from webhook.probe import causes
from webhook.probe.causes import Cause
from webhook.probe.evidence import Evidence
from webhook.probe.surroundings import CAPABILITY_LIBRARIES

NEED_UVM = (causes.DRIVER_INIT_FAILED.code, causes.UVM_UNAVAILABLE.code)


def inventory(evidence: Evidence) -> str:
    """Such as "2 x Tesla T4 14931 MiB, driver 550.54.15, CUDA 12.4"."""
    gpus = [f"{d.model} {d.memory_bytes >> 20} MiB" if d.memory_bytes else d.model for d in evidence.devices]
    parts = [f"{gpus.count(gpu)} x {gpu}" for gpu in dict.fromkeys(gpus)]
    if evidence.nvml and evidence.nvml.driver_version:
        parts.append(f"driver {evidence.nvml.driver_version}")
    if version := evidence.cuda_version:
        parts.append(f"CUDA {version // 1000}.{version % 1000 // 10}")
    return ", ".join(parts)


def warnings(evidence: Evidence, cause: Cause) -> Iterator[str]:
    passed = cause.verdict == "passed"
    if evidence.library and evidence.load_errors:
        yield f"the driver was off the library path, at {evidence.library.rpartition('/')[0]}: set LD_LIBRARY_PATH"
    if cause.code in NEED_UVM and "nvidia-uvm" not in dict(evidence.device_files):
        yield "/dev/nvidia-uvm is missing"
    if (passed or cause.code in NEED_UVM) and evidence.nvml and evidence.nvml.without_persistence:
        yield "persistence mode is off" + (", so CUDA may fail to start on some runs" if passed else "")
    if passed and evidence.capabilities is not None:
        absent = CAPABILITY_LIBRARIES.keys() - evidence.capabilities
        if missing := [name for name in wanted_capabilities(evidence) if name in absent]:
            yield f"no driver library for the wanted capability {', '.join(missing)}"


def wanted_capabilities(evidence: Evidence) -> list[str]:
    words = dict(evidence.environment).get("NVIDIA_DRIVER_CAPABILITIES", "").replace(",", " ").split()
    return list(dict.fromkeys(words))
