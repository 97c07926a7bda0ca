"""Name the GPUs that a verdict is about, so that an admin can find them on the node."""

import re

from webhook.probe.evidence import Evidence, Identity
from webhook.probe.judge.diagnosis import failing_ordinals


def name_gpus(evidence: Evidence) -> str:
    """The failing GPUs where the evidence tells, otherwise all that the container was given. "" if unknown."""
    from_cuda, failing = evidence.cuda_identities, failing_ordinals(evidence)
    if from_cuda and failing:
        from_cuda = tuple(dict.fromkeys(from_cuda[ordinal] for ordinal in failing))  # MIG instances can share a GPU
    # Only CUDA's list can be narrowed, since the other two may be in another order.
    for identities in (from_cuda, evidence.nvml_identities, _from_variable(evidence)):
        if identities and all(identity.uuid for identity in identities):
            return ", ".join(" at ".join(filter(None, identity)) for identity in identities)
    return ""


def _from_variable(evidence: Evidence) -> tuple[Identity, ...]:
    """The variable may also hold indexes, "all" or "void", which identify nothing."""
    entries = dict(evidence.environment).get("NVIDIA_VISIBLE_DEVICES", "").split(",")
    return tuple(Identity(entry) for entry in entries if re.fullmatch(r"(GPU|MIG)-[A-Za-z0-9/-]+", entry))
