"""Point out ways to a GPU that go around NVIDIA_VISIBLE_DEVICES, and so around `void`.

No patch can close these. Listing the code under `deny` does, and so does a setting of the container toolkit.
"""

from collections.abc import Iterator

from webhook.kube.pod import DEVICE_LIST_FOLDER, VISIBLE_DEVICES, annotations_of, is_privileged, names_devices, variable
from webhook.kube.pointers import pointer_to
from webhook.policy.context import Context, Rule
from webhook.policy.demand import Container
from webhook.policy.findings import Finding, code
from webhook.policy.patch.editor import Editor
from webhook.policy.rules.container_advice import PRIVILEGED

BY_MOUNT = code(
    "device-list-by-mount",
    "warning",
    'container "{container}" mounts "{path}", which the NVIDIA runtime may read as a list of GPUs to give it, '
    "unknown to the scheduler",
    fix="remove the mount, and request a GPU resource",
)
BY_ANNOTATION = code(
    "device-list-by-annotation",
    "warning",
    "the annotation {annotation} names NVIDIA devices, which the runtime may give the pod unknown to the scheduler",
    fix="remove it, and request a GPU resource",
)
REPLACEABLE_CLAIM = code(
    "claim-replaceable",
    "warning",
    'container "{container}" has its GPU only from the claim "{claim}"; if that is replaced before the pod starts, '
    "a CUDA image gets every GPU on the node",
    fix=f"set {VISIBLE_DEVICES}=void, which does not hide a claim's GPUs",
)


def point_out_bypasses(pod: Editor, context: Context) -> Iterator[Finding]:
    for key, value in annotations_of(pod.pod).items():
        if "cdi.k8s.io/" in key and "nvidia.com/" in (value or ""):
            yield BY_ANNOTATION.at(pointer_to("metadata", "annotations", key), annotation=key)
    for container in context.demand.containers:
        for index, mount in enumerate(container.spec.get("volumeMounts") or ()):
            if DEVICE_LIST_FOLDER in mount["mountPath"]:
                pointer = f"{container.pointer}/volumeMounts/{index}"
                yield BY_MOUNT.at(pointer, container=container.name, path=mount["mountPath"])
    if context.policy.is_guarded:  # elsewhere these two are too common to be worth a warning
        yield from _privileged_helpers(context)
        yield from _replaceable_claims(pod, context)


def _privileged_helpers(context: Context) -> Iterator[Finding]:
    """Privileged containers beside a GPU container. The advice on containers covers the GPU container itself."""
    containers = context.demand.containers
    if context.demand.gpu_containers or any(map(_may_want_a_gpu, containers)):
        for container in containers:
            if is_privileged(container.spec) and not container.wants_gpu:
                yield PRIVILEGED.at(f"{container.pointer}/securityContext/privileged", container=container.name)


def _may_want_a_gpu(container: Container) -> bool:
    return bool(container.unknown_claims or container.unlisted) or names_devices(container.spec)


def _replaceable_claims(pod: Editor, context: Context) -> Iterator[Finding]:
    named = {claim["name"] for claim in pod.spec.get("resourceClaims") or () if claim.get("resourceClaimName")}
    for container in context.demand.containers:
        if container.has_only_claims and variable(pod.container(container.name), VISIBLE_DEVICES) is None:
            uses = (container.spec["resources"] or {})["claims"] or ()
            claims = [claim["name"] for claim in uses if claim["name"] in named]
            if claims:
                yield REPLACEABLE_CLAIM.at(container.pointer, container=container.name, claim=", ".join(claims))


RULE = Rule("advice", point_out_bypasses, gpu_pods_only=False)
