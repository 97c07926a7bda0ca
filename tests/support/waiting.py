"""Wait for a condition, not for a guessed time."""

import time


def wait_for(condition, timeout=15.0, what=None, interval=0.05):
    """The first true value of `condition()`. Raises TimeoutError, naming `what`, if none comes."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what or condition}; last saw {value!r}")
        time.sleep(interval)
    return value
