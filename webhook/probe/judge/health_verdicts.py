"""Apply the health checks to the evidence."""

from collections.abc import Iterator

from webhook.probe.evidence import Evidence
from webhook.probe.health_checks import CHECKS, Health, Symptom


def health_of(evidence: Evidence, ordinal: int) -> Health:
    """The health of one of CUDA's devices, blank if unknown. A MIG instance has the UUID and health of its GPU."""
    uuid = evidence.cuda_identities[ordinal].uuid if ordinal < len(evidence.cuda_identities) else ""
    return next((health for health in evidence.health if health.uuid == uuid), Health(uuid))


def symptoms(health: Health, evidence: Evidence) -> Iterator[Symptom]:
    # One GPU works without the fabric. A trial must pass for any pod that may get its GPU.
    uses_fabric = evidence.is_trial or len({identity.uuid for identity in evidence.cuda_identities}) > 1
    for _, judge in CHECKS:
        for symptom in judge(health):
            yield symptom._replace(fault=None) if symptom.needs_fabric and not uses_fabric else symptom
