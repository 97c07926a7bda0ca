"""We reach a real API server as kubectl does: whom we trust, who we are, and how we wait when it is busy."""

import json
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest
from cryptography import x509
from typer.testing import CliRunner

from tests.support import webhook as serving
from tests.support.control_plane import ControlPlane, stored
from tests.support.credentials import write_authority, write_certificate
from tests.support.image_python import image_python
from tests.support.needs import unavailable
from tests.support.pods import ROOT, gpu_pod
from tests.support.tools import Unavailable
from webhook.cli.app import app
from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import connect
from webhook.kube.client.pod_exec import execute

WHOAMI = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
POD = {"metadata": {"namespace": "default", "name": "pod"}}
ADMITTED = "does not have a host assigned"  # an exec got past TLS, authentication and RBAC; there is no kubelet
BOTH_WAYS = f"""
import pathlib, sys
from webhook.kube.client.connection import connect
from webhook.kube.client.pod_exec import execute
for path in sys.argv[1:]:
    api = connect(pathlib.Path(path))
    for ask in lambda: api.get("/version")["major"], lambda: execute(api, {POD}, "app", ("true",)):
        try:
            print(ask())
        except Exception as error:
            print(error)
"""


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """The cluster's CA has no keyUsage, and is itself signed by a root that no kubeconfig holds."""
    folder = tmp_path_factory.mktemp("pki")
    root = write_authority(folder / "root.crt", folder / "root.key", "CN=root")
    authority = write_authority(folder / "ca.crt", folder / "ca.key", authority=root)
    write_authority(folder / "other.crt", folder / "other.key")
    for_clients = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH])
    write_certificate(folder / "carol.crt", folder / "carol.key", "CN=carol,O=system:masters", for_clients, authority)
    return SimpleNamespace(folder=folder, authority=authority)


@pytest.fixture(scope="module")
def cluster(kubernetes_programs, tmp_path_factory, pki):
    """It takes one write at a time from anybody but an admin, and answers a second with 429."""
    flags = ["--enable-priority-and-fairness=false", "--max-mutating-requests-inflight=1"]
    flags.append(f"--client-ca-file={pki.folder}/ca.crt")
    with ControlPlane(tmp_path_factory.mktemp("cluster"), flags, pki.authority) as control_plane:
        stored(control_plane.create(gpu_pod()))
        yield control_plane


@pytest.fixture(scope="module")
def python_313():
    try:
        return image_python()
    except Unavailable as error:
        unavailable(error)


@pytest.fixture
def kubeconfig(cluster, tmp_path):
    """The admin's, with these keys changed."""

    def write(user=None, server=None, name="config"):
        config = json.loads(cluster.kubeconfig.read_text())
        for entry, changes in (config["users"][0]["user"], user), (config["clusters"][0]["cluster"], server):
            entry.update(changes or {})
            for key in [key for key, value in entry.items() if value is None]:
                del entry[key]
        (tmp_path / name).write_text(json.dumps(config))
        return tmp_path / name

    return write


def whoami(api):
    return api.create(WHOAMI, {})["status"]["userInfo"]


def by_kubectl(cluster, path):
    return cluster.kubectl(f"--kubeconfig={path}", "auth", "whoami", "-ojson", check=False)


def run(command, path, *args):
    return CliRunner().invoke(app, [command, f"--kubeconfig={path}", *args], catch_exceptions=False)


def token_in(path):
    return json.loads(path.read_text())["users"][0]["user"]["token"]


