import os
import socket
import subprocess
import sys

import pytest
import yaml

from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import connect


def kubeconfig(path, name="a", server="http://127.0.0.1", **changes):
    config = {
        "clusters": [{"name": name, "cluster": {"server": server} if server else {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "namespace": f"team-{name}"}}],
        "current-context": name,
    }
    path.write_text(yaml.safe_dump(config | changes))
    return path


def test_of_several_kubeconfigs_the_first_picks_the_context_as_with_kubectl(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    files = [str(kubeconfig(tmp_path / name, name)) for name in "ab"]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert connect().namespace == "team-a"
    assert connect(context="b").namespace == "team-b"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_that_windows_saved_is_read(tmp_path, encoding):
    path = kubeconfig(tmp_path / "config")
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert connect(path).namespace == "team-a"


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_text(""), "empty"),
        (lambda path: path.write_text("a: [\n"), "line 2"),
        (lambda path: kubeconfig(path, server=None), "has no server"),
        (lambda path: kubeconfig(path, **{"current-context": ""}), "no current context"),
        (lambda path: kubeconfig(path, **{"current-context": "gone"}), "gone"),
    ],
)
def test_a_bad_kubeconfig_gives_one_line_with_the_file_and_the_cause(tmp_path, write, cause):
    path = tmp_path / "config"
    write(path)
    with pytest.raises(ClusterError, match=cause) as error:
        connect(path)
    assert str(error.value).startswith(f"cannot use the kubeconfig {path}: ")
    assert str(error.value).isprintable()


@pytest.mark.parametrize(("listens", "cause"), [(False, "Connection refused"), (True, "timed out")])
def test_a_server_that_is_down_or_mute_is_named_with_the_cause(tmp_path, listens, cause):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        api = connect(kubeconfig(tmp_path / "config", server=url))
        api.timeout = 0.2
        with pytest.raises(ClusterError) as error:
            api.get("/version")
    assert (str(error.value), error.value.status) == (f"cannot reach the API server at {url}: {cause}", None)


def test_commands_that_need_no_cluster_do_not_import_kubernetes():
    code = "import sys, webhook.kube.client.connection, webhook.server.facts; print('kubernetes' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
