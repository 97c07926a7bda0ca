"""Turn the engine's decision into an answer, a log line and metrics."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from webhook.policy.cluster.facts import NO_CLUSTER, Facts
from webhook.policy.config import Config
from webhook.policy.engine import INVALID_POD, Decision, decide
from webhook.policy.ephemeral import decide_ephemeral
from webhook.policy.findings import SEVERITIES, Finding
from webhook.policy.patch.restore import restore
from webhook.server import metrics
from webhook.server.review import Request, respond
from webhook.text import printable

log = logging.getLogger(__name__)

_MOST_DENIALS = 5  # in one message

# Cached, since finding a counter by its labels takes longer than incrementing it.
_reviews, _findings = cache(metrics.REVIEWS.labels), cache(metrics.FINDINGS.labels)

Chore = Callable[[], None]


@dataclass
class Admission:
    """Each route takes `later`, which is handed the logging and counting so that the answer need not wait for them."""

    config: Config
    facts: Callable[[], Facts] = lambda: NO_CLUSTER
    own_namespace: str | None = None  # never touched, or the webhook could lock itself out
    audit_only: bool = False
    # Takes the namespace, the pod, its findings and the codes that would deny it. It must not block.
    report_audit: Callable[[str, Any, list[Finding], list[str]], None] | None = None

    def mutate(self, request: Request, later: Callable[[Chore], None]) -> bytes:
        config = self.config
        if self.audit_only or config.audit_only:
            return self.audit(request, later)
        try:
            decision = self._decide(request, config)
        except Exception as error:
            if not config.policy_for(request.namespace).is_guarded:
                raise
            later(partial(log_bug, error))  # or a pod that sets off a bug would get past `hide` and `deny`
            return respond(
                request, denial="gpu-admission hit a bug and could not check this pod; its log has the details"
            )
        if decision is None:
            return respond(request)
        later(partial(_record, request, "enforce", decision))
        summary = _audit_annotations(decision)
        if decision.denials:
            reasons = [_line(finding, applied=False) for finding in decision.denials[:_MOST_DENIALS]]
            return respond(request, denial="; ".join(reasons), audit_annotations=summary)
        notable = _gravest_first([finding for finding in decision.findings if finding.code.severity != "info"])
        warnings = [f"gpu-admission: {_line(finding, applied=True)}" for finding in notable]
        return respond(request, patch=decision.patch, warnings=warnings, audit_annotations=summary)

    def audit(self, request: Request, later: Callable[[Chore], None]) -> bytes:
        if (decision := self._decide(request, self.config)) is None:
            return respond(request)
        later(partial(_record, request, "audit", decision))
        notable = _gravest_first([it for it in decision.findings if it.code.change or it.code.severity != "info"])
        denials = _codes(decision.denials)
        lines = [f"would deny this pod for {', '.join(denials)}"] if denials else []
        lines += [_line(finding, applied=False) for finding in notable]
        if lines and self.report_audit and not request.dry_run:
            later(partial(self.report_audit, request.namespace, request.pod, notable, denials))
        warnings = [f"gpu-admission (audit): {line}" for line in lines]
        # `mutate` omits the outcome: a second pass has another one, and the API server refuses a changed annotation.
        summary = _audit_annotations(decision)
        return respond(
            request, warnings=warnings, audit_annotations=summary and summary | {"would-be": _outcome(decision)}
        )

    def restore(self, request: Request, later: Callable[[Chore], None]) -> bytes:
        """This runs in audit mode too, since the pod may have been patched before the mode changed."""
        if request.subresource:
            decision = self._decide(request, self.config)  # only `mutate` denies, where the namespace enforces
            patch = decision.patch if decision else []
        else:
            patch = restore(request.pod, request.old_pod) if request.is_pod and request.operation == "UPDATE" else []
        later(partial(_record, request, "restore", Decision(request.pod, patch, [], [])))
        return respond(request, patch=patch)

    def _decide(self, request: Request, config: Config) -> Decision | None:
        """Returns None for a request that is not ours to judge."""
        if request.namespace == self.own_namespace:
            return None
        if request.is_pod and request.operation == "CREATE":
            return decide(request.pod, request.namespace, config, self.facts())
        if request.subresource == "ephemeralcontainers" and request.operation == "UPDATE":
            return decide_ephemeral(request.pod, request.old_pod, request.namespace, config, self.facts())
        return None


def log_bug(error: Exception) -> None:
    metrics.BUGS.inc()
    # The type and the frames, without the exception's text, which could quote a pod's env.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("review failed; this is a bug", extra={"error": type(error).__name__, "traceback": frames})


def _record(request: Request, mode: str, decision: Decision) -> None:
    """Count and log a decision. Only its codes are logged, since messages can quote a variable's value."""
    outcome, codes = _outcome(decision), _codes(decision.findings)
    _reviews(mode, outcome).inc()
    for code in codes:
        _findings(mode, code).inc()
    fields = {
        "uid": printable(request.uid),
        "namespace": printable(request.namespace),
        "pod": printable(request.pod_name),
        "mode": mode,
        "dryRun": request.dry_run,
        "outcome": outcome,
        "findings": codes,
    }
    log.info("decision", extra=fields)


def _audit_annotations(decision: Decision) -> dict[str, str]:
    """For the API server's audit log."""
    return {"findings": ",".join(_codes(decision.findings))} if decision.findings else {}


def _outcome(decision: Decision) -> str:
    if decision.denials:
        return "denied"
    if decision.patch:
        return "patched"
    return "invalid" if any(finding.code is INVALID_POD for finding in decision.findings) else "unchanged"


def _codes(findings: list[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.code.name for finding in findings))


def _gravest_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -SEVERITIES.index(finding.code.severity))


def _line(finding: Finding, *, applied: bool) -> str:
    return f"{finding.message(applied=applied)} [{finding.code.name}]"
