"""Run a command in a container, as `kubectl exec` does.

transport.py opens the socket. We read the frames ourselves: the command runs in a tenant's container, so it may
hang or flood us, and the `kubernetes` package's reader has no deadline and no limit on output.
"""

import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

import orjson

from webhook.kube.client.api import Api, ClusterError, Object
from webhook.kube.pods import StoredPod

OUTPUT_LIMIT = 16 * 1024  # bytes; the commands that we run print a line or two
_STATUS_CHANNEL = b"\x03"  # a frame's first byte: 1 is stdout, 2 is stderr


class Outcome(NamedTuple):
    exit_code: int | None  # None if the command never started
    output: str


def execute(api: Api, pod: StoredPod, container: str, command: tuple[str, ...]) -> Outcome:
    """Raises ClusterError if the API server refuses, or the command takes longer than `api.timeout`."""
    query = urlencode({"container": container, "command": command, "stdout": "true", "stderr": "true"}, doseq=True)
    path = "/api/v1/namespaces/{namespace}/pods/{name}/exec?".format_map(pod["metadata"]) + query
    result: Future[Outcome] = Future()

    def run() -> None:
        try:
            socket = api.open_websocket(path)
            try:
                socket.settimeout(2 * api.timeout)  # so that this thread ends even after the caller has given up
                result.set_result(_read(socket))
            finally:
                socket.shutdown()
        except Exception as error:  # noqa: BLE001 - the library passes on socket, TLS and proxy errors as they are
            result.set_exception(ClusterError(_reason(error), getattr(error, "status_code", None)))

    threading.Thread(target=run, daemon=True).start()  # the library's handshake takes no timeout
    try:
        return result.result(api.timeout)
    except TimeoutError:
        raise ClusterError(f"{command[0]} did not finish in {api.timeout:g} s") from None


def _read(socket: Any) -> Outcome:
    output = b""
    while len(output) <= OUTPUT_LIMIT:
        _, frame = socket.recv_data()
        channel, data = frame[:1], frame[1:]
        if channel == _STATUS_CHANNEL and data.startswith(b"{"):
            return _outcome(orjson.loads(data), output.decode(errors="replace"))
        output += data
    raise ClusterError(f"the command wrote more than {OUTPUT_LIMIT} bytes")


def _outcome(status: Object, output: str) -> Outcome:
    if status.get("status") == "Success":
        return Outcome(0, output)
    for cause in (status.get("details") or {}).get("causes") or ():
        if cause.get("reason") == "ExitCode":
            return Outcome(int(cause["message"]), output)
    return Outcome(None, output + status.get("message", ""))


def _reason(error: Exception) -> str:
    with suppress(orjson.JSONDecodeError, KeyError, TypeError):
        return str(orjson.loads(getattr(error, "resp_body", b""))["message"])
    return str(error)
