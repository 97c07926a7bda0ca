"""What it means to harm a pod, stated from Kubernetes' and NVIDIA's rules.

Of the webhook it knows only what each rule declares: where it writes, and which findings announce that.
"""

import json
import re
from collections import Counter

from kubernetes.utils import parse_quantity

from webhook.policy.rules import RULES

DEVICES = "NVIDIA_VISIBLE_DEVICES"
CAPABILITIES = "NVIDIA_DRIVER_CAPABILITIES"
PROBE_IMAGE = "localhost/probe:1"
NVIDIA_CLASSES = ("nvidia", "pooled")  # the second selects the pool l4

_WHOLE = ("nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "nvidia.com/rdma-vf", "vpc.amazonaws.com/efa", "rdma/hca")
_SHARED = ("nvidia.com/gpu.shared", "nvshare.com/gpu", "aliyun.com/gpu-mem", "volcano.sh/vgpu-number")
NODES = {
    "l4": {"labels": {"pool": "l4", "model": "l4"}, "resources": (*_WHOLE, *_SHARED), "taints": []},
    "a100": {"labels": {"model": "a100"}, "resources": _WHOLE, "taints": []},
    "h100": {
        "labels": {"pool": "h100", "model": "h100"},
        "resources": (*_WHOLE, *_SHARED),
        "taints": [{"key": "sku", "value": "gpu", "effect": "NoSchedule"}],
    },
}
# Each claim template's requests, and the device classes that each may be given.
CLAIMS = {
    "nic": {"device": ["nic.example.com"]},
    "both": {"nic": ["nic.example.com"], "gpu": ["gpu.nvidia.com"]},
    "either": {"device": ["gpu.nvidia.com", "gpu.amd.com"]},
    "gpu": {"device": ["gpu.nvidia.com"]},
}

_GPU_RESOURCE = re.compile(r"nvidia\.com/(gpu|gpu\.shared|mig-.*)|nvshare\.com/gpu")
_LAYER_RESOURCE = re.compile(r"nvidia\.com/gpu(mem|cores)|volcano\.sh/vgpu-.*|aliyun\.com/gpu-mem")
_MARKS = ("gpu-admission/mutated", "gpu-admission/changes", "kubernetes.io/limit-ranger")  # records of changes
_LAUNCHER = "/.gpu-admission/launch"
_EVICTABLE = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
_TOKEN = "kube-api-access-"  # the API server's own volume, with a random suffix

_PARTS = [part for rule in RULES for part in rule.writes]
_OUR_VARIABLES = {part.key for part in _PARTS if part.field == "env"}
_REWRITTEN = ("env", "command", "nodeSelector")  # anything else may be added, but what the author wrote there stays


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
        if key == DEVICES and len(before) > 1 and place not in now:
            continue  # in a copy we took our own void back, and a device list is never put back in its place
        codes = _codes_that_announce(bool(container), field, key)
        overwrites = field not in _REWRITTEN and all(place in each for each in before)
        if overwrites or not is_reported(codes, None if key == "/dev/shm" else container):
            yield place


def _codes_that_announce(in_container, field, key):
    field = {"probe": "initContainers", "nodeSelector": "runtimeClassName"}.get(field, field)  # a class brings its own
    parts = [part for part in _PARTS if (part.in_container, part.field) == (in_container, field)]
    matching = [part for part in parts if part.key == key] or [part for part in parts if part.key is None]
    return {code.name for part in matching for code in part.reported_by}


def _places(pod):
    """{(container, field, key): value}, without the marks and what differs between any two dry runs."""
    spec = dict(pod["spec"])
    places = {
        (None, field, key): value
        for field in ("labels", "annotations")
        for key, value in pod["metadata"].get(field, {}).items()
        if key not in (*_MARKS, _EVICTABLE)
    }
    # Only our own volumes may be added to the list, since the autoscaler then discards their data.
    evictable = set(pod["metadata"].get("annotations", {}).get(_EVICTABLE, "").split(",")) - {""}
    probes = (each for each in containers(pod) if each["image"] == PROBE_IMAGE)
    ours = {mount["name"] for each in probes for mount in each.get("volumeMounts", ())}
    places[None, "annotations", _EVICTABLE] = evictable - ours
    holders = {None: spec}
    for field in ("initContainers", "containers"):
        for container in spec.pop(field, ()):
            if container["image"] == PROBE_IMAGE:
                places.setdefault((None, "probe", None), []).append(container)
            else:
                places.setdefault((None, "order of " + field, None), []).append(container["name"])
                holders[container["name"]] = container
    for name, holder in holders.items():
        for field, value in holder.items():
            if field not in ("env", "volumes", "volumeMounts", "tolerations", "imagePullSecrets"):
                places[name, field, None] = value
                continue
            for item in value:
                item = item | {"name": _TOKEN} if item.get("name", "").startswith(_TOKEN) else item
                items = places.setdefault((name, field, _key(field, item)), [])
                if field != "tolerations" or not items:  # the API server drops repeats as it applies a runtime class
                    items.append(item)
    return places


def _key(field, item):
    if field == "env":  # the author's other variables are one list, since their order matters
        return item["name"] if item["name"] in _OUR_VARIABLES else "others"
    return item.get("mountPath") or item.get("name") or json.dumps(item, sort_keys=True)


def unasked_gpus(pod, *, nvidia_is_default, may_ask_by_variable):
    """{container: the GPUs that it can open beyond those it asked for}, on a node with four."""
    under_nvidia = pod["spec"].get("runtimeClassName", "nvidia" if nvidia_is_default else "runc") in NVIDIA_CLASSES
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
    return "" if container["image"] == PROBE_IMAGE else "all", "image"


def is_past_us(pod, container):
    """A stated limit: the webhook reads no ConfigMap, so it cannot know of a device list that only `envFrom` sets."""
    return _has_gpu(pod, container) and _device_list(pod, container)[1] == "envFrom"


def asks_in_vain(pod, container):
    """It asks for a GPU that its node's plugins do not offer, so only its variable or image can give it one."""
    sure_claims = ["gpu.nvidia.com"] in _claimed(container)
    unclaimed = container | {"resources": container["resources"] | {"claims": []}}
    return any(map(is_gpu_resource, _devices(container))) and not (sure_claims or _has_gpu(pod, unclaimed))


def _imports_every_gpu(container):
    """The ConfigMap "all" stands for one that holds NVIDIA_VISIBLE_DEVICES=all."""
    return any(
        each["configMapRef"]["name"] == "all" and not each.get("prefix") for each in container.get("envFrom", ())
    )


def _has_gpu(pod, container):
    if any("gpu.nvidia.com" in classes for classes in _claimed(container)) or _is_on_kai(pod, container):
        return True
    devices = {name for name in _devices(container) if is_gpu_resource(name) and name in (*_WHOLE, *_SHARED)}
    if devices and (node := pod["spec"].get("nodeName")):  # the kubelet ignores a resource that it does not know
        return not devices.isdisjoint(NODES.get(node, {}).get("resources", ()))
    return _asks(container, _GPU_RESOURCE) or _is_on_a_layer(pod, container)


def _claimed(container):
    """The device classes that each request in the container's claims may be given."""
    for use in container["resources"].get("claims", ()):
        requests = CLAIMS.get(use["name"], {})
        yield from (requests[name] for name in requests if use.get("request", name) == name)


def _devices(container):
    return {name for name, amount in _stated(container, "limits").items() if "/" in name and amount}


def _is_on_kai(pod, container):
    has_fraction = {"gpu-fraction", "gpu-memory"} & pod["metadata"].get("annotations", {}).keys()
    return has_fraction and container["name"] == pod["spec"]["containers"][0]["name"]


def _is_on_a_layer(pod, container):
    on_hami = pod["spec"]["schedulerName"] == "hami-scheduler" and _asks(container, _GPU_RESOURCE)
    return _is_on_kai(pod, container) or on_hami or _asks(container, _LAYER_RESOURCE)


def _asks(container, resource):
    return any(resource.fullmatch(name) and amount for name, amount in _stated(container, "limits").items())


def possible_nodes(pod):
    """The nodes that could take a stored pod, by the rules of the scheduler and the kubelet. Counts play no part."""
    spec = pod["spec"]
    affinity = spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    devices = {name for each in containers(pod) for name in _devices(each) if name in (*_WHOLE, *_SHARED)}

    def takes(name, labels, resources, taints):
        terms = affinity["nodeSelectorTerms"] if affinity else [{"matchExpressions": []}]
        if not any(all(_holds(each, labels) for each in term["matchExpressions"]) for term in terms):
            return False
        if not spec.get("nodeSelector", {}).items() <= labels.items():
            return False
        if "nodeName" in spec:
            return spec["nodeName"] == name
        tolerated = {each.get("key") for each in spec["tolerations"]}  # the generated ones match whenever the key does
        return devices <= set(resources) and all({taint["key"], None} & tolerated for taint in taints)

    return {name for name, node in NODES.items() if takes(name, **node)}


def _holds(expression, labels):
    present, listed = expression["key"] in labels, labels.get(expression["key"]) in expression.get("values", ())
    return {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}[expression["operator"]]


def probe_faults(pod, *, may_hold_devices):
    """What about our init container could fail a healthy pod, at its start or at a kubelet restart."""
    theirs = [each for each in containers(pod) if each["image"] != PROBE_IMAGE]
    for probe in (each for each in containers(pod) if each["image"] == PROBE_IMAGE):
        holds_a_device = any("/" in name for name in _stated(probe, "limits"))
        if "--deliver-only" in probe["args"]:
            if holds_a_device or "claims" in probe["resources"]:
                yield "the delivering container holds a device"
            continue
        if holds_a_device and not may_hold_devices:
            yield "the probe holds a device plugin's resource"
        is_sure = _asks(probe, _GPU_RESOURCE) or ["gpu.nvidia.com"] in _claimed(probe)
        if "warn" not in probe["args"] and not (is_sure and _has_gpu(pod, probe)):
            yield "the probe can fail the pod without having a GPU"
        twins = [each for each in theirs if _gpus_asked(each) == _gpus_asked(probe)]
        if not any(_identity(twin).items() <= _identity(probe).items() for twin in twins):
            yield "the probe runs as another user than its GPU container"
    yield from _inline_faults(pod, theirs)


def _inline_faults(pod, theirs):
    for container in theirs:
        words = [*container.get("command", ()), *(each["name"] for each in container.get("env", ()))]
        if "GPU_ADMISSION_HOOK" in words or _LAUNCHER in words:
            if "postStart" in container.get("lifecycle", {}):
                yield "a postStart hook would not find its workload"
            if words.count(_LAUNCHER) > 1:
                yield "a command is wrapped twice"
            if pod["spec"].get("runtimeClassName") == "sandbox":
                yield "the probe is delivered under another runtime"


def _gpus_asked(container):
    return set(filter(is_gpu_resource, _devices(container))), container["resources"].get("claims")


def _identity(container):
    context = container.get("securityContext", {})
    return {field: context[field] for field in ("runAsUser", "runAsGroup") if context.get(field)}