@pytest.mark.parametrize("python", ["the image's", "this one"])
def test_it_trusts_the_servers_that_kubectl_trusts_and_no_others(cluster, pki, kubeconfig, request, python):
    servers = {
        "plain": {},
        "by-name": {"tls-server-name": "kubernetes"},
        "unverified": {"certificate-authority": None, "insecure-skip-tls-verify": True},
        "wrong-ca": {"certificate-authority": f"{pki.folder}/other.crt"},
        "no-ca": {"certificate-authority": None},
        "wrong-name": {"tls-server-name": "another"},
        "common-name": {"tls-server-name": "kube-apiserver"},
    }
    paths = [kubeconfig(server=changes, name=name) for name, changes in servers.items()]
    program = sys.executable if python == "this one" else request.getfixturevalue("python_313")
    lines = subprocess.check_output([program, "-c", BOTH_WAYS, *paths], cwd=ROOT, text=True).splitlines()
    trusted = []
    for path, plain, websocket in zip(paths, lines[::2], lines[1::2], strict=True):
        if by_kubectl(cluster, path).returncode == 0:
            trusted.append(path.name)
            assert (plain, ADMITTED in websocket) == ("1", True), (path.name, websocket)
        else:
            assert "certificate verify failed" in plain, path.name
            assert "certificate verify failed" in websocket, path.name
    assert trusted == ["plain", "by-name", "unverified"]


