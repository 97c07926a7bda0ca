"""What admission would say about one pod in a manifest, as far as the manifest shows that pod."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from jsonpointer import resolve_pointer

from webhook.lint.misplaced import Placed, old_claims
from webhook.lint.placeholders import BARE_WORD, PLACEHOLDER, Repaired, has_placeholder, is_yaml_word, repair
from webhook.policy import findings as engine
from webhook.policy.cluster.facts import Facts
from webhook.policy.config import Config
from webhook.policy.demand import LAYER_ANNOTATIONS, is_layer_resource
from webhook.policy.engine import INVALID_POD, Decision, decide
from webhook.policy.rules import bypasses, container_advice, driver_capabilities, visible_devices
from webhook.policy.rules.misspelt_resources import MISSPELT
from webhook.report.codes import check
from webhook.report.finding import Finding

IN_PART = check(
    "checked-in-part",
    "info",
    "{reason}, so what its containers state was checked, but not what the pod may lack",
    "check the rendered manifest, or `audit` the pods that it becomes",
)

# The findings that rest on what a container states. The others rest on an absence, which a part of a pod cannot show.
_SHOWN_BY_A_PART = frozenset(
    code.name
    for code in (
        visible_devices.REMOVED,
        visible_devices.DISABLED,
        visible_devices.INDIRECT,
        visible_devices.REFERENCED,
        visible_devices.UNDER_ENV_FROM,
        visible_devices.UNKNOWN_CLAIM,
        driver_capabilities.INCOMPLETE,
        container_advice.PRIVILEGED,
        container_advice.PRIVILEGED_UNDER_HAMI,
        container_advice.UNKNOWN_CAPABILITY,
        container_advice.HIDES_ALLOCATION,
        bypasses.BY_MOUNT,
        bypasses.BY_ANNOTATION,
        MISSPELT,
        INVALID_POD,
    )
)
_SHOWN_BY_WHOLE_CONTAINERS = (visible_devices.UNREQUESTED.name, visible_devices.HIDDEN.name)


class WrittenPod(NamedTuple):
    pod: dict[str, Any]
    namespace: str
    spelling_at: Callable[[str], str]  # the source text of the scalar at a pointer into the pod
    why_partial: str  # empty for a whole pod
    has_whole_containers: bool
    is_kustomized: bool


class Judged(NamedTuple):
    pod: Any  # as the engine read it, with no placeholder in its way
    findings: list[Placed]  # the pointers are into the pod
    is_gpu_pod: bool
    invalid: str  # the cause, if the engine could not read the pod


def judge(written: WrittenPod, config: Config, facts: Facts) -> Judged:
    decision = decide(written.pod, written.namespace, config, facts)
    repaired = Repaired(written.pod, {}, {})
    findings = list(old_claims(written.pod["spec"]))
    if _invalid(decision):
        repaired = repair(written.pod, written.spelling_at)
        findings += _repairs(written, repaired, config, is_denied=bool(decision.denials))
        decision = decide(repaired.pod, written.namespace, config, facts)
    findings += _findings(written, repaired, decision, config)
    if written.why_partial and decision.is_gpu_pod:
        findings.append(("", IN_PART.found(reason=written.why_partial)))
    return Judged(repaired.pod, findings, decision.is_gpu_pod, _invalid(decision))


def _invalid(decision: Decision) -> str:
    return next((str(found.details["cause"]) for found in decision.findings if found.code.name == INVALID_POD.name), "")


def _repairs(written: WrittenPod, repaired: Repaired, config: Config, *, is_denied: bool) -> Iterator[Placed]:
    for pointer, value in repaired.placeholders.items():
        yield pointer, PLACEHOLDER.found(value=value)
    reason = _reason_to_allow_invalid(written, config)
    for pointer, (word, meaning) in repaired.unquoted.items():
        if is_yaml_word(word, meaning):
            found = BARE_WORD.found(word=word, meaning=json.dumps(meaning))
            yield pointer, found._replace(severity="info") if reason or written.is_kustomized else found
        else:
            code = INVALID_POD._replace(
                text="{cause}, so the API server will refuse this pod", fix='quote it: "{word}"'
            )
            kind = "boolean" if isinstance(meaning, bool) else "number"
            invalid = code.at(pointer, cause=f"a bare `{word}` is a {kind} where text is needed", word=word)
            invalid = _as_unchecked(invalid, reason) if reason else invalid
            yield pointer, _worded(invalid, denied=is_denied and not reason)


def _findings(written: WrittenPod, repaired: Repaired, decision: Decision, config: Config) -> Iterator[Placed]:
    denials = {(denial.code.name, denial.pointer) for denial in decision.denials}
    unknown_variables = {}
    for finding in decision.findings:
        denied = (finding.code.name, finding.pointer) in denials
        if finding.code.change and not (decision.patch or denied):
            continue  # the manifest has been through `mutate`, so it has this change already
        if written.why_partial and not _is_shown(finding, written):
            continue
        if repaired.placeholders:  # a count of 1 stands in for each, so say nothing that rests on the count
            if finding.code == container_advice.HIDES_ALLOCATION:
                continue
            finding = finding._replace(details={**finding.details, "asked": "those it asked for"})
        if finding.code.name == INVALID_POD.name:
            if reason := _reason_to_allow_invalid(written, config):
                finding, denied = _as_unchecked(finding, reason), False
        elif has_placeholder(value := _variable_at(repaired.pod, finding.pointer).get("value")):
            unknown_variables[finding.pointer] = PLACEHOLDER.found(value=value)
            continue
        yield finding.pointer, _worded(finding, denied=denied)
    yield from unknown_variables.items()


def _is_shown(finding: engine.Finding, written: WrittenPod) -> bool:
    if finding.code.name in _SHOWN_BY_WHOLE_CONTAINERS:
        return written.has_whole_containers
    if finding.code == MISSPELT:  # a custom kind may well have a field `gpu` of its own
        return written.has_whole_containers or "/" in str(finding.details["resource"])
    return finding.code.name in _SHOWN_BY_A_PART and "$patch" not in _variable_at(written.pod, finding.pointer)


def _variable_at(pod: Any, pointer: str) -> dict[str, Any]:
    """The `env` entry that a finding points to, if it points to one."""
    entry = resolve_pointer(pod, pointer, None) if pointer.rpartition("/")[0].endswith("/env") else None
    return entry if isinstance(entry, dict) else {}


def _worded(finding: engine.Finding, *, denied: bool) -> Finding:
    """`check` prints one line a finding, so its message goes on to say what we would change, or else the fix."""
    if denied and finding.code.deniable:  # a denied pod is never patched, so the message promises no change
        cause = finding._replace(code=finding.code._replace(change="")).message()
        message = f"{cause}; the pod would be denied, as the config's deny lists this code"
        return finding.reported().with_message(message)._replace(severity="error", denied=True, repeats_fix=True)
    return finding.reported().with_message(finding.message(applied=False))._replace(denied=denied, repeats_fix=True)


def _as_unchecked(invalid: engine.Finding, reason: str) -> engine.Finding:
    return invalid._replace(code=INVALID_POD._replace(severity="info", text=f"{{cause}}; not checked: {reason}"))


def _reason_to_allow_invalid(written: WrittenPod, config: Config) -> str | None:
    """Why it should not fail the check, although it is not a valid pod."""
    if not _mentions_gpus(written.pod, config):
        return "it asks for no GPU"
    if written.why_partial:
        return f"{written.why_partial}; check the rendered manifest"
    return None


def _mentions_gpus(value: Any, config: Config) -> bool:
    """It looks at keys at any depth, because an invalid pod may have them in the wrong place."""
    if isinstance(value, list):
        return any(_mentions_gpus(item, config) for item in value)
    return isinstance(value, dict) and any(
        config.is_gpu_resource(key)
        or is_layer_resource(key)
        or key in ("resourceClaims", *LAYER_ANNOTATIONS)
        or _mentions_gpus(child, config)
        for key, child in value.items()
    )
