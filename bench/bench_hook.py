"""What the loader hook costs a program that it does not probe: a loop of library calls, under two glibcs."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import Result, interleaved
from tests.unit.probe.workloads import old_glibc_flags
from webhook.probe.inline import bundle
from webhook.probe.inline.delivery import HOOK

ROUNDS = 15
CALLS = 100_000_000
# The call does next to nothing, so that any cost of reaching it through the PLT shows in full.
LOOP = f"""
#include <stdlib.h>
int main(void) {{
    volatile long result; /* or the compiler drops the call */
    for (long i = 0; i < {CALLS}; i++) result = labs(i);
    return getenv("LD_AUDIT") != NULL;
}}
"""


def results():
    with tempfile.TemporaryDirectory() as directory:
        kit = Path(directory)
        bundle.build_launcher(bundle.find(), kit)
        environments = {"bare": {}, "hooked": {"LD_AUDIT": str(kit / HOOK), "GPU_ADMISSION_HOOK": "--timeout 120"}}
        for glibc, flags in {"this machine's glibc": [], "glibc 2.17": old_glibc_flags()}.items():
            build = ["cc", "-fno-builtin", "-w", *flags, "-xc", "-", "-o", kit / "loop"]
            subprocess.run(build, input=LOOP, text=True, check=True)
            if b"labs" not in (kit / "loop").read_bytes():
                raise RuntimeError("the loop makes no library call, so its time means nothing")
            run = partial(subprocess.run, [kit / "loop"], check=True)
            seconds = interleaved({name: partial(run, env=env) for name, env in environments.items()}, ROUNDS)
            bare, hooked = min(seconds["bare"]), min(seconds["hooked"])
            basis = f"{CALLS:,} calls and the start: {hooked:.3f} s against {bare:.3f} s, the best of {ROUNDS}"
            yield Result(f"library calls under the loader hook, {glibc}", hooked / bare, "x", 1.05, basis)
