"""`make docs`: write the page of codes from their registries."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from webhook.faults.catalog.start_errors import START_CAUSES
from webhook.policy.engine import CODES
from webhook.probe.causes import CAUSES
from webhook.probe.main import EXIT_CODES
from webhook.report.codes import all_checks

PAGE = Path(__file__).parent / "reference" / "codes.md"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([f"`{code}`", *map(cell, rest)] for code, *rest in sorted(rows))]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(value: object) -> str:
    text = str(value).replace("|", r"\|").replace("<", r"\<").replace("$", r"\$")
    text = text.replace("{of_pod}", "").replace("{doubt}", "")  # these are often empty
    return re.sub(r"(?<!`)\{(\w+)\}", r"‹\1›", text)  # noqa: RUF001 - these quotes mark a placeholder


def page() -> str:
    findings = table(
        ["code", "severity", "deniable", "message"],
        ([c.name, c.severity, "yes" if c.deniable else "no", c.template(applied=True)] for c in CODES.values()),
    )
    causes = table(
        ["code", "verdict", "owner", "exit", "cause", "fix"],
        (
            [c.code, c.verdict, c.owner, EXIT_CODES[c.owner] if c.verdict == "failed" else 0, c.message, c.fix]
            for c in CAUSES.values()
        ),
    )
    checks = table(
        ["code", "severity", "says", "fix"], ([c.code, c.severity, c.text, c.fix] for c in all_checks().values())
    )
    errors = table(
        ["code", "owner", "report", "cause", "fix"],
        ([c.code, c.owner, "yes" if c.is_fault else "no", c.message, c.fix] for c in START_CAUSES.values()),
    )
    return f"""# Codes

<!-- Written from the source by `make docs`. Do not edit. -->

Codes are stable: alert on them, and match them in scripts. Their wording may change.

## Findings

What the [rules](configuration.md#the-rules) say about a pod. `info` marks a routine change, or a routine reason to
make none. A deniable code can be listed in the config's `deny`.

{findings}

## The probe

What [the probe](../design/probe.md) concludes. [`examples/job.yaml`](../../examples/job.yaml) acts on the exit codes.
`check-image` reports the `build-` codes too, with severities and exit codes of its own.

{causes}

## Doctor

What `doctor`, `audit` and `check` report, besides the findings and the probe's codes.

{checks}

## Start errors

The kubelet or the container runtime can refuse a GPU pod before any probe runs. These are their errors, and those of
NVIDIA's container toolkit, libnvidia-container, device plugin and DRA driver, and of HAMi. An error that matches no row
is shown as it is and called unknown.

- `doctor POD` gives a code for where the pod stopped, such as `pod-rejected-by-kubelet`. Its message has the cause, the
  code below, the owner and the node's own words.
- The Event `GpuPodCannotStart` has the same, for a pod that the webhook patched. None is written for an error that has
  nothing to do with GPUs, or for a sandbox or DRA error, which a pod's status does not show.
- An error marked as a report makes the healer test the node, and counts as `allocation-refused` or `runtime-refused`.

{errors}

### When gpu-admission is the cause

This is said only if the pod's `gpu-admission/changes` annotation shows that the webhook made the change.

| the webhook added | errors | what takes it back |
|---|---|---|
| `video` or `graphics` | `graphics-files-missing`, `capability-not-allowed`, `capability-misspelt`; \
the owner becomes `webhook` | `driverCapabilities: [compute, utility]` |
| the runtime class | `runtime-handler-missing`, `toolkit-not-installed`, `cgroup-driver-mismatch`; \
the owner stays `node` | `runtimeClassName: ""`, or the pod annotation `gpu-admission/skip: runtime-class` |
| the probe's container | any whose owner is `image`, which becomes `webhook` | another `probe.image` |
"""


if __name__ == "__main__":
    PAGE.write_text(page())
