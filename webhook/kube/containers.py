"""Types for a container in a pod's spec. `objects.py` gives the conventions."""

from typing import Any, TypedDict

Quantities = dict[str, object]  # by resource name; a manifest may hold anything here, so use `parse_quantity`


class Named(TypedDict, total=False):
    name: str


class Variable(Named, total=False):
    value: str | None
    valueFrom: dict[str, Any] | None


class VariableSource(TypedDict, total=False):
    prefix: str | None


class Mount(Named, total=False):
    mountPath: str
    readOnly: bool | None


class ClaimUse(Named, total=False):
    request: str | None


class Resources(TypedDict, total=False):
    limits: Quantities | None
    requests: Quantities | None
    claims: list[ClaimUse] | None


class SecurityContext(TypedDict, total=False):
    """A container's or a pod's. `check_shape` does not check these fields, so they may hold anything."""

    privileged: object
    runAsUser: object
    runAsGroup: object
    seccompProfile: object


class ContainerSpec(Named, total=False):
    image: str | None
    command: list[str | None] | None
    args: list[str | None] | None
    env: list[Variable] | None
    envFrom: list[VariableSource] | None
    resources: Resources | None
    restartPolicy: str | None
    securityContext: SecurityContext | None
    terminationMessagePath: str | None
    volumeMounts: list[Mount] | None
    terminationMessagePolicy: object
    lifecycle: object
    startupProbe: object
    livenessProbe: object
    readinessProbe: object
