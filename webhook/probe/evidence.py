"""What the probe saw: plain values, with no judgement in them."""

from typing import NamedTuple


class Failure(NamedTuple):
    """A driver call that returned an error."""

    call: str
    result: int  # a CUresult
    name: str = ""  # the driver's own name for the result; the toolkit's stub gives none


class Device(NamedTuple):
    ordinal: int
    model: str = ""
    failure: Failure | None = None
    wrong_values: int = 0


class Evidence(NamedTuple):
    library: str = ""  # the name that loaded
    load_errors: tuple[tuple[str, str], ...] = ()  # (name, the loader's words) for each that did not
    failure: Failure | None = None  # before any device was reached
    devices: tuple[Device, ...] = ()
    file_errors: tuple[tuple[str, int], ...] = ()  # (device file, errno), looked at after a failure

    finished: bool = False
    pending_call: str = ""  # entered and not returned from
    timed_out_after: float | None = None
    exit_code: int | None = None  # of the child; negative for a signal
    probe_error: str = ""
