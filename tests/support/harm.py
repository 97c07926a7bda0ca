"""What it means to harm a pod, stated from Kubernetes' and NVIDIA's rules. It imports nothing of the webhook's."""

import json
import re
from collections import Counter

from kubernetes.utils import parse_quantity

DEVICES = "NVIDIA_VISIBLE_DEVICES"
CAPABILITIES = "NVIDIA_DRIVER_CAPABILITIES"
PROBE_IMAGE = "localhost/probe:1"

_GPU_RESOURCE = re.compile(r"nvidia\.com/(gpu|gpu\.shared|mig-.*)|nvshare\.com/gpu")
_LAYER_RESOURCE = re.compile(r"nvidia\.com/gpu(mem|cores)|volcano\.sh/vgpu-.*|aliyun\.com/gpu-mem")
_MARKS = ("gpu-admission/mutated", "gpu-admission/changes", "kubernetes.io/limit-ranger")  # records of changes
_TOKEN = "kube-api-access-"  # the API server's own volume, with a random suffix

# The findings that may account for a change, by where it is: (in a container?, field, key or None for any).
_PROBE = {"probe-init", "probe-delivery"}
_DELIVERED = {"probe-inline", "watch-added"}
_ACCOUNTS = {
    (False, "runtimeClassName", None): {"runtime-class-missing"},
    (False, "tolerations", None): {"toleration-missing"},
    (False, "imagePullSecrets", None): _PROBE,
    (False, "probe", None): _PROBE,
    (False, "volumes", None): _PROBE | {"shared-memory-mounted"},
    (True, "env", DEVICES): {"visible-devices-override", "visible-devices-void", "unrequested-gpus-hidden"},
    (True, "env", CAPABILITIES): {"capabilities-missing", "capabilities-incomplete"},
    (True, "volumeMounts", "/dev/shm"): {"shared-memory-mounted"},
    (True, "volumeMounts", None): _DELIVERED,
    (True, "command", None): {"probe-inline"},
    (True, "livenessProbe", None): {"watch-added"},
    (True, "readinessProbe", None): {"watch-added"},
}
_REWRITTEN = ("env", "command")  # anything else may be added, but what the author wrote there stays


def is_gpu_resource(name):
    return bool(_GPU_RESOURCE.fullmatch(name) or _LAYER_RESOURCE.fullmatch(name))


def containers(pod):
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def effective(pod, kind):
    """The pod's "requests" or "limits", as k8s.io/component-helpers/resource adds them up."""
    spec, sidecars, peak = pod["spec"], Counter(), Counter()
    for container in spec.get("initContainers", ()):
        running = sidecars + _stated(container, kind)
        peak |= running
        if container.get("restartPolicy") == "Always":
            sidecars = running
    total = sum((_stated(container, kind) for container in spec["containers"]), sidecars) | peak
    total = Counter({**total, **_stated(spec, kind)})
    overhead = _amounts(spec.get("overhead", {}))
    return total + Counter({name: each for name, each in overhead.items() if kind == "requests" or total[name]})


def _stated(holder, kind):
    return _amounts(holder.get("resources", {}).get(kind, {}))


def _amounts(quantities):
    return Counter({name: parse_quantity(quantity) for name, quantity in quantities.items()})


def unaccounted(originals, after, is_reported):
    """The places where `after` is like none of the originals, and `is_reported(codes, container)` is false."""
    before, now = [_places(each) for each in originals], _places(after)
    for place in set(now).union(*before):
        if any(each.get(place) == now.get(place) for each in before):
            continue
        container, field, key = place
        codes = _ACCOUNTS.get((bool(container), field, key)) or _ACCOUNTS.get((bool(container), field, None), ())
        overwrites = field not in _REWRITTEN and all(place in each for each in before)
        if overwrites or not is_reported(codes, None if key == "/dev/shm" else container):
            yield place


def _places(pod):
    """{(container, field, key): value}, without the marks and what differs between any two dry runs."""
    spec = dict(pod["spec"])
    places = {
        (None, field, key): value
        for field in ("labels", "annotations")
        for key, value in pod["metadata"].get(field, {}).items()
        if key not in _MARKS
    }
    holders = {None: spec}
    for field in ("initContainers", "containers"):
        for container in spec.pop(field, ()):
            if container["image"] == PROBE_IMAGE:
                places.setdefault((None, "probe", None), []).append(container)
            else:
                places.setdefault((None, field, None), []).append(container["name"])
                holders[container["name"]] = container
    for name, holder in holders.items():
        for field, value in holder.items():
            if field not in ("env", "volumes", "volumeMounts", "tolerations", "imagePullSecrets"):
                places[name, field, None] = value
                continue
            for item in value:
                item = item | {"name": _TOKEN} if item.get("name", "").startswith(_TOKEN) else item
                places.setdefault((name, field, _key(field, item)), []).append(item)
    return places


def _key(field, item):
    if field == "env":  # the author's other variables are one list, since their order matters
        return item["name"] if item["name"] in (DEVICES, CAPABILITIES) else "others"
    return item.get("mountPath") or item.get("name") or json.dumps(item, sort_keys=True)


def unasked_gpus(pod, *, nvidia_is_default, may_ask_by_variable):
    """{container: the GPUs that it can open beyond those it asked for}, on a node with four."""
    under_nvidia = pod["spec"].get("runtimeClassName", "nvidia" if nvidia_is_default else "runc") == "nvidia"
    reach = {}
    for container in containers(pod):
        value, source = _device_list(pod, container)
        is_asked = source == "allocator" or (source == "env" and may_ask_by_variable and not _has_gpu(pod, container))
        if not under_nvidia or is_asked or value in ("void", "none", ""):
            reach[container["name"]] = set()
        else:
            reach[container["name"]] = set("0123" if value == "all" else value.split(","))
    return reach


def _device_list(pod, container):
    """`env` beats `envFrom` beats the device plugin beats the image. A reference is taken at its worst."""
    for entry in reversed(container.get("env", ())):
        if entry["name"] == DEVICES:
            if "valueFrom" in entry and _is_on_a_layer(pod, container):  # how a layer passes its own choice
                return None, "allocator"
            return "all" if "valueFrom" in entry else entry.get("value", ""), "env"
    if _imports_every_gpu(container):
        return "all", "envFrom"
    if _has_gpu(pod, container):
        return None, "allocator"
    return "all", "image"


def is_past_us(pod, container):
    """A stated limit: the webhook reads no ConfigMap, so it cannot know of a device list that only `envFrom` sets."""
    return _has_gpu(pod, container) and _device_list(pod, container)[1] == "envFrom"


def _imports_every_gpu(container):
    """The ConfigMap "all" stands for one that holds NVIDIA_VISIBLE_DEVICES=all."""
    return any(
        each["configMapRef"]["name"] == "all" and not each.get("prefix") for each in container.get("envFrom", ())
    )


def _has_gpu(pod, container):
    has_claim = {"name": "gpu"} in container["resources"].get("claims", ())
    return has_claim or _asks(container, _GPU_RESOURCE) or _is_on_a_layer(pod, container)


def _is_on_a_layer(pod, container):
    has_fraction = {"gpu-fraction", "gpu-memory"} & pod["metadata"].get("annotations", {}).keys()
    on_kai = has_fraction and container is pod["spec"]["containers"][0]
    on_hami = pod["spec"]["schedulerName"] == "hami-scheduler" and _asks(container, _GPU_RESOURCE)
    return on_kai or on_hami or _asks(container, _LAYER_RESOURCE)


def _asks(container, resource):
    return any(resource.fullmatch(name) and amount for name, amount in _stated(container, "limits").items())