def test_on_the_images_python_serve_gets_ready_and_doctor_reports(cluster, python_313, tmp_path, monkeypatch):
    command = [python_313, "-m", "webhook"]
    monkeypatch.chdir(ROOT)
    done = subprocess.run([*command, "doctor", f"--kubeconfig={cluster.kubeconfig}"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert "[webhook-not-registered]" in done.stdout
    monkeypatch.setattr(serving, "COMMAND", command)
    with serving.Webhook(tmp_path, f"--kubeconfig={cluster.kubeconfig}") as webhook:
        assert webhook.answers("/readyz")


def test_it_impersonates_whom_kubectl_does(cluster, kubeconfig):
    extra = {"example.com/Scope %": ["a, b", "c"], "reason": ["on call"]}
    path = kubeconfig({"as": "zoë 李", "as-uid": "7", "as-groups": ["ml", "cn=x,o=y"], "as-user-extra": extra})
    api = connect(path)
    assert whoami(api) == json.loads(by_kubectl(cluster, path).stdout)["status"]["userInfo"]
    assert whoami(api).keys() == {"username", "uid", "groups", "extra"}
    with pytest.raises(ClusterError, match='User "zoë 李" cannot'):
        execute(api, POD, "app", ("true",))
    with pytest.raises(ClusterError, match='User "zoë 李" cannot watch'), api.watch("/api/v1/pods", "0", 1):
        pass
    assert run("doctor", path).exit_code == 2

    admin = connect(kubeconfig({"as": "zoë", "as-groups": ["ml", "system:masters"]}))
    with pytest.raises(ClusterError, match=ADMITTED):
        execute(admin, POD, "app", ("true",))


@pytest.mark.parametrize(
    ("user", "complaint"),
    [
        ({"as-groups": ["ml"]}, "need a user"),
        ({"as": "zoe", "as-groups": "ml"}, "takes a list"),
        ({"as": "zoe\nb"}, "not one line"),
    ],
)
def test_an_impersonation_that_kubectl_refuses_is_bad_input(cluster, kubeconfig, user, complaint):
    path = kubeconfig(user)
    assert by_kubectl(cluster, path).returncode
    done = run("doctor", path)
    assert (done.exit_code, complaint in done.stderr) == (2, True)


def test_no_right_to_impersonate_is_named(cluster, kubeconfig):
    done = run("doctor", kubeconfig({"token": token_in(cluster.kubeconfig_for("default", "default")), "as": "zoe"}))
    assert (done.exit_code, "cannot impersonate" in done.stderr) == (2, True)


def plugin(script, **fields):
    exec_config = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}
    return {"token": None, "exec": exec_config | {"command": "sh", "args": ["-c", script], **fields}}


def answer(**status):
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
    return f"printf %s '{json.dumps(credential)}'"


LOGGED_OUT = "echo your session has expired >&2; exit 3"


@pytest.mark.parametrize("command", [["doctor"], ["doctor", "pod"], ["audit"]], ids=" ".join)
@pytest.mark.parametrize(
    ("user", "complaint"),
    [
        (plugin(LOGGED_OUT), '"sh" failed: process returned 3. your session has expired'),
        (plugin("echo hello"), "failed to decode"),
        (plugin(answer()), "neither a token nor a certificate"),
        (plugin("", command="no-such-plugin", installHint="install it"), "No such file.*; install it"),
    ],
    ids=["exits", "no-json", "empty", "absent"],
)
def test_a_failing_plugin_is_named_in_one_line(kubeconfig, command, user, complaint):
    done = run(command[0], kubeconfig(user), *command[1:])
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert re.search(f"credential plugin .*{complaint}", done.stderr)


def failing_after(runs, cluster, tmp_path, seconds_left):
    """Its token is so near its end that each request renews it."""
    expiry = (datetime.now(UTC) + timedelta(seconds=seconds_left)).strftime("%Y-%m-%dT%H:%M:%SZ")
    works = answer(token=token_in(cluster.kubeconfig), expirationTimestamp=expiry)
    count = tmp_path / "runs"
    count.write_text("")
    return plugin(f"echo >> {count}; if [ $(wc -l < {count}) -gt {runs} ]; then {LOGGED_OUT}; fi; {works}")


@pytest.mark.parametrize("command", [["doctor", "pod"], ["audit"]], ids=" ".join)
def test_a_plugin_that_fails_at_any_renewal_is_named(cluster, kubeconfig, tmp_path, command):
    assert run(command[0], kubeconfig(failing_after(100, cluster, tmp_path, -1)), *command[1:]).exit_code == 0
    renewals = range(1, len((tmp_path / "runs").read_text()))
    assert len(renewals) > 1
    for runs in renewals:
        done = run(command[0], kubeconfig(failing_after(runs, cluster, tmp_path, -1)), *command[1:])
        assert (done.exit_code, "your session has expired" in done.stderr) == (2, True), runs


def test_a_token_that_is_still_good_outlasts_its_plugin(cluster, kubeconfig, tmp_path):
    assert whoami(connect(kubeconfig(failing_after(1, cluster, tmp_path, 120))))["username"] == "admin"


def test_a_client_certificate_works_from_a_plugin_and_spares_one(cluster, pki, kubeconfig):
    certificate, key = pki.folder / "carol.crt", pki.folder / "carol.key"
    for user in (
        plugin(answer(clientCertificateData=certificate.read_text(), clientKeyData=key.read_text())),
        plugin(LOGGED_OUT) | {"client-certificate": str(certificate), "client-key": str(key)},
    ):
        path = kubeconfig(user)
        assert '"carol"' in by_kubectl(cluster, path).stdout
        assert whoami(connect(path))["username"] == "carol"
        with pytest.raises(ClusterError, match=ADMITTED):
            execute(connect(path), POD, "app", ("true",))


def test_it_waits_as_long_as_a_busy_server_asks(cluster):
    tenant = cluster.kubeconfig_for("default", "default")
    api, bearer = connect(tenant), f"Bearer {token_in(tenant)}"
    trust = ssl.create_default_context(cafile=cluster.ca_file)
    trust.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    plain = socket.create_connection(("127.0.0.1", httpx.URL(cluster.url).port))
    with trust.wrap_socket(plain, server_hostname="127.0.0.1") as unfinished:  # it holds the server's one place
        head = f"POST {WHOAMI} HTTP/1.1\r\nHost: x\r\nAuthorization: {bearer}\r\nContent-Length: 2\r\n"
        unfinished.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in unfinished.recv(1000)
        assert cluster.api.post(WHOAMI, json={}, headers={"Authorization": bearer}).status_code == 429
        started = time.monotonic()
        threading.Timer(0.5, unfinished.sendall, [b"{}"]).start()
        assert whoami(api)["username"] == "system:serviceaccount:default:default"
        assert time.monotonic() - started >= 1
