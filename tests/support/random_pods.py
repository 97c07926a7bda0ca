"""Seeded pods that mix every way of asking for a GPU with whatever else could trip a patch."""

from copy import deepcopy

from tests.support.harm import CAPABILITIES, DEVICES, NODES, is_gpu_resource

_NAMES = ("train", "serve", "logs", "setup", "proxy", "cuda-probe", "cuda-probe-2")
_VOLUMES = ("data", "cuda-probe-no-token", "cuda-probe-files", "gpu-shared-memory")
_PATHS = ("/data", "/dev/shm", "/dev/shm/", "/.gpu-admission", "/.gpu-admission/launch")
_COUNTS = ("1", "1", "1", "2", "4", 1, "1e0", "+1", "01", "2000m", "1Ki", "0", "0e0")
_RULES = ("all", "probe", "visible-devices", "runtime-class", "tolerations", "driver-capabilities", "shared-memory")
_SIZES = {  # each smallest first
    "cpu": ("100m", "0.25", "5e-1", "1", "2"),
    "memory": ("64Mi", "268435456", "0.5Gi", "1e9", "2Gi"),
    "ephemeral-storage": ("10Mi", "1Gi"),
}
_RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_CONFINED = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
_TRUE = {"exec": {"command": ["true"]}}
_FROM_ANNOTATION = {"fieldRef": {"fieldPath": "metadata.annotations['gpus']"}}
_CLAIM_USES = (
    *({"name": name} for name in ("gpu", "gpu", "nic", "unseen", "both", "either")),
    *({"name": "both", "request": request} for request in ("gpu", "nic", "nic")),
)
_REQUIREMENTS = (
    {"key": "model", "operator": "In", "values": ["l4"]},
    {"key": "model", "operator": "In", "values": ["l4", "h100"]},
    {"key": "model", "operator": "NotIn", "values": ["l4"]},
    {"key": "pool", "operator": "Exists"},
    {"key": "pool", "operator": "DoesNotExist"},
)
_TOLERATIONS = (
    {"operator": "Exists"},
    {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},
    {"key": "nvidia.com/gpu", "value": "present"},
    {"key": "sku", "value": "gpu", "effect": "NoSchedule"},
)


