"""Collect evidence. Every call to the driver is made in a child process, since a faulty driver can hang or crash."""

import os
import time
from functools import partial

from webhook.probe.collect import container
from webhook.probe.collect.child import in_child
from webhook.probe.evidence import Evidence, Record
from webhook.probe.health_checks import FABRIC_IN_PROGRESS
from webhook.probe.judge import health_verdicts
from webhook.probe.progress import Progress

_NOT_INITIALIZED, _SYSTEM_NOT_READY = 3, 802
# These are transient while a node boots, so they are retried.
_TRANSIENT_RESULTS = (_NOT_INITIALIZED, _SYSTEM_NOT_READY)
RETRY_SECONDS = 10.0  # for _NOT_INITIALIZED; _SYSTEM_NOT_READY is retried for the whole timeout
RETRY_PAUSE_SECONDS = 0.5
# The limit on one try under MPS or a preloaded library, where a call can wait minutes for its turn on the GPU.
# A longer wait would prove nothing. Added to REAP_SECONDS, it must stay under PRELOAD_SECONDS in launch.c.
_SHARED_SECONDS = 10.0
# NVML wakes each GPU that lacks persistence mode, which takes seconds. Past this, the verdict does without it.
EXPLAIN_SECONDS = 5.0


def gather(timeout: float, known: Evidence, progress: Progress, *, inline: bool = False) -> Evidence:
    """`known` holds the evidence that came from the launcher and the command line."""
    known = known._replace(
        environment=container.environment(),
        mounted_drivers=tuple(container.mounted_drivers()),
        mps=container.mps(),
        preload="LD_PRELOAD" if known.preload_dropped else container.preload(),
    )
    if _must_avoid_mps(known, inline):
        return known._replace(skipped_for_mps=True)
    end = time.monotonic() + timeout
    evidence, deadline = _exercise_with_retries(known, timeout, progress)
    if evidence.failure and time.monotonic() < deadline:
        evidence = evidence._replace(shadowed_driver=_shadowed_driver(evidence, deadline, progress))
    if evidence.timed_out_after is not None or time.monotonic() >= deadline:
        return evidence._replace(no_time_for_shadowed=True)
    progress.waits_for(f"NVML{_after_errors(evidence)}", evidence)
    # In a separate child, so that a hang or crash in NVML cannot change the CUDA results.
    explain = partial(_explain, evidence)
    seen, _ = in_child(explain, evidence, min(deadline, time.monotonic() + EXPLAIN_SECONDS))
    evidence = seen._replace(exit_code=evidence.exit_code, probe_error=evidence.probe_error)  # as the CUDA child ended
    if inline:  # CUDA works, and the container's own liveness probe is already counting
        end = min(end, time.monotonic() + RETRY_SECONDS)
    return _wait_for_fabric(evidence, end, progress)


def _wait_for_fabric(evidence: Evidence, end: float, progress: Progress) -> Evidence:
    """Read the GPUs' health again while one is joining its NVLink fabric, until time runs out or NVML fails."""
    while _awaits_fabric(evidence) and time.monotonic() + RETRY_PAUSE_SECONDS < end:
        progress.on_retry()
        progress.waits_for("a GPU to join its NVLink fabric", evidence)
        time.sleep(RETRY_PAUSE_SECONDS)
        deadline = min(end, time.monotonic() + EXPLAIN_SECONDS)
        seen, _ = in_child(partial(_read_health_again, evidence), Evidence(), deadline)
        if not seen.finished or len(seen.health) < len(evidence.health):
            break
        evidence = evidence._replace(health=seen.health)
    return evidence


def _awaits_fabric(evidence: Evidence) -> bool:
    """Whether a GPU is still joining its fabric. After any fault it is false, since waiting would delay the verdict."""
    has_fault = any(
        symptom.fault for health in evidence.health for symptom in health_verdicts.symptoms(health, evidence)
    )
    is_joining = any(health.fabric_state == FABRIC_IN_PROGRESS for health in evidence.health)
    return is_joining and not (has_fault or _results(evidence))


def _must_avoid_mps(known: Evidence, inline: bool) -> bool:
    """MPS serves one uid at a time: a client under another makes the daemon stop its neighbours' server.

    Inline, the probe has the workload's uid, unless that is root, whose command may switch user first.
    """
    if not inline:
        return bool(known.mps)
    return os.geteuid() == 0 and bool(container.mps_socket())


