"""Times `python -m lte.main` in this checkout beside an earlier revision of it."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from experiments.benchmark.measures import Result, Size
from lte.errors import UserError

_ROOT, _ROUNDS = Path(__file__).parents[2], 2


def _steps_per_second(checkout: Path, size: Size, seconds: float) -> float:
    """Trains, and counts the checks in `metrics.jsonl`. Up to the first, it compiles."""
    spec, overrides = size
    with tempfile.TemporaryDirectory() as folder:
        words = [f"--config={spec}", f"--workdir={folder}"]
        words += [f"--config.{key}={value}" for key, value in overrides.items()]
        log, times = Path(folder, "metrics.jsonl"), list[float]()
        with subprocess.Popen(
            [sys.executable, "-m", "lte.main", *words], cwd=checkout, stderr=subprocess.DEVNULL
        ) as process:
            while len(times) < 2 or times[-1] - times[0] < seconds:
                if process.poll() is not None:
                    raise UserError(f"training {spec} in {checkout} ended before it was timed")
                if log.exists() and log.read_bytes().count(b"\n") > len(times):
                    times.append(time.perf_counter())
                time.sleep(0.02)
            process.terminate()
        first = json.loads(log.read_text().partition("\n")[0])
    return first["step"] * (len(times) - 1) / (times[-1] - times[0])


def beside(revision: str, size: Size, seconds: float) -> Result:
    """Times the whole loop of both, in turns, so that they share changes in the machine's pace."""
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", revision], cwd=_ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        rounds = [
            [_steps_per_second(checkout, size, seconds) for checkout in (Path(earlier), _ROOT)]
            for _ in range(_ROUNDS)
        ]
    old, new = np.mean(rounds, axis=0)
    return {"steps_per_second": new, "earlier_steps_per_second": old, "ratio": new / old}
