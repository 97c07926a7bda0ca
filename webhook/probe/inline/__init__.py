"""Carry the probe into a workload's own container, and watch its GPU there."""
