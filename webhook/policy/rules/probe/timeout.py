"""How long the probe may wait in a workload's container, where the kubelet's health checks are already running."""

from collections.abc import Mapping

from webhook.kube.containers import ContainerSpec
from webhook.policy.config import Probe


def timeout_for(container: ContainerSpec, settings: Probe) -> int:
    """In seconds; 0 if there is no time. The workload keeps two thirds of the time that its author gave it to start."""
    startup, liveness = container.get("startupProbe"), container.get("livenessProbe")
    if startup is None and liveness is None:
        return settings.timeout_seconds
    # The liveness check begins once the startup check passes. Only a command can pass while nothing listens yet.
    checks = (startup,) if isinstance(startup, dict) and not startup.get("exec") else (startup, liveness)
    thirds = (_seconds_until_kill(check) // 3 for check in checks if isinstance(check, dict))
    return min([settings.timeout_seconds, *thirds])


def _seconds_until_kill(check: Mapping[str, object]) -> int:
    """The earliest that the kubelet can act: its first check may come right after the delay."""

    def number(field: str, default: int) -> int:
        value = check.get(field)
        return value if isinstance(value, int) and value > 0 else default

    return number("initialDelaySeconds", 0) + (number("failureThreshold", 3) - 1) * number("periodSeconds", 10)
