"""Scores a run on the test split, and writes its result."""

from typing import Any

from lte.data import sampling
from lte.inference.breakdown import evaluate_examples
from lte.inference.scorer import MEASURES
from lte.runs import files
from lte.runs.status import is_cut_short
from lte.training.devices import describe_device
from lte.training.run import Run


def take_test(run: Run) -> dict[str, Any]:
    """Scores the run's current model on test examples at its target."""
    target, count = run.config.task.target, run.config.eval.test_examples
    details = evaluate_examples(run.model(), sampling.held_out(run.task, target, "test", count))
    names = [name for name in ("examples", *MEASURES, "trace_match") if name in details]
    return {
        "step": run.progress.step,
        "examples_seen": run.progress.examples,
        "test": {name: details.pop(name) for name in names},
        "test_details": details,
    }


def finish(run: Run) -> None:
    """Saves a run that has ended, tests it, and writes `result.json`."""
    run.save()
    progress = run.progress
    result = take_test(run) | {
        "seconds": progress.seconds,
        "stop_reason": run.stop_reason,
        "device": describe_device(),
        "alphabet": run.config.task.codec.alphabet,
        "best_step": progress.best_step or progress.step,
        "milestone": progress.milestone,
        "init_from": progress.init_from,
        "data_checksum": progress.data_checksum,
        "budget_changed_at": progress.budget_changed_at,
    }
    result["cut_short"] = is_cut_short(run.config, result)
    run.checkpointer.wait()
    files.write_json(run.folder.result_file, result)
    run.is_over = True
