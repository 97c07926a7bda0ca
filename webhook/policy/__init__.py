"""The engine: (pod, config, facts) -> Decision. Pure: no I/O, no clock."""
