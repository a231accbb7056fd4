"""Trains studies, and records their results in experiments/results/. The same command resumes.

python -m experiments.reproduce STUDY...
"""

from pathlib import Path

from absl import flags

import lte
from experiments.record import RESULTS, record
from experiments.studies import STUDIES
from lte.commands import absl_app
from lte.config import RunConfig, read_config
from lte.config.schema import SPEED_ONLY
from lte.config.values import fingerprint
from lte.errors import UserError, unknown
from lte.runs import files
from lte.sweeps.plan import make_plan


def identity(config: RunConfig) -> str:
    """Names a run by its settings, apart from those that change only how fast it trains."""
    return fingerprint(config, ignore=SPEED_ONLY)


def _check_copy(name: str, workdir: Path, copy: Path) -> None:
    """Runs of other settings would be drawn as if they were more seeds."""
    if copy.resolve() == workdir.resolve():
        raise UserError("--results and --workdir must be different folders")
    plans = (make_plan(lte.load_config(*sweep), workdir) for sweep in STUDIES[name])
    planned = {identity(job.config) for plan in plans for job in plan.jobs}
    stored = files.read_lines(copy / "runs.jsonl")
    if others := [run for run in stored if identity(read_config(run["settings"])) not in planned]:
        raise UserError(
            f"{copy} holds {len(others)} runs that are not of this study, such as "
            f"{others[0]['run']}: remove them, or choose another --results"
        )


def reproduce(name: str, workdir: Path, copy: Path) -> None:
    _check_copy(name, workdir, copy)
    for sweep in STUDIES[name]:
        outcome = lte.run_sweep(lte.load_config(*sweep), workdir)
        record(files.local_path(workdir), copy)
        if outcome.failed:
            raise UserError("\n".join(f"{p} failed: {why}" for p, why in outcome.failed.items()))


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs", "For the whole run folders.")
    flags.DEFINE_string("results", str(RESULTS), "For the small copies.")


def main(argv: list[str]) -> None:
    if not argv[1:]:
        raise UserError(f"name at least one study: {', '.join(STUDIES)}")
    for name in argv[1:]:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
    for name in argv[1:]:
        reproduce(name, Path(flags.FLAGS.workdir, name), Path(flags.FLAGS.results, name))
        print(Path(flags.FLAGS.results, name, "results.csv"))


if __name__ == "__main__":
    absl_app.run(main, define_flags, takes_arguments=True)