def _exercise_with_retries(known: Evidence, timeout: float, progress: Progress) -> tuple[Evidence, float]:
    """Returns the evidence from the last try, and that try's deadline."""
    end, first_seen = time.monotonic() + timeout, None
    limit = min(timeout, _SHARED_SECONDS) if known.preload or known.mps else timeout
    previous, identify = known, True

    def on_wait(seen: Evidence) -> None:
        if _results(previous):  # all the later tries are one wait
            progress.waits_for(f"the driver to be ready{_after_errors(previous)}", previous)
        else:
            progress.waits_for(_pending_call(seen) + _after_errors(seen), seen)

    while True:
        start = time.monotonic()
        deadline = min(end, start + limit)
        # In a new process each time, as the driver remembers a failed cuInit.
        evidence, timed_out = in_child(partial(_exercise, identify=identify), known, deadline, on_wait)
        if evidence.identifying:  # asking for the GPUs' names hung or crashed, which must not decide the verdict
            identify = False
            end += time.monotonic() - start
            progress.on_retry()
            continue
        if timed_out:
            if deadline == end and _SYSTEM_NOT_READY in _results(previous) and not evidence.finished:
                return previous, deadline  # not a hang: the earlier tries used up the time
            return evidence._replace(timed_out_after=limit, **timed_out._asdict()), deadline

        results = _results(evidence)
        if _SYSTEM_NOT_READY in results:  # Fabric Manager can take most of a minute after a boot
            last_try = end
        elif results.intersection(_TRANSIENT_RESULTS):
            # Leave half of the time for the last try, or a slow start would hit the deadline and look like a hang.
            first_seen = first_seen or start
            last_try = first_seen + min(RETRY_SECONDS, (end - first_seen) / 2)
        else:
            return evidence, deadline
        if time.monotonic() + RETRY_PAUSE_SECONDS > last_try:
            return evidence, deadline
        previous = evidence
        progress.on_retry()
        time.sleep(RETRY_PAUSE_SECONDS)


def _results(evidence: Evidence) -> set[int]:
    failures = (evidence.failure, *(device.failure for device in evidence.devices))
    return {failure.result for failure in failures if failure}


def _pending_call(evidence: Evidence) -> str:
    if not evidence.pending_call:
        return "its own next step"
    where = f" on GPU {len(evidence.devices)}" if evidence.cuda_version else ""
    return f"the driver's {evidence.pending_call}{where}"


def _after_errors(evidence: Evidence) -> str:
    results = ", ".join(map(str, sorted(_results(evidence))))
    return results and f", after CUDA error {results}"


def _shadowed_driver(evidence: Evidence, deadline: float, progress: Progress) -> str:
    """The path of the node's libcuda, if that one finds a GPU and the library that failed was a different one."""
    failed, drivers = evidence.library_path, evidence.mounted_drivers
    subject = f"the node's own driver library{_after_errors(evidence)}"
    for path in drivers if failed and failed not in drivers else ():
        step = partial(_exercise, library_path=path)
        if in_child(step, Evidence(), deadline, lambda _: progress.waits_for(subject, evidence))[0].devices:
            return path
    return ""


def _exercise(record: Record, library_path: str = "", *, identify: bool = False) -> None:
    from webhook.probe.collect import cuda

    if not cuda.exercise(record, library_path, identify=identify):
        record(device_files=container.open_device_files())
    record(finished=True)


def _explain(evidence: Evidence, record: Record) -> None:
    from webhook.probe.collect import nvml, nvml_health

    record(kernel_module=container.has_kernel_module())
    library = nvml.load()
    record(capabilities=container.capabilities(evidence.library_path))
    if library:
        seen = nvml.inspect(library)
        record(nvml=seen)
        if uuids := {identity.uuid for identity in evidence.cuda_identities if identity.uuid}:
            nvml_health.read(library, uuids, record)
        else:
            record(nvml_identities=nvml.identities(library, seen.gpus))
    if evidence.devices:
        record(gpu_files=container.count_gpu_files(more_than=len(evidence.devices)))


def _read_health_again(evidence: Evidence, record: Record) -> None:
    from webhook.probe.collect import nvml, nvml_health

    if library := nvml.load():
        nvml_health.read(library, {known.uuid for known in evidence.health}, record)
    record(finished=True)
