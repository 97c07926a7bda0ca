"""Everything that the probe can conclude. Codes are stable: people alert on them.

A cause is `failed` only when the workload would certainly meet it too. All else lets the pod start.
"""

from typing import Literal, NamedTuple

Verdict = Literal["passed", "inconclusive", "failed"]
Owner = Literal["pod", "node", "unknown", "none"]


class Cause(NamedTuple):
    verdict: Verdict
    code: str
    owner: Owner
    message: str
    fix: str

    def seen(self, detail: str) -> "Cause":
        """This cause, with what showed it."""
        return self._replace(message=f"{self.message} ({detail})")


CAUSES: dict[str, Cause] = {}


def _register(verdict: Verdict, code: str, owner: Owner, *, message: str, fix: str) -> Cause:
    if code in CAUSES:
        raise ValueError(f"duplicate probe code {code}")
    CAUSES[code] = Cause(verdict, code, owner, message, fix)
    return CAUSES[code]


# fmt: off
GPU_READY = _register(
    "passed", "gpu-ready", "none",
    message="every GPU ran a CUDA kernel and gave the right answer",
    fix="",
)

DRIVER_NOT_INJECTED = _register(
    "failed", "driver-not-injected", "unknown",
    message="nothing put the NVIDIA driver into this container",
    fix="run the pod under the NVIDIA runtime (runtimeClassName) with compute in "
    "NVIDIA_DRIVER_CAPABILITIES; if it already is, check the NVIDIA container toolkit and the device "
    "plugin on the node",
)
STUB_LIBRARY = _register(
    "failed", "stub-library", "pod",
    message="libcuda.so.1 is the CUDA toolkit's link-time stub, not the driver",
    fix="take the stubs directory off LD_LIBRARY_PATH and out of the image's loader configuration",
)
NO_DEVICE = _register(
    "failed", "no-device", "unknown",
    message="the driver loaded but offers no usable GPU",
    fix="check that CUDA_VISIBLE_DEVICES does not hide the pod's GPUs; then run nvidia-smi on the node, "
    "and look for a lost GPU or for MIG mode with no instance",
)
DRIVER_MISMATCH = _register(
    "failed", "driver-mismatch", "unknown",
    message="the driver library does not suit the node's kernel module or GPU",
    fix="reboot the node if its driver was upgraded; otherwise take the cuda-compat library off the "
    "container's library path",
)
DRIVER_INIT_FAILED = _register(
    "failed", "driver-init-failed", "node",
    message="the node's driver is not in a state to run CUDA",
    fix="on the node, check that nvidia-uvm is loaded and /dev/nvidia-uvm exists, turn on persistence mode"
    " (nvidia-smi -pm 1), and look for NVRM lines in dmesg",
)
SYSTEM_NOT_READY = _register(
    "failed", "system-not-ready", "node",
    message="the node's GPU system is not ready",
    fix="on an NVSwitch node, start nvidia-fabricmanager and check that its version is the driver's",
)
HARDWARE_ERROR = _register(
    "failed", "hardware-error", "node",
    message="the GPU reports an uncorrectable memory or NVLink error",
    fix="drain the node, look for Xid lines in dmesg, and reset or replace the GPU",
)
WRONG_RESULT = _register(
    "failed", "wrong-result", "node",
    message="the GPU ran the kernel and gave a wrong answer",
    fix="drain the node and test the GPU (dcgmi diag -r 3)",
)
DRIVER_HUNG = _register(
    "failed", "driver-hung", "node",
    message="the driver did not answer in time",
    fix="look for Xid lines in the node's dmesg, and reset the GPU or reboot; if the node is only slow, "
    "turn on persistence mode or raise probe.timeoutSeconds",
)
DRIVER_CRASHED = _register(
    "failed", "driver-crashed", "node",
    message="the driver crashed the process that called it",
    fix="look for NVRM lines in the node's dmesg, and reinstall the driver if this repeats",
)

DRIVER_UNLOADABLE = _register(
    "inconclusive", "driver-unloadable", "unknown",
    message="the driver library is there, but the probe could not load it",
    fix="check the library's file mode, and that the probe's image has the libraries that it needs",
)
DEVICE_FILE_DENIED = _register(
    "inconclusive", "device-file-denied", "unknown",
    message="the probe's user may not open a GPU device file, though the workload's may",
    fix="check the file's mode and SELinux label, or give the pod its group in supplementalGroups",
)
GPU_MEMORY_FULL = _register(
    "inconclusive", "gpu-memory-full", "unknown",
    message="there was no memory left for the check",
    fix="unless the GPU is shared, look for a leftover process with nvidia-smi on the node",
)
GPU_BUSY = _register(
    "inconclusive", "gpu-busy", "unknown",
    message="the GPU is in exclusive mode, or its MPS daemon did not take the probe",
    fix="if the workload fails too, check the compute mode and the MPS control daemon on the node",
)
JIT_UNAVAILABLE = _register(
    "inconclusive", "jit-unavailable", "unknown",
    message="the driver could not compile the probe's kernel; precompiled kernels may still run",
    fix="check that libnvidia-ptxjitcompiler reaches the container and CUDA_DISABLE_PTX_JIT is not set",
)
UNRECOGNISED_ERROR = _register(
    "inconclusive", "unrecognised-error", "unknown",
    message="the driver gave an error that does not prove a fault",
    fix="if the workload fails too, look the error up in the CUDA driver API reference",
)
PROBE_INTERRUPTED = _register(
    "inconclusive", "probe-interrupted", "unknown",
    message="the check was stopped before it could tell",
    fix="check that the container's memory limit and probe.timeoutSeconds leave room for a CUDA context",
)
PROBE_ERROR = _register(
    "inconclusive", "probe-error", "unknown",
    message="the probe itself went wrong, which says nothing about the GPU",
    fix="report this message as a gpu-admission bug",
)
# fmt: on
