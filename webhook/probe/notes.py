"""Ids for a verdict's remarks, which a program can read. They are stored in pods, so an id never changes."""

OFF_THE_PATH = "off-the-path"  # the loader did not find the driver by itself
HARDWARE = "hardware"  # a health signal that the node's admin should hear of
NO_LIBRARY = "no-library"  # for a capability that somebody chose
NO_GRAPHICS = "no-graphics"  # no graphics libraries, which only our default asked for
ADVICE = "advice"  # any other warning that has a fix

WARNINGS = frozenset({OFF_THE_PATH, HARDWARE, NO_LIBRARY, ADVICE})  # these make a pass "passed, with a warning"
