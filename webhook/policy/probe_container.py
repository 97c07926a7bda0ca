"""The `cuda-probe` init container: how it is built, and how it is recognised by content."""

from collections.abc import Iterable
from typing import Any

from webhook.policy import delivery
from webhook.policy.config import Config, Probe
from webhook.policy.demand import Container, is_layer_resource
from webhook.policy.editor import Editor, Slot
from webhook.policy.pod import (
    DRIVER_CAPABILITIES,
    VISIBLE_DEVICES,
    Json,
    annotations_of,
    containers_of,
    limits_of,
    unused_name,
)

NAME = "cuda-probe"
PROBE_COMMAND = ["python", "-m", "webhook.probe"]
_REPORT_FLAG = "--termination-log"
_DELIVER_ONLY = "--deliver-only"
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


def inject_probing(pod: Editor, settings: Probe, target: Container, capabilities: Iterable[str], *, warn: bool) -> str:
    args = delivery.probe_flags(settings, "/dev/termination-log", warn=warn)
    env: list[Json] = [_NODE_NAME, {"name": DRIVER_CAPABILITIES, "value": ",".join(capabilities)}]
    return _inject(pod, settings, args, env, target.spec["resources"])


def inject_delivering(pod: Editor, settings: Probe, recipient: Container) -> str:
    """It has the recipient's resources, for quota and QoS, but no GPU: even zero meets the kubelet-restart fault."""
    resources: Json = {}
    for kind in ("limits", "requests"):
        stated = (recipient.spec.get("resources") or {}).get(kind) or {}
        if kept := {name: amount for name, amount in stated.items() if name not in recipient.gpu_resources}:
            resources[kind] = kept
    return _inject(pod, settings, [_DELIVER_ONLY], [{"name": VISIBLE_DEVICES, "value": "void"}], resources)


def _inject(pod: Editor, settings: Probe, args: list[str], env: list[Json], resources: Json) -> str:
    """Put the container first among the init containers, and return its name."""
    name = unused_name(NAME, containers_of(pod.spec))
    mounts = []
    if destination := delivery.destination(pod):
        args = [*args, "--deliver-to", destination["mountPath"]]
        mounts.append(destination)
    if pod.spec.get("automountServiceAccountToken") is not False:
        volume = unused_name(f"{NAME}-no-token", pod.spec.get("volumes") or ())
        pod.put("volumes", {"name": volume, "downwardAPI": _NO_TOKEN})
        mounts.append({"name": volume, "mountPath": _TOKEN_PATH, "readOnly": True})
    for secret in settings.image_pull_secrets:
        pod.put("imagePullSecrets", {"name": secret if isinstance(secret, str) else secret.name})
    container = {
        "name": name,
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": PROBE_COMMAND,
        "args": args,
        "env": env,
        "resources": resources,
        "securityContext": _security_context(pod.pod),
    }
    pod.put("initContainers", container | ({"volumeMounts": mounts} if mounts else {}))
    return name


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
    """Whether it is our init container, be it one that probes or one that only delivers."""
    args = container.get("args") or ()
    return container.get("command") == PROBE_COMMAND and (_REPORT_FLAG in args or _DELIVER_ONLY in args)


def runs_probe(container: Json) -> bool:
    return _DELIVER_ONLY not in container["args"] if is_probe(container) else delivery.is_wrapped(container)


def was_given_a_gpu(spec: Json, config: Config) -> bool:
    """Whether a LimitRange has defaulted a GPU onto the container that we made to ask for none."""
    delivering = (each for each in spec.get("initContainers") or () if is_probe(each) and not runs_probe(each))
    return any(
        config.is_gpu_resource(name) or is_layer_resource(name) for each in delivering for name in limits_of(each)
    )


def parts_in(spec: Json) -> dict[Slot, Any]:
    """The probe's slots in a pod, whole or in part, and what their author had there."""
    slots = [Slot(None, "initContainers", each["name"]) for each in spec.get("initContainers") or () if is_probe(each)]
    slots += [Slot(None, "volumes", each["name"]) for each in spec.get("volumes") or () if _hides_token(each)]
    return dict.fromkeys(slots) | dict(delivery.parts_in(spec))


def _hides_token(volume: Json) -> bool:
    return volume.get("downwardAPI") == _NO_TOKEN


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
