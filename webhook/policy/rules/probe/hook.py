"""The loader hook in a pod: the variables that make glibc's loader start the probe, where there is no command to wrap.

`probe/hook.c` reads them, and takes them out again before the workload runs.
"""

import re
from collections.abc import Iterator

from webhook.kube.containers import ContainerSpec
from webhook.kube.pod import containers_of, literal, may_import, refers_to, variable
from webhook.kube.pods import PodSpec
from webhook.policy.config import Probe
from webhook.policy.context import Context
from webhook.policy.patch.editor import Editor, Slot
from webhook.policy.rules.probe import delivery

_AUDIT, _OPTIONS, _REPLACED = "LD_AUDIT", "GPU_ADMISSION_HOOK", "GPU_ADMISSION_LD_AUDIT"
_LIBRARY = "loader-hook.so"
# Each variable, and the values by which it is recognised as ours.
VARIABLES = {
    _AUDIT: re.compile(f"{delivery.DIRECTORY_PATTERN}/{re.escape(_LIBRARY)}"),
    _OPTIONS: re.compile("--timeout .*", re.DOTALL),
    _REPLACED: re.compile(re.escape(f"$({_AUDIT})")),
}


def why_not(spec: PodSpec, container: ContainerSpec, context: Context) -> str | None:
    """Why a container with no command may not have the hook."""
    if not context.policy.probe.loader_hook:
        return "probe.loaderHook is off"
    if context.placement == "init":
        return "the placement init does not use the loader hook"
    if spec.get("shareProcessNamespace") or spec.get("hostPID"):  # the hook knows the entrypoint by its being PID 1
        return "the loader hook cannot find its first process in a shared process namespace"
    used = next((name for name in VARIABLES if variable(container, name) or refers_to(container, name)), None)
    return used and f"it uses {used}, which the loader hook needs"


def add(pod: Editor, name: str, settings: Probe, *, warn: bool) -> None:
    container = pod.container(name)
    options = " ".join(delivery.inline_flags(container, settings, warn=warn))
    if may_import(container, _AUDIT):  # ours would win over one from `envFrom`, so save that for the hook to put back
        pod.set_variable(name, _REPLACED, f"$({_AUDIT})")
    pod.set_variable(name, _OPTIONS, options)
    pod.set_variable(name, _AUDIT, f"{delivery.mount_in(pod, name)}/{_LIBRARY}")


def options_of(container: ContainerSpec) -> list[str]:
    """The probe's options in a hooked container. Empty for any other."""
    ours = _our_variables(container)
    return ours[_OPTIONS].split(" ") if _AUDIT in ours and _OPTIONS in ours else []


def is_hooked(container: ContainerSpec) -> bool:
    return bool(options_of(container))


def slots_in(spec: PodSpec) -> Iterator[Slot]:
    for container in containers_of(spec):
        for name in _our_variables(container):
            yield Slot(container["name"], "env", name)


def _our_variables(container: ContainerSpec) -> dict[str, str]:
    stated = {entry["name"]: literal(entry) or "" for entry in container.get("env") or () if entry["name"] in VARIABLES}
    return {name: value for name, value in stated.items() if VARIABLES[name].fullmatch(value)}
