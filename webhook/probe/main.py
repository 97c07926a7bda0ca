"""The probe's command line: arguments in; a verdict, a termination message and an exit code out."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from webhook.probe import causes, remarks, termination, trial
from webhook.probe.causes import Cause
from webhook.probe.delivery import deliver
from webhook.probe.diagnosis import diagnose
from webhook.probe.evidence import Evidence
from webhook.probe.gather import gather
from webhook.probe.naming import name_gpus

# By who must fix the fault, for a Job's podFailurePolicy. They avoid sysexits.h (64 to 78) and the shell's (126 up).
EXIT_CODES = {"pod": 80, "node": 81, "unknown": 82}


def main(
    argv: Sequence[str],
    *,
    inline: bool = False,
    known: Evidence | None = None,
    on_retry: Callable[[], object] | None = None,
    after_pass: Callable[[Cause, Evidence], Cause] | None = None,
    keep_message: bool = False,
) -> int:
    """`inline`: this is the workload's container, and its command comes next. `after_pass` has the last word on a pass.

    `keep_message`: a warning must leave the termination message empty, for the kubelet to fill from the log.
    See `gather` for the other arguments.
    """
    parser = make_parser()
    options = parser.parse_args(argv)
    if options.deliver_only and not options.deliver_to:
        parser.error("--deliver-only needs --deliver-to")
    if options.deliver_to and not deliver(options.deliver_to):
        return 1
    if options.deliver_only:
        return 0

    probe = partial(_probe, options.timeout, known, inline, on_retry)
    cause, gpu, evidence = trial.run(probe) if options.trial else probe()
    if cause.verdict == "passed" and after_pass:
        with suppress(Exception):  # a bug of ours must not lose the pass
            cause = after_pass(cause, evidence)
    elif cause.verdict == "passed" and options.termination_log and not (inline or options.trial):
        cause = cause._replace(message=f"{cause.message}; the workload's image was not checked")

    if inline and cause.verdict == "passed" and not any(remarks.warnings(evidence, cause)):
        return 0  # the log is the workload's

    node = "" if inline else os.environ.get("NODE_NAME", "")  # inline, the variable is the workload's own
    message = termination.render(cause, node, gpu)
    is_news = cause.verdict == "failed" or (cause.code in causes.BUILD_OBJECTIONS and not keep_message)
    if options.termination_log and (is_news or not inline):  # inline, the file is the workload's
        _save(message, options.termination_log)
    in_container = inline or options.trial or options.termination_log
    text = termination.as_log_line(message) if in_container else message.rstrip()
    with suppress(OSError):  # the exit code is the verdict, whether or not anybody is reading
        print(_json(cause, node, gpu, evidence) if options.output == "json" else text, flush=True)
    fails = trial.holds_gpu(cause) if options.trial else cause.verdict == "failed"
    return EXIT_CODES[cause.owner] if fails and options.on_failure == "fail" else 0


def _probe(
    timeout: float, known: Evidence | None, inline: bool, on_retry: Callable[[], object] | None
) -> trial.Outcome:
    evidence, gpu = Evidence(), ""
    try:
        evidence = gather(timeout, known, inline=inline, on_retry=on_retry)
        cause = diagnose(evidence, inline=inline)
    except Exception as error:  # noqa: BLE001 - a bug of ours must not stop a pod
        cause = causes.PROBE_ERROR.seen(repr(error))
    if cause.verdict != "passed":
        with suppress(Exception):  # a bug in naming the GPU must not lose the verdict
            gpu = name_gpus(evidence)
    return trial.Outcome(cause, gpu, evidence)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpu-admission probe",
        description="Run a small CUDA kernel on every GPU that this container can see.",
        epilog="Exits 0 if passed or inconclusive, 80 for the pod's fault, 81 for the node's, "
        "82 if it cannot tell whose.",
    )
    add = parser.add_argument
    add("-o", "--output", choices=("text", "json"), default="text", help="default: text")
    add("--timeout", type=_seconds, default=120.0, metavar="S", help="seconds for all GPUs; default: 120")
    add("--on-failure", choices=("fail", "warn"), default="fail", help="warn reports a fault but exits 0")
    add("--termination-log", metavar="PATH", help="also write the verdict here, for the kubelet")
    add("--trial", action="store_true", help="probe until 3 runs pass, or 10 after a failure; the pod's fault exits 0")
    add("--deliver-to", metavar="DIR", help="first copy the probe here, for another container; needs our image")
    add("--deliver-only", action="store_true", help="stop after that")
    return parser


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above zero")


def _save(message: str, path: str) -> None:
    try:
        with open(path, "w", encoding="ascii") as log:  # noqa: PTH123 - pathlib is slow to import
            log.write(message)
    except OSError as error:
        print(f"cannot write the termination message: {error}", file=sys.stderr)


def _json(cause: Cause, node: str, gpu: str, evidence: Evidence) -> str:
    import json  # imported late, since the probe in a pod prints text and must start fast

    details = {
        "node": node,
        "gpu": gpu,
        "warnings": list(remarks.warnings(evidence, cause)),
        "evidence": _as_json_value(evidence),
    }
    return json.dumps(cause._asdict() | details, indent=2)


def _as_json_value(value: object) -> object:
    """Turn named tuples into dicts, since `json` would write them as lists."""
    if hasattr(value, "_asdict"):
        return {name: _as_json_value(field) for name, field in value._asdict().items()}
    return [_as_json_value(item) for item in value] if isinstance(value, tuple) else value
