"""How soon `check` answers, and how its time grows with the number of files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.measure import Result, interleaved

START_ROUNDS, GROWTH_ROUNDS = 15, 3
FEW, MANY = 200, 2000  # enough that starting up does not hide the growth

MANIFEST = """\
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: example.com/train:1
          env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
          resources: {limits: {nvidia.com/gpu: 2, memory: 8Gi}}
        - name: logs
          image: example.com/logs:1
"""


def results():
    with tempfile.TemporaryDirectory() as directory:
        # Both rivals run from compiled bytecode, as they do once installed.
        env = os.environ | {"PYTHONPYCACHEPREFIX": f"{directory}/bytecode", "PYTHONDONTWRITEBYTECODE": ""}

        def python(*arguments):
            return lambda: subprocess.run([sys.executable, *arguments], env=env, stdout=subprocess.DEVNULL, check=True)

        def check(files):
            folder = Path(directory, str(files))
            folder.mkdir()
            for number in range(files):
                (folder / f"{number}.yaml").write_text(MANIFEST)
            return python("-m", "webhook", "check", "--fail-on", "error", folder)

        one, imports = _medians(check(1), python("-c", "import pydantic, typer"), START_ROUNDS)
        basis = f"median of {START_ROUNDS}; {one * 1000:.0f} ms against {imports * 1000:.0f} ms"
        yield Result("check of one file, against importing pydantic and typer", one / imports, "x", 3, basis)

        many, few = _medians(check(MANY), check(FEW), GROWTH_ROUNDS)
        basis = f"median of {GROWTH_ROUNDS}; {MANY:,} files in {many:.2f} s, {FEW} in {few:.2f} s"
        yield Result("check of ten times the files", many / few, "x", 12, basis)


def _medians(first, second, rounds):
    seconds = interleaved({"first": first, "second": second}, rounds, warm_up=1)
    return median(seconds["first"]), median(seconds["second"])
