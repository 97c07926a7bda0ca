"""Keep work off a broken GPU. The planner is pure: (nodes, reports, trials, now) -> actions.

`world` has the types that go in and out. `sweeps` decides about the trials for one resource of one node, `plan` about
the whole cluster, and `trial_pod` builds a trial. `faults/node/trials.py` explains trials, holds and sweeps.
"""
