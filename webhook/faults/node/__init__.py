"""The state of one node: its trials, the failures that pods report, and the pods that it refused."""
