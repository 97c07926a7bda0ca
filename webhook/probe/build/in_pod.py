"""The build check in the workload's own container, once CUDA has passed there."""

import os
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from webhook.probe import causes
from webhook.probe.causes import Cause
from webhook.probe.collect.child import in_child
from webhook.probe.evidence import Evidence, Record
from webhook.probe.judge import warnings

_SECONDS = 1.0  # on a slow volume, we would rather not know than hold the workload up


class _Answer(NamedTuple):
    cause: Cause | None = None
    exit_code: int | None = None
    probe_error: str = ""


def with_build_check(passed: Cause, evidence: Evidence, *, command: Sequence[str], setting: str) -> Cause:
    """The objection to the build, or else the pass with a remark on the build. `setting` is `probe.build`."""
    capabilities = tuple(sorted({device.capability for device in evidence.devices}))
    if setting == "none" or not all(capabilities):
        return passed._replace(message=f"{passed.message}; the workload's CUDA build was not checked")
    step = partial(_check, command, setting, capabilities, evidence)
    answer, _ = in_child(step, _Answer(), time.monotonic() + _SECONDS)
    cause = answer.cause or causes.BUILD_UNKNOWN.seen(answer.probe_error or "the check did not finish")
    if cause.code in causes.BUILD_OBJECTIONS:
        return warnings.with_warnings(cause, evidence, about=passed)
    return passed._replace(message=f"{passed.message}; {cause.message}")


def _check(
    command: Sequence[str], setting: str, capabilities: tuple[int, ...], evidence: Evidence, record: Record
) -> None:
    # Imported here, so that the time limit covers it.
    from webhook.probe.build.check import check
    from webhook.probe.build.files import Folder
    from webhook.probe.build.interpreter import Process
    from webhook.probe.build.target import Target

    process = Process(command, dict(os.environ), os.getcwd())  # noqa: PTH109 - pathlib is slow to import
    results = check(Folder(), process, Target(capabilities, evidence.cuda_version, evidence.library_path))
    worst = max(results, key=lambda result: (result.certain, result.objects, result.cause.verdict == "passed"))
    fails = worst.certain and (setting == "fail" or (setting == "auto" and worst.is_needed))
    record(cause=worst.cause if fails else worst.cause._replace(verdict="inconclusive"))
