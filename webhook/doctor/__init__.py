"""Pure: cluster objects in, findings out. Importing each module of checks here makes `CHECKS` complete."""

from webhook.doctor import audit, chain, reachability, workload  # noqa: F401 - between them, they import every check
from webhook.doctor.checks import CHECKS, Check, Finding

__all__ = ["CHECKS", "Check", "Finding"]
