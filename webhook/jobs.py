"""How every background job is started, stopped and retried."""

import logging
import random
import threading
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

log = logging.getLogger(__name__)

# Each retry comes up to a fifth early, at random, so that replicas that failed together do not retry together.
# It never comes late, so the longest delay in a schedule is a true upper bound.
_JITTER = 0.2


class Job(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...


_AnyJob = TypeVar("_AnyJob", bound=Job)


class JobGroup:
    """Starts and stops its jobs together. A group is itself a job, so a process needs to start only its top group."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._is_running = False

    def include(self, job: _AnyJob) -> _AnyJob:
        """Returns the job. If the group is already running, the job starts at once."""
        self._jobs.append(job)
        if self._is_running:
            job.start()
        return job

    def start(self) -> None:
        self._is_running = True
        for job in self._jobs.copy():  # a job that has started may include another
            job.start()

    def stop(self) -> None:
        self._is_running = False
        for job in self._jobs:
            job.stop()

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Loop:
    """Calls `step` repeatedly on a daemon thread, until `stop`. No exception ends it.

    `step` returns the seconds to wait before the next call. If it raises, `on_error` gets the exception and the loop
    backs off: consecutive failures wait for each of `retry_seconds` in turn, and the last one repeats. A step returns
    None to back off without an error.

    `wake` cuts a wait short, but calls are always at least `min_gap_seconds` apart.
    """

    def __init__(
        self,
        name: str,
        step: Callable[[], float | None],
        on_error: Callable[[Exception], None],
        retry_seconds: Sequence[float],
        min_gap_seconds: float = 0,
    ) -> None:
        self._step, self._on_error = step, on_error
        self._retry_seconds, self._min_gap_seconds = retry_seconds, min_gap_seconds
        self._failures = 0
        self._stopped, self._woken = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Does not wait for the current step, since a request that hangs must not hold up a shutdown."""
        self._stopped.set()
        self._woken.set()

    def wake(self) -> None:
        """Run the next step soon. If a step is running now, another follows it."""
        self._woken.set()

    def reset_backoff(self) -> None:
        """Forget the failures so far, so that the next one waits for the first delay again."""
        self._failures = 0

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    @property
    def has_used_every_delay(self) -> bool:
        """Whether consecutive failures have gone through all of `retry_seconds`, for a step that then gives up."""
        return self._failures >= len(self._retry_seconds)

    def _run(self) -> None:
        while not self.is_stopped:
            seconds = self._run_step()
            self._stopped.wait(self._min_gap_seconds)
            self._woken.wait(seconds - self._min_gap_seconds)
            self._woken.clear()

    def _run_step(self) -> float:
        """Returns the seconds to wait before the next one."""
        try:
            seconds = self._step()
        except Exception as error:  # noqa: BLE001 - a bug must not end the loop
            seconds = self._next_retry_delay()
            self._report(error)
            return seconds
        if seconds is None:
            return self._next_retry_delay()
        self.reset_backoff()
        return seconds

    def _report(self, error: Exception) -> None:
        try:
            self._on_error(error)
        except Exception:  # a bug in the handler must not end the loop either
            log.exception("a background loop's error handler crashed", extra={"loop": self._thread.name})

    def _next_retry_delay(self) -> float:
        delay = self._retry_seconds[-1 if self.has_used_every_delay else self._failures]
        self._failures += 1
        return delay * random.uniform(1 - _JITTER, 1)


def log_crash(error: Exception) -> None:
    """The `on_error` of a loop whose step raises only on a bug."""
    log.error("a background job crashed", extra={"job": threading.current_thread().name}, exc_info=error)


def doubling(first: float, last: float) -> list[float]:
    """Retry delays for exponential backoff: `first`, twice that, and so on up to `last`."""
    return [first, *doubling(2 * first, last)] if 0 < first < last else [last]


class LastError:
    """Remembers a loop's latest error, so that an outage is logged once and not on every retry."""

    def __init__(self) -> None:
        self._text: str | None = None

    def record(self, error: Exception) -> bool:
        """Returns whether it differs from the previous error, and so should be logged."""
        previous, self._text = self._text, str(error)
        return previous != self._text

    def clear(self) -> bool:
        """Returns whether there was an error, which means that the loop has just recovered."""
        previous, self._text = self._text, None
        return previous is not None
