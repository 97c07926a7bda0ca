"""Which GPUs a stored pod uses. Any DRA claim counts, since few may read what a claim is for."""

from webhook.kube.containers import ContainerSpec
from webhook.kube.pod import containers_of, is_device, limits_of
from webhook.kube.pods import StoredPod
from webhook.kube.quantity import parse_quantity
from webhook.policy.cluster.facts import NO_CLUSTER, Facts
from webhook.policy.config import Config
from webhook.policy.demand import demand_of
from webhook.policy.rules.probe.container import is_probe


def gpu_containers(pod: StoredPod, config: Config | None = None, *, any_device: bool = False) -> list[ContainerSpec]:
    """A tenant cannot read the config. Without it, the default applies, and a request by variable counts.

    With `any_device`, so does any extended resource, since the real config may call it a GPU.
    """
    namespace = pod["metadata"].get("namespace", "")
    demand = demand_of(pod, namespace, config or Config(), NO_CLUSTER, allow_variable=config is None)
    return [
        each.spec
        for each in demand.containers
        if (each.wants_gpu or each.unknown_claims or (any_device and any(map(is_device, limits_of(each.spec)))))
        and not is_probe(each.spec)
    ]


def gpu_count(pod: StoredPod, config: Config, facts: Facts) -> int:
    """How many GPUs the pod keeps from others; 0 if it asks for none. A slice, a share or a claim counts as one."""
    namespace = pod["metadata"]["namespace"]
    allow_variable = config.policy_for(namespace).unrequested_gpus == "allow"
    containers = demand_of(pod, namespace, config, facts, allow_variable=allow_variable).gpu_containers
    sizes = [(it.role == "init", sum(it.size) or 1) for it in containers]
    return max([sum(size for is_init, size in sizes if not is_init), *(size for _, size in sizes)])


def devices_of(pod: StoredPod) -> tuple[str, ...]:
    """The extended resources that it asks for. The healer keeps them all, since a later config may call any a GPU."""
    limits = (item for container in containers_of(pod["spec"]) for item in limits_of(container).items())
    return tuple(dict.fromkeys(name for name, count in limits if is_device(name) and parse_quantity(count)))
