"""Follow the config file, for the webhook and the healer."""

import logging
from collections.abc import Callable
from pathlib import Path

from webhook.config.file import ConfigError, parse_config
from webhook.policy.config import Config
from webhook.server.reloading import Reloader
from webhook.workloads.read.documents import read_documents

log = logging.getLogger(__name__)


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
