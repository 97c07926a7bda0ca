"""The command line: arguments, wiring and output. Each command imports what it needs only when it runs."""

from webhook.cli.app import main

__all__ = ["main"]
