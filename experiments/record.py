"""Copies a run's or a sweep's small files, with the curves thinned, into experiments/results/."""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

from lte.reporting import results
from lte.store import files
from lte.store.run_folder import RunFolder

RESULTS = Path(__file__).parent / "results"
POINTS, SWEEP_POINTS = 50, 25
_SWEEP_DETAILS = ("constant_guess", "by_operation", "samples")


def _thin(lines: list[dict[str, Any]], points: int) -> list[dict[str, Any]]:
    """At most so many lines, evenly spaced back from the last."""
    return lines[:: -(1 + len(lines) // (points + 1))][::-1]


def _write_lines(path: Path, lines: list[dict[str, Any]]) -> None:
    files.write_whole(path, "".join(json.dumps(line) + "\n" for line in lines))


def _rounded(content: Any) -> Any:
    return json.loads(json.dumps(content), parse_float=lambda text: float(f"{float(text):.4g}"))


def record(source: RunFolder, target: RunFolder) -> None:
    """The copy is a run folder without checkpoints, which `lte report` can draw."""
    target.path.mkdir(parents=True, exist_ok=True)
    shutil.copy(source.config_file, target.path)
    shutil.copy(source.result_file, target.path)
    for log in (source.metrics_file, source.timing_file):
        _write_lines(target.path / log.name, _thin(files.read_lines(log), POINTS))


def _brief(result: dict[str, Any]) -> dict[str, Any]:
    details = {key: _rounded(result["test_details"][key]) for key in _SWEEP_DETAILS}
    milestone = result.get("milestone")
    return result | {"test_details": details, "milestone": milestone and _brief(milestone)}


def record_sweep(source: Path, target: Path) -> None:
    """Adds the finished runs to the copy, with only what a report needs, and tabulates it."""
    for entry in results.gather(source):
        if entry.result:
            copy = RunFolder(target / entry.folder.path.name)
            copy.path.mkdir(parents=True, exist_ok=True)
            shutil.copy(entry.folder.config_file, copy.path)
            _write_lines(copy.result_file, [_brief(entry.result)])
            _write_lines(copy.metrics_file, _rounded(_thin(entry.folder.metrics(), SWEEP_POINTS)))
    if entries := results.gather(target):
        files.write_whole(target / "results.csv", results.to_csv(entries, files.local_path(target)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.record", description=__doc__)
    parser.add_argument("workdir", type=Path, help="a finished run, or a sweep")
    parser.add_argument("name", help="of the copy")
    arguments = parser.parse_args()
    source, target = files.local_path(arguments.workdir), RESULTS / arguments.name
    if (source / "sweep.json").exists():
        record_sweep(source, target)
    else:
        record(RunFolder(source), RunFolder(target))


if __name__ == "__main__":
    main()
