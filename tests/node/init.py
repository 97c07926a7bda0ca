"""Process 1 of the node: starts Kubernetes, and relays a unix socket to its API server. All dies with it."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from select import select

from tests.node import settings
from tests.node.containment import contain
from tests.node.gpus import KUBELET_SOCKET
from tests.support.processes import Daemon


def main(state):
    if os.getpid() != 1:
        sys.exit("this rearranges mounts, so it runs only in the namespaces that tests.node.keeper makes")
    if worker := os.fork():
        threading.Thread(target=_exit_at_end_of_input, daemon=True).start()
        while os.wait()[0] != worker:  # containerd's shims are orphans, and ours to reap
            pass
        os._exit(1)
    contain(state)
    threading.Thread(target=_relay_api, args=(state / "api.sock",), daemon=True).start()
    commands = settings.commands(state)

    def start(name, *arguments):
        return Daemon([*commands[name], *arguments], state / "logs" / f"{name}.log")

    start("etcd")
    start("containerd").wait_until(lambda: _succeeds("ctr", "version"))
    api_server = start("kube-apiserver")
    for archive in (state / "disk").glob("*.tar"):
        subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", archive], check=True)
    api_server.wait_until(lambda: time.sleep(0.3) or _succeeds("kubectl", "get", "--raw=/readyz"))
    start("kube-controller-manager")
    start("kube-scheduler")
    while True:  # as systemd would
        KUBELET_SOCKET.unlink(missing_ok=True)
        plugin, kubelet = start("device-plugin"), start("kubelet")
        (state / "kubelet.pid").write_text(str(kubelet.process.pid))
        kubelet.process.wait()
        plugin.kill()
        time.sleep(1)


def _exit_at_end_of_input():
    sys.stdin.read()
    os._exit(0)


def _succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def _relay_api(path):
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        while True:
            threading.Thread(target=_relay, args=(listener.accept()[0],), daemon=True).start()


def _relay(client):
    with client, suppress(OSError), socket.create_connection(("127.0.0.1", settings.API_PORT)) as server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        other = {client: server, server: client}
        while data := (source := select(list(other), [], [])[0][0]).recv(65536):
            other[source].sendall(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
