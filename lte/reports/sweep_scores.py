"""Scores every run of a sweep, and averages over the seeds: `lte evaluate --model=SWEEP`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lte.errors import UserError
from lte.inference.scorer import MEASURES
from lte.inference.trained import Model
from lte.log import log
from lte.reports.gather import gather
from lte.reports.results import axis_keys
from lte.reports.statistics import Points
from lte.reports.tables import Table, with_interval
from lte.runs import files
from lte.runs.exporting import load_model
from lte.runs.workdir import Workdir

Summary = dict[str, Any]


def _over_seeds(summaries: Sequence[Mapping[str, Any]]) -> Summary:
    values = {measure: [summary[measure] for summary in summaries] for measure in MEASURES}
    means = {measure: float(np.mean(own)) for measure, own in values.items()}
    intervals = {measure: Points(own).bounds(1) for measure, own in values.items()}
    return (
        {"seeds": len(summaries), "examples": summaries[0]["examples"]}
        | means
        | {"intervals": intervals}
    )


def evaluate_sweep(storage: Workdir, score: Callable[[Model, str], Summary], best: bool) -> Summary:
    """Scores each finished run of a sweep.

    Args:
      storage: The sweep's folder, already pulled.
      score: Takes a model and its run's name, and returns a summary, with or without `cells`.
      best: Whether to take each run's best checkpoint, and not its latest.

    Returns:
      `runs`, with each one's summary, and `groups`, with the mean and Student's 95% interval of the
      runs that differ only in the seed. For a grid, there is a group for each grid cell.
    """
    every = gather(files.local_path(storage.folder))
    if not (entries := [entry for entry in every if entry.outcome == "finished"]):
        raise UserError(f"{storage.folder} has no finished run")
    if len(entries) < len(every):
        log.warning("warning: runs that have not finished, left out: %d", len(every) - len(entries))
    storage.pull(checkpoints_of=[entry.folder.path for entry in entries])
    keys = [key for key in axis_keys(entries) if key != "seed"]
    runs, alike = [], dict[tuple, list[Summary]]()
    for entry in entries:
        name, label = entry.folder.path.name, entry.label(keys)
        summary = score(load_model(entry.folder.path, best), name)
        summary["model"] = str(storage.outside(entry.folder.path))
        runs.append({"run": name, "settings": label, "seed": entry.config.seed} | summary)
        for part in summary.get("cells", [summary]):
            cell = tuple((axis, part[axis]) for axis in ("length", "nesting") if axis in part)
            alike.setdefault((("settings", label), *cell), []).append(part)
    return {"groups": [dict(key) | _over_seeds(own) for key, own in alike.items()], "runs": runs}


def generators(summary: Summary) -> str:
    """Says in a sentence what drew a sweep's grids. Scores on a file have no generator."""
    names = sorted({run["generator"] for run in summary["runs"] if "generator" in run})
    return f"Generator: {'; '.join(names)}." if names else ""


def table(summary: Summary) -> Table:
    """Tabulates the `groups` of `evaluate_sweep`."""
    groups = summary["groups"]
    names = [name for name in groups[0] if name not in (*MEASURES, "intervals")]
    rows = [
        [
            *map(group.get, names),
            *(with_interval(group[m], group["intervals"][m]) for m in MEASURES),
        ]
        for group in groups
    ]
    title = f"Means over seeds, with 95% intervals. {generators(summary)}".strip()
    return Table(title, [*names, *MEASURES], rows)
