"""`make bench`, or `python -m bench [NAME...]`: run each module's `results()`. Exits 1 if a target is missed."""

import importlib
import pkgutil
import sys

import bench
from tests.support.tools import Unavailable

NAMES = [
    module.name.removeprefix("bench_") for module in pkgutil.iter_modules(bench.__path__) if "bench_" in module.name
]


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no benchmark {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}")
    missed = False
    for name in names or NAMES:
        try:
            for result in importlib.import_module(f"bench.bench_{name}").results():
                missed |= not result.holds
                print(result, flush=True)
        except Unavailable as reason:
            print(f"NOT MEASURED {name}: {reason}", flush=True)
    return int(missed)


sys.exit(main(sys.argv[1:]))
