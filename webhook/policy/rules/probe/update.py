"""Bring the `cuda-probe` container that a pod already has up to date.

Other admission plugins edit every container, and then reject the pod if their edit is gone: OpenShift adds to
`capabilities.drop`, and AlwaysPullImages sets the pull policy. Nothing runs after our second pass to put an edit
back. So we set the fields that are ours and keep the rest, except whatever would change the GPUs that it gets.
"""

import posixpath
import re
from collections.abc import Container

from webhook.kube.pod import DEVICE_LIST_FOLDER, Json

_GPU_PREFIXES = ("NVIDIA_", "CUDA_")
_OUR_PREFIX = "GPU_ADMISSION_"
_CODE_PREFIXES = ("PATH", "PYTHON", "LD_", "HOME")  # variables that choose which program or library runs
_HOLDS_NO_CODE = re.compile(r"/(var|run|tmp|mnt|etc(?!/ld\.so))/")  # where plugins mount tokens and certificates
# A sidecar would keep its GPUs for the pod's whole life. The API server allows the other fields only on a sidecar.
_SIDECAR_FIELDS = (
    "restartPolicy",
    "restartPolicyRules",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
)

_DEFAULTED = {"terminationMessagePath", "terminationMessagePolicy"}  # by the API server, on every container


def updated(present: Json, wanted: Json, their_volumes: Container[str], trust_code: bool = True) -> Json:
    """`their_volumes` names the pod's volumes that are not ours. The result equals `present` if nothing is stale.

    A tenant can make the same edits as a plugin. Without `trust_code`, those that change what code runs are undone too.
    """
    if wanted.items() <= present.items() and present.keys() - wanted.keys() <= _DEFAULTED:
        return present  # the usual second pass: nobody else has touched it
    unwanted = _SIDECAR_FIELDS if trust_code else (*_SIDECAR_FIELDS, "workingDir")
    reserved = _GPU_PREFIXES if trust_code else (*_GPU_PREFIXES, *_CODE_PREFIXES)
    container = {field: value for field, value in present.items() if field not in unwanted}
    container |= {field: wanted[field] for field in ("command", "args", "resources")}
    container |= _image(present, wanted, allow_mirror=trust_code)
    container["securityContext"] = _security_context(present.get("securityContext") or {}, wanted["securityContext"])
    env, mounts, sources = (present.get(field) or [] for field in ("env", "volumeMounts", "envFrom"))
    their_env = [entry for entry in env if not entry["name"].startswith((*reserved, _OUR_PREFIX))]
    their_mounts = [mount for mount in mounts if mount["name"] in their_volumes and _may_stay(mount, trust_code)]
    lists = {
        "env": _merged(env, wanted["env"], their_env, "name"),
        "volumeMounts": _merged(mounts, wanted.get("volumeMounts", []), their_mounts, "mountPath"),
        "envFrom": [source for source in sources if not _may_hold(source, reserved)],
    }
    return {field: value for field, value in (container | lists).items() if value or field not in lists}


def _may_stay(mount: Json, trust_code: bool) -> bool:
    path = mount["mountPath"]
    return DEVICE_LIST_FOLDER not in path and bool(trust_code or _HOLDS_NO_CODE.match(posixpath.normpath(path)))


def _merged(present: list[Json], ours: list[Json], theirs: list[Json], key: str) -> list[Json]:
    """In the order of `present`, so that an up-to-date list stays as it is. Ours win where both have a key."""
    items = {item[key]: item for item in (*theirs, *ours)}
    return [items[name] for name in dict.fromkeys(item[key] for item in (*present, *ours)) if name in items]


def _may_hold(source: Json, reserved: tuple[str, ...]) -> bool:
    """Whether an `envFrom` source could set a variable that starts with one of those prefixes."""
    prefix = source.get("prefix") or ""
    return any(start.startswith(prefix) or prefix.startswith(start) for start in reserved)


def _image(present: Json, wanted: Json, allow_mirror: bool) -> Json:
    image, policy = present.get("image") or "", present.get("imagePullPolicy")
    is_mirrored = allow_mirror and _without_registry(image) == _without_registry(wanted["image"])
    is_ours = is_mirrored or wanted["image"] in (image, image.partition("@")[0])  # a verifier appends the digest
    keeps_policy = policy == "Always" or (is_ours and policy)
    return {
        "image": image if is_ours else wanted["image"],
        "imagePullPolicy": policy if keeps_policy else wanted["imagePullPolicy"],
    }


def _without_registry(image: str) -> str:
    """The name and tag, or the name and digest if there is no tag."""
    name = image.rpartition("/")[2]
    tagged = name.partition("@")[0]
    return tagged if ":" in tagged else name


def _security_context(present: Json, wanted: Json) -> Json:
    context = present | wanted
    if context.get("privileged"):  # it would see every GPU
        del context["privileged"]
    if context.get("runAsUser") == 0:  # the kubelet would refuse it, since we set runAsNonRoot
        del context["runAsUser"]
    if present.get("seccompProfile"):
        context["seccompProfile"] = present["seccompProfile"]
    capabilities = present.get("capabilities") or {}
    dropped = capabilities.get("drop") or []
    missing = [name for name in wanted["capabilities"]["drop"] if name not in dropped]
    return context | {"capabilities": capabilities | {"drop": [*missing, *dropped]}}
