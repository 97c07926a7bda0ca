"""Background programs that log to a file, and say why when they die while starting."""

import socket
import subprocess
from contextlib import ExitStack

from tests.support.waiting import wait_for


def free_ports(count):
    """Distinct loopback ports that were free a moment ago."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [s.getsockname()[1] for s in sockets]


class Daemon:
    def __init__(self, command, log):
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)

    def wait_until(self, ready, timeout=90):
        try:
            wait_for(lambda: self.process.poll() is not None or ready(), timeout, interval=0.1)
        except TimeoutError:
            raise self._failure(f"was not ready in {timeout} s") from None
        if self.process.returncode is not None:
            raise self._failure(f"exited with {self.process.returncode}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _failure(self, what):
        tail = self.log.read_text(errors="replace")[-2000:]
        return RuntimeError(f"{self.process.args[0]} {what}; {self.log} ends:\n{tail}")
