"""The state of one pod: its probe's verdicts, and why it did not start or crashed."""
