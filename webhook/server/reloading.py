"""Reload files when they change, and keep the last good version if the new one is unusable.

It polls their content. The kubelet updates a mount by swapping a symlink, which file watches miss.
"""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from webhook.config.file import ConfigError, parse_config
from webhook.jobs import JobGroup, Loop, log_crash
from webhook.policy.config import Config
from webhook.server import metrics
from webhook.workloads.read.documents import read_documents
from webhook.workloads.read.source import read_file

log = logging.getLogger(__name__)

_POLL_SECONDS = 1


class Reloader(JobGroup):
    """Calls `use` with the files' contents: now, raising what it raises, and from then on after each change."""

    def __init__(self, name: str, paths: Sequence[Path], use: Callable[..., None]) -> None:
        super().__init__()
        self._name, self._paths, self._use = name, paths, use
        contents = [read_file(path) for path in paths]
        use(*contents)
        self._tried: list[bytes] | str = contents
        self._last_seen: list[bytes] | str = contents
        self._ok = metrics.RELOAD_OK.labels(name)
        self._ok.set(1)
        self._failures = metrics.RELOAD_FAILURES.labels(name)
        self.include(Loop(f"reload-{name}", self.poll, log_crash, [_POLL_SECONDS]))

    def poll(self) -> float:
        seen = self._read()
        # A file that is half written may still be a valid config. So wait until two polls in a row agree.
        settled, self._last_seen = seen == self._last_seen, seen
        if not settled or seen == self._tried:
            return _POLL_SECONDS
        self._tried = seen
        if problem := seen if isinstance(seen, str) else self._try(seen):
            self._failures.inc()
            log.error("reload failed; keeping the last good one", extra={"file": self._name, "error": problem})
        else:
            log.info("reloaded", extra={"file": self._name})
        self._ok.set(not problem)
        return _POLL_SECONDS

    def _read(self) -> list[bytes] | str:
        try:
            return [read_file(path) for path in self._paths]
        except Exception as error:  # noqa: BLE001 - nothing on disk may end the server
            return str(error)

    def _try(self, contents: list[bytes]) -> str | None:
        try:
            self._use(*contents)
        except Exception as error:  # noqa: BLE001 - as above
            return str(error) or type(error).__name__
        return None


def follow_config(path: Path, use: Callable[[Config], None]) -> Reloader:
    had_settings = False

    def load(data: bytes) -> None:
        nonlocal had_settings
        name = str(path)
        config, is_empty = parse_config(data, name), not read_documents(data, name)
        # A failed write or a broken template leaves an empty file, and the defaults have every guard off.
        if is_empty and had_settings:
            raise ConfigError(f"{name}: is empty or only comments; restore it, or write {{}} for the defaults")
        if is_empty:
            log.warning("the config file is empty; using the defaults", extra={"path": name})
        use(config)
        had_settings = not is_empty

    return Reloader("config", [path], load)
