"""Keeps a run or a sweep in experiments/results/ as three small files, or unpacks one again.

`results.csv` is the table. `runs.jsonl` has each run's settings and result, and `curves.jsonl` its
thinned metrics, a line for each run.

python -m experiments.record WORKDIR STUDY
python -m experiments.record --unpack WORKDIR STUDY...
"""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from absl import flags

from lte.commands import absl_app
from lte.config import flatten, read_config
from lte.config.schema import DEFAULTS
from lte.config.values import nest
from lte.errors import UserError
from lte.reports.csv_files import results_csv, to_csv
from lte.reports.gather import gather
from lte.reports.results import Entry
from lte.runs import files
from lte.runs.folder import ArmName, RunFolder

RESULTS = Path(__file__).parent / "results"
_UNPACKED = tempfile.TemporaryDirectory()
GAPS, SWEEP_GAPS = 200, 80  # The most gaps between the checks that a curve keeps.
_SWEEP_DETAILS = ("constant_guess", "literal_answers", "computed", "by_operation", "samples")


def _write_lines(path: Path, lines: list[dict[str, Any]]) -> None:
    files.write_whole(path, "".join(json.dumps(line) + "\n" for line in lines), durable=False)


def write_table(path: Path, rows: list[dict[str, Any]]) -> None:
    """Writes rows as CSV, for the experiments whose results are not runs."""
    files.write_whole(path, to_csv(rows))


def _rounded(content: Any) -> Any:
    return json.loads(json.dumps(content), parse_float=lambda text: float(f"{float(text):.4g}"))


def _brief(result: dict[str, Any]) -> dict[str, Any]:
    """Keeps only what a sweep's report needs of a result."""
    details = {k: _rounded(own) for k, own in result["test_details"].items() if k in _SWEEP_DETAILS}
    milestone = result.get("milestone")
    return result | {"test_details": details, "milestone": milestone and _brief(milestone)}


def _curve(folder: RunFolder, gaps: int) -> dict[str, list]:
    """Thins a run's metrics, and returns a column for each.

    The checks are evenly spaced back from the last, so thinning a curve again changes nothing.
    """
    seconds = {line["step"]: line["seconds"] for line in files.read_lines(folder.timing_file)}
    lines = [flatten(line) for line in folder.metrics()]
    stride = max(1, math.ceil((len(lines) - 1) / gaps))
    thinned = lines[::-stride][::-1]
    columns = {key: [line[key] for line in thinned] for key in (lines[0] if lines else ())}
    if seconds and lines:
        columns["seconds"] = [seconds[step] for step in columns["step"]]
    return _rounded(columns)


def unpack(study: Path, target: Path) -> None:
    """Makes a run folder, without checkpoints, for each recorded run, for `lte report`."""
    runs, curves = (files.read_lines(study / name) for name in ("runs.jsonl", "curves.jsonl"))
    for run, curve in zip(runs, curves, strict=True):
        folder = RunFolder(target / curve.pop("run"))
        folder.write_config(read_config(run["settings"]), durable=False)
        if "arm" in run:
            folder.write_arm(ArmName(name=run["arm"]))
        rows = zip(*curve.values(), strict=True)
        _write_lines(
            folder.metrics_file, [nest(dict(zip(curve, row, strict=True))) for row in rows]
        )
        if run["result"]:
            _write_lines(folder.result_file, [run["result"]])


def recorded(study: str, root: Path = RESULTS) -> list[Entry]:
    """Reads a study's runs."""
    unpack(root / study, folder := Path(tempfile.mkdtemp(dir=_UNPACKED.name)))
    if not (entries := gather(folder)):
        raise UserError(f"{study} has no results: run python -m experiments.reproduce {study}")
    return entries


def record(source: Path, study: Path, unfinished: bool = False) -> None:
    """Adds the finished runs below `source` to a study, in place of any earlier records."""
    runs, curves = (
        {line["run"]: line for line in files.read_lines(study / name)}
        for name in ("runs.jsonl", "curves.jsonl")
    )
    for entry in gather(source):
        if entry.result or unfinished:
            name, alone = entry.folder.path.name, entry.folder.path == source
            settings = {k: v for k, v in entry.settings.items() if v != DEFAULTS.get(k)}
            # The file is kept as it was written, where `entry.result` has been upgraded.
            stored = entry.result and files.read_json(entry.folder.result_file)
            result = _brief(stored) if stored and not alone else stored
            runs = {other: run for other, run in runs.items() if run["settings"] != settings}
            arm = {"arm": entry.arm.name} if entry.arm.name else {}
            runs[name] = {"run": name, **arm, "settings": settings, "result": result}
            curves[name] = {"run": name} | _curve(entry.folder, GAPS if alone else SWEEP_GAPS)
    if not runs:
        raise UserError(f"there is no finished run in {source}")
    _write_lines(study / "runs.jsonl", [runs[name] for name in sorted(runs)])
    _write_lines(study / "curves.jsonl", [curves[name] for name in sorted(runs)])
    with tempfile.TemporaryDirectory() as folder:
        unpack(study, Path(folder))
        table = results_csv(gather(Path(folder)), Path(folder))
    files.write_whole(study / "results.csv", table)


def define_flags() -> None:
    flags.DEFINE_bool("unfinished", False, "Record unfinished runs too.")
    flags.DEFINE_bool("unpack", False, "Write the studies into a new workdir.")


def main(argv: list[str]) -> None:
    if len(argv) < 3 or (len(argv) > 3 and not flags.FLAGS.unpack):
        raise UserError("give a run's or a sweep's folder, and then the name of the study")
    workdir, studies = files.local_path(argv[1]), [RESULTS / name for name in argv[2:]]
    if not flags.FLAGS.unpack:
        record(workdir, studies[0], flags.FLAGS.unfinished)
    elif workdir.exists() or not all(study.is_dir() for study in studies):
        raise UserError("--unpack needs the names of recorded studies, and a new workdir")
    else:
        for study in studies:
            unpack(study, workdir)


if __name__ == "__main__":
    absl_app.run(main, define_flags, takes_arguments=True)
