"""Read each GPU's health from NVML, with calls that an unprivileged container may make. Run this in a child process."""

from collections.abc import Collection, Iterator
from ctypes import CDLL, byref, c_int, c_uint, c_ulonglong, c_void_p
from typing import Any

from webhook.probe.collect.nvml import FabricInfo, FieldValue, Memory, Session, count_gpus, handles
from webhook.probe.evidence import Health, Record

# From nvml.h.
_RECOVERY_ACTION_FIELD = 230
_UNCORRECTED, _VOLATILE = 1, 0  # a volatile count starts again when the driver loads


def read(library: CDLL, uuids: Collection[str], record: Record) -> None:
    """Record the health of the GPUs with these UUIDs, after every call, since the next may never return.

    NVML can list GPUs that CUDA does not see, and in another order. It is not asked for a handle by UUID, since that
    call fails when any GPU on the node is lost.
    """
    found: dict[str, Health] = {}
    listing, count = Session(library), count_gpus(library)
    for gpu, uuid in handles(listing, count):
        if uuid in uuids:
            nvml, health = Session(library), Health(uuid)
            for fields in _readings(nvml, gpu):
                found[uuid] = health = health._replace(errors=tuple(sorted(nvml.errors)), **fields)
                record(health=tuple(found.values()))
    # A broken GPU may not even give its UUID. It is one of these only if NVML lists no others.
    if listing.errors and count == len(uuids):
        unnamed = (Health(uuid, tuple(sorted(listing.errors))) for uuid in sorted(uuids) if uuid not in found)
        record(health=(*found.values(), *unnamed))


def _readings(nvml: Session, gpu: c_void_p) -> Iterator[dict[str, Any]]:
    """The fields of Health that each call fills in: none if it fails. Those that can fail a pod come first."""
    field = FieldValue(fieldId=_RECOVERY_ACTION_FIELD)
    answered = nvml("nvmlDeviceGetFieldValues", gpu, 1, byref(field)) and nvml.check(field.nvmlReturn)
    yield {"recovery_action": field.value.uiVal} if answered else {}

    corrected, uncorrected, pending, failed = c_uint(), c_uint(), c_uint(), c_uint()
    answered = nvml("nvmlDeviceGetRemappedRows", gpu, *map(byref, (corrected, uncorrected, pending, failed)))
    yield {"remap_pending": bool(pending), "remap_failed": bool(failed)} if answered else {}

    count = c_ulonglong()
    answered = nvml("nvmlDeviceGetTotalEccErrors", gpu, _UNCORRECTED, _VOLATILE, byref(count))
    yield {"ecc_errors": count.value} if answered else {}

    memory = Memory()
    answered = count.value > 0 and nvml("nvmlDeviceGetMemoryInfo", gpu, byref(memory))  # needed only with ECC errors
    yield {"free_memory_share": memory.free / memory.total} if answered and memory.total else {}

    fabric = FabricInfo()
    answered = nvml("nvmlDeviceGetGpuFabricInfo", gpu, byref(fabric))
    yield {"fabric_state": fabric.state, "fabric_status": fabric.status} if answered else {}

    retiring = c_int()
    answered = nvml("nvmlDeviceGetRetiredPagesPendingStatus", gpu, byref(retiring))
    yield {"retirement_pending": bool(retiring)} if answered else {}

    reasons = c_ulonglong()
    answered = nvml("nvmlDeviceGetCurrentClocksThrottleReasons", gpu, byref(reasons))
    yield {"throttle_reasons": reasons.value} if answered else {}
