"""Pure: cluster objects in, findings out. Importing each module of checks here makes `CHECKS` complete."""

from webhook.doctor.checks import CHECKS, Check, Finding

__all__ = ["CHECKS", "Check", "Finding"]
