"""Make the commands in a pod's fix run as printed, once pods with the same cause have been grouped."""

import re

_NEEDS_A_POD = re.compile(r"kubectl (logs(?= (-c|-p|--previous)\b)|describe pod(?=`))")
# Left in a fix when doctor could not see that the node exists. Whoever may not read nodes may not test one either.
_UNNAMED_TEST = "`gpu-admission nodes --test NODE`"
_ADMINS_TEST = "a test of the pod's node by the cluster's admin (see `gpu-admission nodes --help`)"


def runnable(fix: str, pod: str, namespace: str) -> str:
    """`pod` is one that exists, so the API server has checked that its name is safe in a shell; or it is empty."""
    if pod:
        fix = _NEEDS_A_POD.sub(lambda command: f"{command[0]} {pod} -n {namespace}", fix)
    return fix.replace(_UNNAMED_TEST, _ADMINS_TEST)
