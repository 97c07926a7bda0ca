"""Run the listeners until a signal, then drain."""

import asyncio
import logging
import signal
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import uvicorn
from fastapi import FastAPI

from webhook.server.connections import Port

log = logging.getLogger(__name__)

# The API server keeps an idle connection for 90 s. If we closed it first, a call sent at that moment would be lost.
KEEP_ALIVE_SECONDS = 120
_GRACE_SECONDS = 10  # for calls in flight after the drain: twice the registration's timeout
_SECURE_METRICS_PORT = 8444


class ListenError(Exception):
    """A port that cannot be had."""


class _Site(NamedTuple):
    """What one port serves."""

    listener: socket.socket
    app: FastAPI
    tls: ssl.SSLContext | None = None


class _Server(uvicorn.Server):
    def __init__(self, site: _Site, *, is_admission: bool = False, **options: Any) -> None:
        if tls := site.tls:
            options["ssl_context_factory"] = lambda *_: tls
        super().__init__(_config(site.app, **options))
        self.listener, self._is_admission = site.listener, is_admission

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        # Admission gets 3/4 of our file descriptors and each other port 1/16, which leaves 1/8 for everything else.
        # Only the API server needs its idle connections kept.
        share = 3 / 4 if self._is_admission else 1 / 16
        self.servers.append(Port(self, self.listener, share, keep_idle=self._is_admission))  # type: ignore[arg-type]

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # several servers share the process, so `Listeners` takes the signals


class Listeners:
    def __init__(self) -> None:
        self._servers: dict[str, _Server] = {}  # by the name of their port in the log
        self.draining = False

    def add_admission(self, host: str, port: int, app: FastAPI, tls: ssl.SSLContext, drain_seconds: int) -> None:
        site = _Site(_listen(host, port), app, tls)
        self._servers["port"] = _Server(site, is_admission=True, timeout_lame_duck=drain_seconds)

    def add_status(self, host: str, port: int, app: FastAPI) -> None:
        self._servers["metricsPort"] = _Server(_Site(_listen(host, port), app))

    def add_secure_metrics(self, host: str, port: int | None, app: FastAPI, tls: ssl.SSLContext) -> None:
        """A default port that is taken, as it can be on a host's network, is no reason to stop admitting pods."""
        try:
            listener = _listen(host, _SECURE_METRICS_PORT if port is None else port)
        except ListenError as error:
            if port is not None:
                raise
            log.error("not serving the secure metrics; give --secure-metrics-port", extra={"error": str(error)})
        else:
            self._servers["secureMetricsPort"] = _Server(_Site(listener, app, tls))

    def run(self) -> None:
        """Returns after a signal, once the port that was added first has drained. The others serve until then."""
        first, *others = self._servers.values()
        with asyncio.Runner(loop_factory=first.config.get_loop_factory()) as runner:
            runner.run(self._serve(first, others))

    async def _serve(self, first: _Server, others: Sequence[_Server]) -> None:
        def stop() -> None:
            first.force_exit = self.draining  # a second signal does not wait
            first.should_exit = self.draining = True
            log.info("draining")

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        log.info("serving", extra={name: server.listener.getsockname()[1] for name, server in self._servers.items()})
        async with asyncio.TaskGroup() as tasks:
            for server in others:
                tasks.create_task(server.serve([server.listener]))
            await first.serve([first.listener])
            for server in others:
                server.should_exit = True


def _config(app: FastAPI, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        **options,
    )


def _listen(host: str, port: int) -> socket.socket:
    """An empty host means every address, of both families where the machine has them."""
    dual = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if dual or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=dual)
    except OSError as error:
        raise ListenError(f"cannot listen on {host or '*'}:{port}: {error.strerror}") from None
