"""The `cuda-probe` init container: how it is built, and how it is recognised by content."""

from collections.abc import Iterable
from typing import Any

from webhook.policy.config import Probe
from webhook.policy.editor import Editor, Slot
from webhook.policy.pod import DRIVER_CAPABILITIES, Json, annotations_of, containers_of, unused_name

NAME = "cuda-probe"
PROBE_COMMAND = ["python", "-m", "webhook.probe"]
_REPORT_FLAG = "--termination-log"
_IMAGE_USER = 65532  # the Dockerfile's USER

# A volume at the token's path keeps the token out. Not an emptyDir, which would make `kubectl drain` and
# autoscalers treat the pod as holding local data. Defaults are spelled out, to equal what is stored.
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_NO_TOKEN = {
    "defaultMode": 0o644,
    "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}],
}
_NODE_NAME = {
    "name": "NODE_NAME",
    "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}},
}


def inject(pod: Editor, settings: Probe, *, resources: Json, capabilities: Iterable[str], warn: bool) -> str:
    """Put the probe first among the init containers, and return its name."""
    on_failure = "warn" if warn else settings.on_failure
    container: Json = {
        "name": unused_name(NAME, containers_of(pod.spec)),
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": PROBE_COMMAND,
        "args": [
            *("--timeout", str(settings.timeout_seconds)),
            *("--on-failure", on_failure),
            *(_REPORT_FLAG, "/dev/termination-log"),
        ],
        "env": [_NODE_NAME, {"name": DRIVER_CAPABILITIES, "value": ",".join(capabilities)}],
        "resources": resources,
        "securityContext": _security_context(pod.pod),
    }
    if pod.spec.get("automountServiceAccountToken") is not False:
        volume = unused_name(f"{NAME}-no-token", pod.spec.get("volumes") or ())
        pod.put("volumes", {"name": volume, "downwardAPI": _NO_TOKEN})
        container["volumeMounts"] = [{"name": volume, "mountPath": _TOKEN_PATH, "readOnly": True}]
    for secret in settings.image_pull_secrets:
        pod.put("imagePullSecrets", {"name": secret if isinstance(secret, str) else secret.name})
    pod.put("initContainers", container)
    return str(container["name"])


def _security_context(pod: Json) -> Json:
    inherited = pod["spec"].get("securityContext") or {}
    context: Json = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
        "runAsNonRoot": True,
    }
    if inherited.get("runAsUser") == 0:  # otherwise no fixed uid: OpenShift assigns one from a range
        context["runAsUser"] = _IMAGE_USER
    # OpenShift has given the pod a profile already, unless its constraint (anyuid) forbids any.
    if not inherited.get("seccompProfile") and "openshift.io/scc" not in annotations_of(pod):
        context["seccompProfile"] = {"type": "RuntimeDefault"}
    return context


def is_probe(container: Json) -> bool:
    return container.get("command") == PROBE_COMMAND and _REPORT_FLAG in (container.get("args") or ())


def parts_in(spec: Json) -> dict[Slot, Any]:
    """The probe's slots in a pod, whole or in part, and what their author had there."""
    containers = [each["name"] for each in spec.get("initContainers") or () if is_probe(each)]
    volumes = [each["name"] for each in spec.get("volumes") or () if each.get("downwardAPI") == _NO_TOKEN]
    return dict.fromkeys(
        [Slot(None, "initContainers", name) for name in containers] + [Slot(None, "volumes", name) for name in volumes]
    )


def is_current(present: Json, wanted: Json) -> bool:
    """Whether a probe needs no rebuilding. Others may add to it or mirror its image, but not steer its GPUs."""
    return (
        _covers(present, {field: wanted[field] for field in wanted.keys() - {"image", "imagePullPolicy"}})
        and _image_name(present.get("image") or "") == _image_name(wanted["image"])
        and present["resources"] == wanted["resources"]
        and _gpu_variables(present) == _gpu_variables(wanted)
        and not (present.get("envFrom") or present.get("restartPolicy") or present["securityContext"].get("privileged"))
    )


def _covers(present: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(present, dict) and all(_covers(present.get(key), wanted[key]) for key in wanted)
    if isinstance(wanted, list) and wanted and isinstance(wanted[0], dict):
        return isinstance(present, list) and all(item in present for item in wanted)
    return bool(present == wanted)


def _image_name(image: str) -> str:
    """Without the registry, which a mirror rewrites, or a digest that a verifier pinned after the tag."""
    name = image.rpartition("/")[2]
    tagged = name.partition("@")[0]
    return tagged if ":" in tagged else name


def _gpu_variables(container: Json) -> list[Json]:
    return [entry for entry in container["env"] if entry["name"].startswith(("NVIDIA_", "CUDA_"))]
