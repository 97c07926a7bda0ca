"""The raw-JSON client that the facts are read through, against a real API server."""

import json
import shutil

import httpx
import pytest

from tests.support.credentials import write_kubeconfig, write_loopback_certificate
from webhook.kube.client import connection
from webhook.kube.client.api import ClusterError
from webhook.kube.client.connection import connect, in_cluster, own_namespace


def test_objects_are_created_changed_and_listed_as_plain_json(cluster):
    api = connect(cluster.kubeconfig)
    maps = f"/api/v1/namespaces/{cluster.namespace()}/configmaps"
    first = api.create(maps, {"metadata": {"name": "a"}, "data": {"k": "ü"}})
    api.create(maps, {"metadata": {"name": "b"}})
    api.create(maps, {"metadata": {"name": "dry"}}, {"dryRun": "All"})
    assert api.patch(f"{maps}/a", {"data": {"l": "1"}})["data"] == {"k": "ü", "l": "1"}
    assert api.patch(f"{maps}/a", [{"op": "remove", "path": "/data/k"}], style="json")["data"] == {"l": "1"}

    with pytest.raises(ClusterError, match="has been modified") as stale:
        api.replace(f"{maps}/a", first)
    assert stale.value.status == 409
    assert api.replace(f"{maps}/a", api.get(f"{maps}/a") | {"data": {"m": "2"}})["data"] == {"m": "2"}

    listed = [(item["kind"], item["metadata"]["name"]) for item in api.list(maps, {"limit": 1})]
    assert listed == [("ConfigMap", "a"), ("ConfigMap", "b")]


def test_an_answer_that_is_no_object_is_an_error(cluster):
    with pytest.raises(ClusterError, match="not a Kubernetes object"):
        connect(cluster.kubeconfig).get("/readyz")


def test_bad_credentials_are_named(cluster, tmp_path):
    api = connect(write_kubeconfig(tmp_path / "config", cluster.url, cluster.ca_file, "stale"))
    with pytest.raises(ClusterError, match="rejected the credentials") as error:
        api.get("/api/v1/nodes")
    assert error.value.status == 401


def test_a_server_that_the_kubeconfig_does_not_trust_is_refused(cluster, tmp_path):
    write_loopback_certificate(tmp_path / "other.crt", tmp_path / "other.key")
    api = connect(write_kubeconfig(tmp_path / "config", cluster.url, tmp_path / "other.crt", "token"))
    with pytest.raises(ClusterError, match="certificate verify failed"):
        api.get("/version")


def test_in_a_pod_the_service_account_is_used(cluster, tmp_path, monkeypatch):
    namespace = cluster.namespace()
    token = json.loads(cluster.kubeconfig_for(namespace, "default").read_text())["users"][0]["user"]["token"]
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(httpx.URL(cluster.url).port))

    def whoami(api):
        return api.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})["status"]["userInfo"]

    assert (in_cluster(), own_namespace(), whoami(connect())["username"]) == (False, None, "admin")
    (tmp_path / "token").write_text(token)
    (tmp_path / "namespace").write_text(namespace)
    shutil.copy(cluster.ca_file, tmp_path / "ca.crt")
    assert (in_cluster(), own_namespace()) == (True, namespace)
    assert whoami(connect())["username"] == f"system:serviceaccount:{namespace}:default"
    assert whoami(connect(cluster.kubeconfig))["username"] == "admin"
