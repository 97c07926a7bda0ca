"""The chart as helm renders it, and its own registration pointed at a webhook on loopback."""

import json
import secrets
import subprocess
from base64 import b64encode
from contextlib import contextmanager

import yaml

from tests.support.control_plane import stored
from tests.support.pods import ROOT
from tests.support.tools import tool
from tests.support.waiting import wait_for

CHART = ROOT / "manifests" / "chart"
FIRST_CHART, RELEASED_CHART = (ROOT / "tests" / "released" / commit / "chart" for commit in ("e504635", "d9a9ca4"))
NAME = NAMESPACE = "gpu-admission"


def render(values=None, *flags, chart=CHART):
    command = [tool("helm"), "template", NAME, chart, f"--namespace={NAMESPACE}", "--values=-", *flags]
    done = subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return [each for each in yaml.safe_load_all(done.stdout) if each]


def one(kind, objects):
    (found,) = (each for each in objects if each["kind"] == kind)
    return found


def route_service_to_loopback(cluster):
    """No pod network exists here, so the chart's Service becomes an alias of this machine."""
    if not cluster.api.get(f"/api/v1/namespaces/{NAMESPACE}").is_success:
        cluster.namespace(name=NAMESPACE)
        spec = {"type": "ExternalName", "externalName": "localhost"}
        stored(
            cluster.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME}, "spec": spec}, NAMESPACE)
        )


@contextmanager
def registered(cluster, webhook, *, trusted=True, **values):
    route_service_to_loopback(cluster)
    registration = one("MutatingWebhookConfiguration", render({"service": {"port": webhook.port}, **values}))
    for entry in registration["webhooks"] if trusted else ():
        entry["clientConfig"]["caBundle"] = b64encode(webhook.authority.certificate_pem).decode()
    with in_effect(cluster, registration):
        yield registration


@contextmanager
def in_effect(cluster, registration):
    stored(cluster.create(registration))
    try:
        settle(cluster)
        yield
    finally:
        cluster.delete(registration)
        settle(cluster)


def settle(cluster):
    """Wait until the API server acts on every registration so far. It sees them in order, so we add a last one."""
    name = f"marker-{secrets.token_hex(4)}"
    entry = {
        "name": "marker.test.internal",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "no-such-service"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
        "objectSelector": {"matchLabels": {"marker": name}},
    }
    marker = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [entry],
    }
    stored(cluster.create(marker))
    tripwire = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"marker": name}}}
    wait_for(lambda: "marker.test.internal" in cluster.create(tripwire, dry_run=True).text, what="registrations")
    cluster.delete(marker)


def wait_for_policies(cluster):
    """The API server loads policies in order, once a second, so we add a last one and wait until it refuses."""
    name, version = f"marker-{secrets.token_hex(4)}", "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resourceNames": [name]}]},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)):
        stored(cluster.create({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
    tripwire = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    wait_for(lambda: not cluster.create(tripwire, dry_run=True).is_success, what="the policies to load")
