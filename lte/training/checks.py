"""A check: what it asks the model, the line of metrics that it logs, and what follows from it."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lte import curriculum
from lte.data import primer, sampling
from lte.data.codec import Sizes
from lte.errors import UserError
from lte.inference import decode
from lte.inference.scorer import Scorer, mark
from lte.tasks import Difficulty
from lte.training import final_test, schedule
from lte.training.run import Run
from lte.training.stack import Stack

Metrics = dict[str, Any]  # A line of metrics.jsonl.


class Answered(NamedTuple):
    """A set of examples, the same as padded tokens, and the model's answers to them."""

    examples: sampling.Examples
    questions: decode.Questions
    answers: decode.Answers


def held_out_sets(run: Run) -> dict[str, sampling.Examples]:
    """Draws what every check asks: the validation set, and any probes that the strategy wants."""
    config, target = run.config, run.config.task.target
    each = getattr(curriculum.STRATEGIES[config.curriculum.strategy], "probes", 0)
    validation = sampling.held_out(run.task, target, "validation", config.eval.validation_examples)
    if config.train.init_from:
        test = sampling.held_out(run.task, target, "test", config.eval.test_examples)
        for name, examples in {"validation": validation, "test": test}.items():
            if sampling.is_among(examples.program, run.trained_on).all():
                raise UserError(f"the model of train.init_from has trained on every {name} example")
    probes = {f"probes {n}": examples for n, examples in enumerate(run.source.probes(target, each))}
    return {"validation": validation} | probes


def _questions(run: Run, examples: sampling.Examples, sizes: Sizes) -> decode.Questions:
    codec = run.source.codec
    first = decode.pad_primer(codec, run.data.primer, primer.EXAMPLES_PER_ROW * sum(sizes))
    return decode.pad_questions(codec.encode(examples.program, examples.target), sizes, first)


def answer_checks(stack: Stack, runs: Sequence[Run]) -> dict[Run, dict[str, Answered]]:
    """Has a stack's models answer their checks' sets of examples, all runs at once."""
    answered: dict[Run, dict[str, Answered]] = {run: {} for run in runs}
    if not any(run.check_is_due for run in runs):
        return answered
    sizes = Sizes(*np.max([run.sizes for run in runs], axis=0).tolist())
    sets = [{"at_level": run.data.at_level} | run.held_out for run in runs]
    for name in dict.fromkeys(name for own in sets for name in own):
        asked = [own.get(name, own["validation"]) for own in sets]  # Padding for who lacks it.
        questions = [_questions(run, own, sizes) for run, own in zip(runs, asked, strict=True)]
        for index, answers in enumerate(
            stack.answer(questions, runs[0].source.codec.answer_in_trace)
        ):
            if name in sets[index]:
                answers = decode.with_answers(runs[index].source.codec, questions[index], answers)
                answered[runs[index]][name] = Answered(asked[index], questions[index], answers)
    return answered


def skills(probes: Sequence[Answered], target: Difficulty) -> np.ndarray:
    """Averages, at each difficulty, the probes' geometric mean probability of a true character."""
    total, count = np.zeros(target), np.zeros(target)
    for examples, questions, answers in probes:
        present = np.arange(len(questions.answers))[:, None] < questions.answer_size
        skill = np.exp(-np.mean(answers.loss, axis=0, where=present, dtype=float))
        np.add.at(total, (examples.length - 1, examples.nesting - 1), skill)
        np.add.at(count, (examples.length - 1, examples.nesting - 1), 1)
    return total / count.clip(1)


def _scores(run: Run, answered: Answered, held_out: bool) -> dict[str, Any]:
    """A file's rows are repeated to fill a set, and count once. Trained rows are not held out."""
    (examples, questions, answers), codec = answered, run.source.codec
    is_first = np.zeros(len(examples.program), bool)
    is_first[np.unique(examples.program, return_index=True)[1]] = True
    counted = is_first.copy() if run.config.task.data else np.ones_like(is_first)
    if held_out:
        counted &= ~sampling.is_among(examples.program, run.trained_on)
    scorer = Scorer().add(mark(questions, answers, codec.end_token).only(counted))
    if codec.trace:
        truths = sampling.traces(run.task, examples, run.config.task.target)
        written = np.array([codec.decode_trace(row).encode() for row in answers.trace.T])
        scorer.add_traces((written == truths)[counted])
    return scorer.scores() | {"distinct_examples": int((is_first & counted).sum())}


def _metrics(run: Run, answered: Mapping[str, Answered]) -> Metrics:
    progress, tally, train = run.progress, run.state.tally, run.config.train
    scored = max(int(tally.scored), 1)
    metrics: Metrics = {
        "step": progress.step,
        "examples_seen": progress.examples,
        "level": run.level._asdict(),
        "learning_rate": float(
            schedule.rates(train, progress, progress.step - 1, progress.examples)
        ),
        "train": {"loss": float(tally.loss) / scored, "char_accuracy": int(tally.correct) / scored},
        "at_level": _scores(run, answered["at_level"], held_out=False),
        "validation": _scores(run, answered["validation"], held_out=True),
    }
    if isinstance(curriculum.STRATEGIES[run.config.curriculum.strategy], curriculum.Curriculum):
        shares = np.ndenumerate(run.probabilities)  # The level alone does not say what it drew.
        metrics["shares"] = {f"{a + 1}x{b + 1}": round(float(p), 4) for (a, b), p in shares}
    return metrics


def _update_strategy(run: Run, metrics: Metrics, answered: Mapping[str, Answered]) -> None:
    name, target = run.config.curriculum.strategy, run.config.task.target
    if not isinstance(strategy := curriculum.STRATEGIES[name], curriculum.Curriculum):
        return
    probes = [own for key, own in answered.items() if key.startswith("probes")]
    check = curriculum.Check(
        metrics["step"], target, metrics, skills(probes, target) if probes else None
    )
    state = copy.deepcopy(run.progress.curriculum)
    state = strategy.update(strategy.start(target) if state is None else state, check)
    try:  # Through JSON at every check, so that a resumed run sees just what this one does.
        run.update(curriculum=json.loads(json.dumps(state)))
    except TypeError as error:
        raise UserError(
            f"the state of strategy {name!r} must fit in JSON; for arrays, use .tolist() ({error})"
        ) from error


def check(run: Run, answered: Mapping[str, Answered]) -> Metrics:
    """Logs a line of metrics, lets the curriculum act on it, and notes the best step so far."""
    run.update(primer=run.data.primer)
    run.checked_step, metrics = run.progress.step, _metrics(run, answered)
    run.folder.log(metrics, run.progress.seconds)
    train, at_level, validation = (
        metrics[name]["char_accuracy"] for name in ("train", "at_level", "validation")
    )
    if run.position == 0:  # Otherwise the run has ended within a block, and may be extended.
        run.progress = schedule.after_check(run.config, run.progress, train, at_level)
        _update_strategy(run, metrics, answered)
        if schedule.milestone_is_due(run.config.eval, run.progress):
            run.update(milestone=final_test.take_test(run))
    if validation > run.progress.best_accuracy:
        run.update(best_step=run.progress.step, best_accuracy=validation)
        run.checkpointer.unsaved_best = run.snapshot()
    return metrics
