"""What a GPU's health signals mean: a fault, a warning, or a reason to wait. Pure."""

from collections.abc import Iterator

from webhook.probe import causes
from webhook.probe.causes import Cause
from webhook.probe.evidence import Evidence, Health

# The numbers are from nvml.h.
BY_NVML_RESULT = {15: causes.GPU_LOST, 16: causes.GPU_NEEDS_RESET}
_NO_FAULT = (0, 3, 4)  # success, "not supported" and "no permission"
_RECOVERY_NEEDED = {1: "a reset of the GPU", 2: "a reboot of the node"}
_RECOVERY_ADVISED = {3: "a stop to peer-to-peer traffic", 4: "a drain and a reset"}
_FABRIC_IN_PROGRESS, _FABRIC_COMPLETED = 2, 3
_HARDWARE_SLOWDOWNS = 0xC8  # the general one, the thermal one and the power brake; software throttling is routine


def health_of(evidence: Evidence, ordinal: int) -> Health:
    """For one of CUDA's devices; blank if unknown. A MIG instance has the UUID, and so the health, of its GPU."""
    uuid = evidence.cuda_identities[ordinal].uuid if ordinal < len(evidence.cuda_identities) else ""
    return next((health for health in evidence.health if health.uuid == uuid), Health(uuid))


def faults(health: Health, evidence: Evidence) -> Iterator[tuple[Cause, str]]:
    """What fails a GPU even if it ran the kernel, each with the evidence for it. What a reset cannot mend is first."""
    if health.remap_failed:
        yield causes.ROW_REMAP_FAILED, "NVML reports a remapping failure"
    for result, cause in BY_NVML_RESULT.items():
        if result in health.errors:
            yield cause, f"NVML returned {result}"
    if action := _RECOVERY_NEEDED.get(health.recovery_action):
        yield causes.GPU_NEEDS_RESET, f"NVML asks for {action}"
    if _has_fabric_error(health) and _needs_fabric(evidence):
        yield causes.FABRIC_ERROR, f"its registration ended with NVML status {health.fabric_status}"


def warnings(health: Health, evidence: Evidence) -> Iterator[str]:
    if health.ecc_errors:
        yield ecc_count(health)
    if action := _RECOVERY_ADVISED.get(health.recovery_action):
        yield f"NVML asks for {action}"
    if health.remap_pending:
        yield "a row remap is pending"
    if health.retirement_pending:
        yield "a page retirement is pending"
    if _has_fabric_error(health) and not _needs_fabric(evidence):
        yield f"NVLink fabric registration ended with NVML status {health.fabric_status}"
    if is_joining_fabric(health):
        yield "NVLink fabric registration has not finished"
    if health.throttle_reasons & _HARDWARE_SLOWDOWNS:
        yield "heat or power is slowing the clocks"


def ecc_count(health: Health) -> str:
    return f"{health.ecc_errors} uncorrected ECC error{'s' if health.ecc_errors > 1 else ''}"


def is_joining_fabric(health: Health) -> bool:
    return health.fabric_state == _FABRIC_IN_PROGRESS


def _has_fabric_error(health: Health) -> bool:
    return health.fabric_state == _FABRIC_COMPLETED and health.fabric_status not in _NO_FAULT


def _needs_fabric(evidence: Evidence) -> bool:
    """One GPU works without it. A trial speaks for any pod that may get its GPU."""
    return evidence.is_trial or len({identity.uuid for identity in evidence.cuda_identities}) > 1
