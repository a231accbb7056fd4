"""Scores a run on the test split, and writes its result."""

from typing import Any

from lte.data import sampling
from lte.inference.breakdown import evaluate_examples
from lte.inference.scorer import MEASURES
from lte.inference.trained import Model
from lte.runs import files
from lte.training.devices import describe_device
from lte.training.run import Run
from lte.training.step import State


def take_test(run: Run, state: State) -> dict[str, Any]:
    task, count = run.config.task, run.config.eval.test_examples
    model = Model(run.config, task.codec, state.weights, primer=run.progress.primer)
    examples = sampling.held_out(run.feed.task, task.target, "test", count)
    details = evaluate_examples(model, examples.rows())
    names = [name for name in ("examples", *MEASURES, "trace_match") if name in details]
    return {
        "step": run.progress.step,
        "examples_seen": run.progress.examples,
        "test": {name: details.pop(name) for name in names},
        "test_details": details,
    }


def finish(run: Run, state: State) -> None:
    run.keeper.start_saving(run.snapshot(state))
    progress = run.progress
    result = take_test(run, state) | {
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
    run.keeper.wait()
    files.write_json(run.folder.result_file, result)
