"""Beside another webhook, which adds a sidecar as a service mesh does."""

import json
import ssl
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.chart import in_effect, registered
from tests.support.control_plane import stored
from tests.support.pods import container, env_of, gpu_pod, review


class SidecarInjector(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        present = request["object"]["spec"].get("initContainers", [])
        patch = [
            {
                "op": "add",
                "path": "/spec/initContainers",
                "value": [container("mesh", restartPolicy="Always"), *present],
            },
            {"op": "add", "path": "/spec/containers/0", "value": container("logger")},
        ]
        answer = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        answer["patch"] = b64encode(json.dumps(patch).encode()).decode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review(None) | {"request": None, "response": answer}).encode())


@pytest.fixture
def injector(webhook):
    """Its entry in a registration. It borrows our certificate."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(webhook.cert_file, webhook.key_file)
    with ThreadingHTTPServer(("127.0.0.1", 0), SidecarInjector) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bundle = b64encode(webhook.authority.certificate_pem).decode()
        yield {
            "name": "mesh.test.internal",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": bundle},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        }
        server.shutdown()


@pytest.mark.parametrize("name", ["a-before-ours", "z-after-ours"])  # the API server calls them in order of name
def test_the_sidecars_get_no_gpu_and_the_probe_is_still_first(cluster, webhook, nvidia_class, injector, name):
    theirs = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    theirs |= {"metadata": {"name": name}, "webhooks": [injector]}
    with registered(cluster, webhook, failurePolicy="Fail"), in_effect(cluster, theirs):
        result = stored(cluster.create(gpu_pod(), cluster.namespace({"gpu-admission/mode": "enforce"})))
    (probe, mesh), (logger, app) = result["spec"]["initContainers"], result["spec"]["containers"]
    assert (probe["name"], probe["resources"]) == ("cuda-probe", app["resources"])
    assert env_of(mesh) == env_of(logger) == {"NVIDIA_VISIBLE_DEVICES": "void"}
    assert list(env_of(app)) == ["NVIDIA_DRIVER_CAPABILITIES"]
    assert result["spec"]["runtimeClassName"] == "nvidia"
    assert "patch" not in webhook.ask(review(result))
