"""The command line: arguments, wiring and output. Each command imports what it needs only when it runs."""
