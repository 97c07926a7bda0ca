"""Say what the probe is waiting for, after a long wait and at SIGTERM, so that no kill leaves an empty log."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TextIO

from webhook.probe import causes, termination
from webhook.probe.evidence import Evidence
from webhook.probe.judge.naming import name_gpus

QUIET_SECONDS = 5.0  # for each thing awaited, since a healthy pod with many GPUs can take longer than this in all


class Stopped(BaseException):
    """SIGTERM came, and the log says what was known."""


class Progress:
    """With no `log` it says nothing. As a context manager, it turns SIGTERM into `Stopped`."""

    def __init__(self, log: TextIO | None = None, on_retry: Callable[[], object] = lambda: None) -> None:
        self.on_retry = on_retry  # called each time that the driver is tried again
        self.has_logged = False
        self._log = log
        self._subject, self._evidence = "its own start", Evidence()
        self._start = self._since = time.monotonic()

    def __enter__(self) -> None:
        self._earlier_handler = signal.signal(signal.SIGTERM, self._stop)

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGTERM, self._earlier_handler)

    def waits_for(self, subject: str, evidence: Evidence) -> None:
        """Call this again and again while the wait lasts."""
        self._evidence = evidence
        if subject != self._subject:
            self._subject, self._since = subject, time.monotonic()
        elif not self.has_logged and time.monotonic() - self._since >= QUIET_SECONDS:
            self.has_logged = True
            self._say(f"gpu-admission probe: has waited {QUIET_SECONDS:g} s for {subject}")

    def _stop(self, *_: object) -> NoReturn:
        clue = f"SIGTERM after {time.monotonic() - self._start:.0f} s, while it waited for {self._subject}"
        with suppress(Exception):  # whatever goes wrong here, the probe must still stop
            message = termination.render(causes.WAIT_CUT_SHORT.seen(clue), "", name_gpus(self._evidence))
            self._say(termination.as_log_line(message))
        raise Stopped

    def _say(self, line: str) -> None:
        if self._log:
            with suppress(OSError):
                print(line, file=self._log, flush=True)
