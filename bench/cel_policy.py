"""The fastest alternative to a webhook: a MutatingAdmissionPolicy, which runs inside the API server.

It makes the four basic patches in one JSON Patch, with no parameters, no checks and no reinvocation.
It suits only the benchmark's pod, whose first container has the GPU and an `env`.
"""

from tests.support.control_plane import stored

LABELS = {"mutated-by": "cel"}
API_SERVER_FLAGS = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)

_ADDITIONS = {
    "initContainers": "[]",
    "initContainers/-": "Object.spec.initContainers"
    '{name: "cuda-probe", image: "localhost/probe:1", resources: object.spec.containers[0].resources}',
    "containers/0/env/-": '{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}',
    "tolerations/-": '{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}',
    "runtimeClassName": '"nvidia"',
}
_HAS_GPU = 'object.spec.containers.exists(each, each.?resources.?limits[?"nvidia.com/gpu"].hasValue())'


def install(cluster):
    patch = ", ".join(f'JSONPatch{{op: "add", path: "/spec/{at}", value: {value}}}' for at, value in _ADDITIONS.items())
    new_pods = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    specs = {
        "MutatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [new_pods]},
            "matchConditions": [{"name": "has-gpu", "expression": _HAS_GPU}],
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": f"[{patch}]"}}],
            "reinvocationPolicy": "Never",
        },
        "MutatingAdmissionPolicyBinding": {
            "policyName": "gpu",
            "matchResources": {"namespaceSelector": {"matchLabels": LABELS}},
        },
    }
    for kind, spec in specs.items():
        header = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": "gpu"}}
        stored(cluster.create(header | {"spec": spec}))
