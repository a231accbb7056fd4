"""Scores a run on the test split, and writes its result."""

from typing import Any

from lte.data import sampling
from lte.inference.breakdown import evaluate_examples
from lte.inference.scorer import MEASURES
from lte.model.numerics import standard_numerics
from lte.runs import files
from lte.runs.status import is_cut_short
from lte.tasks import Difficulty, Task
from lte.training.devices import describe_device
from lte.training.run import Run


def take_test(run: Run) -> dict[str, Any]:
    """Scores the run's current model on test examples, at its target and at `eval.extra`."""
    config, model = run.config, run.model()

    def test(task: Task, difficulty: Difficulty) -> tuple[dict[str, Any], dict[str, Any]]:
        examples = sampling.held_out(task, difficulty, "test", config.eval.test_examples)
        details = evaluate_examples(model, examples)
        names = [name for name in ("examples", *MEASURES, "trace_match") if name in details]
        return {name: details.pop(name) for name in names}, details

    scores, details = test(run.task, config.task.target)
    extra = {name: test(config.task.generator, at)[0] for name, at in config.eval.extras.items()}
    return {
        "step": run.progress.step,
        "examples_seen": run.progress.examples,
        "test": scores,
        "test_details": details,
        "extra": extra,
    }


@standard_numerics()
def finish(run: Run) -> None:
    """Tests a run that has ended, and writes `result.json` once its last save is done."""
    progress = run.progress
    result = take_test(run) | {
        "seconds": progress.seconds,
        "skipped": progress.skipped / progress.drawn if progress.drawn else None,
        "parameters": run.step_config.network.size(),
        "stop_reason": run.stop_reason,
        "device": describe_device(),
        "dtypes": sorted(run.folder.dtypes()),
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
