"""Which containers of a stored pod use a GPU. Any DRA claim counts, since few may read what a claim is for."""

from webhook.kube.containers import ContainerSpec
from webhook.kube.pod import is_device, limits_of
from webhook.kube.pods import StoredPod
from webhook.policy.cluster.facts import NO_CLUSTER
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
