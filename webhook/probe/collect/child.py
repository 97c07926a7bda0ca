"""Run a step that may hang or crash in a child process, with a deadline.

The child sends all that it knows each time that it learns more, so its last report says where it stopped.
"""

import io
import os
import pickle
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, TypeVar

from webhook.probe.evidence import Record

# A process stuck in the kernel module outlives SIGKILL, and the verdict must not wait for it.
REAP_SECONDS = 2.0
_TICK_SECONDS = 0.25

# What a child reports: Evidence, or another named tuple with the fields `exit_code` and `probe_error`.
_Report = TypeVar("_Report", bound=Any)


class Timeout(NamedTuple):
    """The CPU use of a child that missed its deadline. Both are 0 if the kernel does not say."""

    cpu_seconds: float = 0
    cpu_wait_share: float = 0  # of its life, in which it was ready to run and had no CPU


def in_child(
    step: Callable[[Record], None], known: _Report, deadline: float, on_wait: Callable[[_Report], None] = lambda _: None
) -> tuple[_Report, Timeout | None]:
    """What is known after the step, and whether the deadline cut it short. `on_wait` is often told what is known."""
    reader, writer = os.pipe()
    start, child = time.monotonic(), os.fork()
    if child == 0:
        _run_child(step, known, writer)
    try:
        os.close(writer)
        report, timed_out = _read_until(reader, known, deadline, on_wait)
        timeout = _timeout_of(child, time.monotonic() - start) if timed_out else None
    finally:
        os.close(reader)
        exit_code = _kill_and_reap(child)
    return report._replace(exit_code=exit_code), timeout


def describe(error: Exception) -> str:
    """The kind of error, and where it arose. Its text is left out, since that may quote the workload's arguments."""
    place, trace = "", error.__traceback__
    while trace:
        place, trace = f" in {trace.tb_frame.f_code.co_name}, line {trace.tb_lineno}", trace.tb_next
    return type(error).__name__ + place


def _run_child(step: Callable[[Record], None], report: _Report, pipe: int) -> NoReturn:
    def record(**fields: Any) -> None:
        nonlocal report
        report = report._replace(**fields)
        os.write(pipe, pickle.dumps(report))

    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(2, 1)  # GPU-sharing libraries print from inside driver calls; keep standard output for the verdict
        step(record)
    except Exception as error:  # noqa: BLE001 - a bug of ours must not be blamed on the node
        record(probe_error=describe(error))
    finally:
        os._exit(0)  # never return into the parent's code, nor run the driver's exit handlers


def _read_until(
    pipe: int, report: _Report, deadline: float, on_wait: Callable[[_Report], None]
) -> tuple[_Report, bool]:
    """The child's last report, and whether the deadline came before its end."""
    unread = b""
    while (left := deadline - time.monotonic()) > 0:
        if select.select([pipe], [], [], min(left, _TICK_SECONDS))[0]:
            if not (chunk := os.read(pipe, 65536)):
                return report, False
            report, unread = _last_report(unread + chunk, report)
        on_wait(report)
    return report, True


def _last_report(reports: bytes, report: _Report) -> tuple[_Report, bytes]:
    """The last whole report, and the part of a report that follows it."""
    stream, end = io.BytesIO(reports), 0
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            report, end = pickle.load(stream), stream.tell()
    return report, reports[end:]


def _timeout_of(child: int, age: float) -> Timeout:
    """The kernel counts time that a CPU limit throttles as time spent waiting for a CPU."""
    with suppress(OSError, ValueError), open(f"/proc/{child}/schedstat", "rb") as file:  # noqa: PTH123
        ran, waited = (int(nanoseconds) / 1e9 for nanoseconds in file.read().split()[:2])
        return Timeout(ran, waited / age)
    return Timeout()


def _kill_and_reap(child: int) -> int | None:
    """Kill the child and return its exit code. One that was already exiting keeps its own."""
    os.kill(child, signal.SIGKILL)
    deadline = time.monotonic() + REAP_SECONDS
    while time.monotonic() < deadline:
        reaped, status = os.waitpid(child, os.WNOHANG)
        if reaped:
            return os.waitstatus_to_exitcode(status)
        time.sleep(0.002)
    return None