class RandomPods:
    """`kind` is that of the namespace: most pods are written to suit it, or few would be accepted."""

    def __init__(self, random, kind, *, claims):
        self._random, self._pick = random, random.choice
        self._claims = claims  # without DRA, the API server shows claims to webhooks and then drops them
        self._restricted = kind == "restricted"
        self._sized = kind == "quota"
        self._smallest = 3 if kind == "high-minimum" else 0

    def pod(self):
        names = self._random.sample(_NAMES, self._pick((1, 1, 2, 2, 3, 4, 5)))
        volumes = self._some(_VOLUMES, 0.15)
        guaranteed = self._chance(0.25)
        containers = [self._container(name, volumes, guaranteed) for name in names]
        for container in containers:
            if self._chance(0.85 if container is containers[0] else 0.3):
                self._ask_for_a_gpu(container)
        self._random.shuffle(containers)
        split = self._random.randrange(len(containers))
        for container in containers[:split]:
            if self._chance(0.5):
                container["restartPolicy"] = "Always"
            else:
                for field in ("livenessProbe", "startupProbe", "lifecycle"):
                    container.pop(field, None)
        spec = {"initContainers": containers[:split], "containers": containers[split:], **self._pod_fields()}
        spec["volumes"] = [self._volume(name) for name in volumes]
        claims = {claim["name"] for each in containers for claim in each["resources"].get("claims", ())}
        spec["resourceClaims"] = [{"name": name, "resourceClaimTemplateName": name} for name in sorted(claims)]
        annotations = self._annotations()
        if self._chance(0.06):
            annotations[self._pick(("gpu-fraction", "gpu-memory"))] = "1"
            spec["schedulerName"] = "kai-scheduler"
        self._secure(spec, containers)
        metadata = {self._pick(("name", "generateName")): "pod", "annotations": annotations}
        metadata |= self._fields(labels=(0.25, {"neighbour": "edits"}))
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def copier(self):
        """A function that copies a stored pod with an edit, as a person or `kubectl debug --copy-to` would; or None."""
        if self._chance(0.5):
            return None
        edit = self._pick(("none", "gpus", "gpus", "debugger", "no init", "annotations", "no marks"))
        count, annotations = self._pick(("0", "1", "2")), self._annotations()
        debugger = {"name": "debugger", "image": "cuda", "securityContext": _RESTRICTED | _CONFINED}

        def copy(stored):
            metadata = {key: dict(stored["metadata"].get(key, {})) for key in ("labels", "annotations")}
            spec = deepcopy(stored["spec"])
            if edit == "gpus":
                for container in spec["containers"]:
                    for amounts in (container["resources"].get(kind, {}) for kind in ("limits", "requests")):
                        amounts |= {name: count for name in amounts if is_gpu_resource(name)}
            elif edit == "debugger":
                spec["containers"].append(debugger)
            elif edit == "no init":
                spec.pop("initContainers", None)
            elif edit == "annotations":
                metadata["annotations"] |= annotations
            elif edit == "no marks":
                metadata = {}
            return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "copy", **metadata}, "spec": spec}

        return copy

    def _container(self, name, volumes, guaranteed):
        container = {"name": name, "image": "cuda", "resources": self._resources(guaranteed), "env": self._env()}
        mounted = self._some(volumes, 0.6)
        paths = self._random.sample(_PATHS, len(mounted))
        container["volumeMounts"] = [{"name": n, "mountPath": path} for n, path in zip(mounted, paths, strict=True)]
        return container | self._fields(
            command=(
                0.7,
                ["train"],
                ["sh", "-c", "--", "train"],
                ["python", "-m", "webhook.probe"],
                ["/tekton/bin/entrypoint"],
            ),
            args=(0.1, ["--fast"], [f"--gpus=$({DEVICES})"]),
            envFrom=(
                0.12,
                *([{"configMapRef": {"name": n}, "prefix": p}] for n in ("all", "other") for p in ("", "X_")),
            ),
            livenessProbe=(0.1, _TRUE, _TRUE | {"failureThreshold": 1}),
            startupProbe=(0.06, _TRUE, {"tcpSocket": {"port": 80}, "failureThreshold": 30}),
            lifecycle=(0.06, {"postStart": _TRUE}, {"preStop": _TRUE}),
            terminationMessagePath=(0.05, "/tmp/last-words"),
        )

    def _resources(self, guaranteed):
        limits, requests = {}, {}
        for name, sizes in _SIZES.items():
            low, high = sorted(self._random.choices(sizes[self._smallest :] or sizes, k=2), key=sizes.index)
            essential = name != "ephemeral-storage"
            if essential and guaranteed:
                limits[name] = high
            elif self._chance(0.98 if essential and self._sized else 0.4 if essential else 0.1):
                requests[name] = low
                if self._sized or self._chance(0.6):
                    limits[name] = high
        if "memory" in limits and self._chance(0.08):
            limits["hugepages-2Mi"] = "4Mi"
        if self._chance(0.12):
            limits[self._pick(("vpc.amazonaws.com/efa", "rdma/hca"))] = self._pick(("1", "1", "0"))
        return {"limits": limits, "requests": requests}

    def _ask_for_a_gpu(self, container):
        resources = container["resources"]
        count = self._pick(("500m", "-1") if self._chance(0.02) else _COUNTS)
        if self._claims and self._chance(0.18):
            resources["claims"] = [self._pick(_CLAIM_USES)]
            return
        whole = {"nvidia.com/gpu": count}
        others = ("gpu.shared", "mig-1g.5gb", "rdma-vf", "pgpu")
        ways = [
            *[whole] * 10,
            *({f"nvidia.com/{name}": count} for name in others),
            *({name: count} for name in ("nvshare.com/gpu", "aliyun.com/gpu-mem", "amd.com/gpu")),
            whole | {"nvidia.com/gpumem": "3k", "nvidia.com/gpucores": "30"},
            whole | {"nvidia.com/rdma-vf": "1"},
            {"volcano.sh/vgpu-number": count, "volcano.sh/vgpu-memory": "1024"},
        ]
        asked = self._pick(ways)
        resources["limits"] |= asked
        if self._chance(0.3):
            resources["requests"] |= asked

    def _env(self):
        devices = [{"value": value} for value in ("all", "all", "0", "0,1", "void", "none", "")]
        capabilities = [{"value": value} for value in ("all", "video", "compute,utility", "", "gpu", "$(MODE)")]
        indirect = {"valueFrom": _FROM_ANNOTATION}
        entries = [
            *({"name": DEVICES, **self._pick([*devices, indirect])} for _ in range(2)),
            *({"name": CAPABILITIES, **self._pick([*capabilities, indirect])} for _ in range(2)),
            *({"name": "MODE", "value": value} for value in ("a", "b")),
            {"name": "CUDA_VISIBLE_DEVICES", "value": self._pick(("0", "3", ""))},
            {"name": "DISPLAY", "value": ":0"},
            {"name": "LD_AUDIT", "value": "/opt/tracer.so"},
            {"name": "GPUS", "value": self._pick(("1", f"$({DEVICES})"))},
        ]
        self._random.shuffle(entries)
        return self._some(entries, 0.12)

    def _volume(self, name):
        sources = [{"emptyDir": {}}, {"emptyDir": {"medium": "Memory"}}, {"configMap": {"name": "other"}}]
        return {"name": name, **self._pick(sources if self._restricted else [*sources, {"hostPath": {"path": "/usr"}}])}

    def _pod_fields(self):
        large = {"cpu": "10", "memory": "10Gi"}
        return self._fields(
            resources=(0.12, {"limits": large}, {"requests": large}, {"limits": large, "requests": large}),
            restartPolicy=(0.5, "Never", "OnFailure"),
            runtimeClassName=(0.15, "nvidia", "sandbox"),
            tolerations=(0.3, *([each] for each in _TOLERATIONS), list(_TOLERATIONS[1:]) * 2),
            automountServiceAccountToken=(0.2, False, True),
            imagePullSecrets=(0.1, [{"name": "mine"}], [{"name": "probe"}]),
            schedulerName=(0.04, "hami-scheduler"),
            nodeName=(0.08, *NODES, "gone"),
            nodeSelector=(0.25, {"pool": "l4"}, {"pool": "h100"}, *({"model": name} for name in (*NODES, "none-yet"))),
            affinity=(0.2, *(self._affinity() for _ in range(2))),
            hostIPC=(0.03, True),
            shareProcessNamespace=(0.05, True),
            os=(0.05, {"name": "linux"}),
        )

    def _affinity(self):
        terms = [{"matchExpressions": self._random.sample(_REQUIREMENTS, self._pick((1, 1, 2)))} for _ in range(2)]
        required = {"nodeSelectorTerms": terms[: self._pick((1, 2))]}
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}

    def _annotations(self):
        chosen = self._fields(
            probe=(0.25, "auto", "inline", "init", "init", "none", "sideways"),
            watch=(0.2, "true"),
            skip=(0.15, *_RULES, "probe, tolerations"),
            changes=(0.03, "{", '{"changes": [{"field": "runtimeClassName"}, 7]}'),
        )
        evictable = {"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": (0.08, "data", "scratch,data")}
        return {f"gpu-admission/{key}": value for key, value in chosen.items()} | self._fields(**evictable)

    def _secure(self, spec, containers):
        users = ({"runAsUser": 1234}, {"runAsUser": 4321, "runAsGroup": 44}, {"runAsGroup": 0})
        if not self._restricted:
            spec |= self._fields(securityContext=(0.2, {"runAsUser": 0}, {"runAsUser": 1000, "fsGroup": 1000}))
            for container in containers:
                container |= self._fields(securityContext=(0.25, {"privileged": True}, {"runAsUser": 0}, *users))
            return
        spec["securityContext"] = {key: _CONFINED[key] for key in self._some(_CONFINED, 0.5)}
        own = {key: value for key, value in _CONFINED.items() if key not in spec["securityContext"]}
        for container in containers:
            container |= self._fields(securityContext=(0.97, *(_RESTRICTED | own | each for each in ({}, {}, *users))))

    def _fields(self, **options):
        """Each option is a chance, then the values to pick from."""
        return {name: self._pick(values) for name, (chance, *values) in options.items() if self._chance(chance)}

    def _some(self, items, chance):
        return [item for item in items if self._chance(chance)]

    def _chance(self, chance):
        return self._random.random() < chance
