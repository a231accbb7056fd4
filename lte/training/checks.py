"""A check: what it asks the model, the line of metrics that it logs, and what follows from it."""

import copy
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lte import curriculum
from lte.data import primer, sampling
from lte.data.codec import Sizes
from lte.errors import UserError
from lte.inference import decode
from lte.inference.answering.way import Work
from lte.inference.scorer import Scorer, mark
from lte.tasks import Difficulty, Task
from lte.training import final_test, schedule
from lte.training.chips import local_chip
from lte.training.devices import describe_device
from lte.training.run import Run
from lte.training.stack import Stack

Metrics = dict[str, Any]  # A line of metrics.jsonl.


class CheckSet(NamedTuple):
    """Examples that a check asks, with the task and the difficulty that bound their sizes."""

    examples: sampling.Examples
    task: Task
    difficulty: Difficulty


class Answered(NamedTuple):
    """A set of examples, the same as padded tokens, and the model's answers to them."""

    asked: CheckSet
    questions: decode.Questions
    answers: decode.Answers
    work: list[Work]


def held_out_sets(run: Run) -> dict[str, CheckSet]:
    """Draws what every check asks: validation sets, and any probes that the strategy wants."""
    config, target, sets = run.config, run.config.task.target, {}
    extras = {
        f"extra {name}": (config.task.generator, at) for name, at in config.eval.extras.items()
    }
    for name, (task, at) in ({"validation": (run.task, target)} | extras).items():
        sets[name] = CheckSet(
            sampling.held_out(task, at, "validation", config.eval.validation_examples), task, at
        )
        if run.trained_on.size:
            test = sampling.held_out(task, at, "test", config.eval.test_examples)
            for split, examples in {"validation": sets[name].examples, "test": test}.items():
                if sampling.is_among(examples.program, run.trained_on).all():
                    where = f"{split} example at {at.length}x{at.nesting}"
                    raise UserError(f"the model trains or has trained on every {where}")
    each = getattr(curriculum.STRATEGIES[config.curriculum.strategy], "probes", 0)
    for index, examples in enumerate(run.source.probes(target, each)):
        sets[f"probes {index}"] = CheckSet(examples, run.task, target)
    return sets


class Exam:
    """The sets of examples that a stack's next check asks, all runs at once.

    They go to the devices before the block trains, so that the models can answer right after it.
    """

    def __init__(self, stack: Stack, runs: Sequence[Run]) -> None:
        self._stack = stack
        self._sets = {
            run: {"at_level": CheckSet(run.data.at_level, run.task, run.config.task.target)}
            | run.held_out
            for run in runs
        }
        width = primer.EXAMPLES_PER_ROW * max(sum(run.sizes) for run in runs)
        primers = [decode.pad_primer(run.source.codec, run.data.primer, width) for run in runs]
        self._primers = stack.put(primers)
        self._questions: dict[str, list[decode.Questions]] = {}
        self._on_devices = []
        for name in dict.fromkeys(name for own in self._sets.values() for name in own):
            # A run that lacks a set is asked another, as padding.
            asked = {run: own.get(name, own["validation"]) for run, own in self._sets.items()}
            bounds = [run.config.task.max_sizes(*own[1:]) for run, own in asked.items()]
            sizes = Sizes(*np.max(bounds, axis=0).tolist())
            encoded = (run.source.codec.encode(*own.examples[:2]) for run, own in asked.items())
            questions = self._questions[name] = [decode.pad_questions(x, sizes) for x in encoded]
            programs = np.concatenate([own.examples.program for own in asked.values()])
            self._on_devices.append((runs[0].way.with_room(programs, sizes), stack.put(questions)))
        self._decoded: list[Any] = []

    def start(self) -> None:
        """Starts the models on their answers."""
        self._decoded = self._stack.answer(self._primers, self._on_devices)

    def answers(self) -> dict[Run, dict[str, Answered]]:
        """Waits for each run's answers to each of its sets. There are none without `start`."""
        answered: dict[Run, dict[str, Answered]] = {run: {} for run in self._sets}
        for (name, padded), stacked in zip(self._questions.items(), self._decoded, strict=False):
            each = zip(self._sets.items(), padded, self._stack.each(stacked), strict=True)
            for (run, sets), questions, decoded in each:
                if name in sets:
                    answers, work = run.way.read_out(questions, decoded)
                    answered[run][name] = Answered(sets[name], questions, answers, work)
        return answered


def skills(probes: Sequence[Answered], target: Difficulty) -> np.ndarray:
    """Averages, at each difficulty, the probes' geometric mean probability of a true character."""
    total, count = np.zeros(target), np.zeros(target)
    for (examples, *_), questions, answers, _ in probes:
        present = np.arange(len(questions.targets))[:, None] < questions.target_size
        skill = np.exp(-np.mean(answers.loss, axis=0, where=present, dtype=float))
        np.add.at(total, (examples.length - 1, examples.nesting - 1), skill)
        np.add.at(count, (examples.length - 1, examples.nesting - 1), 1)
    return total / count.clip(1)


def _scores(run: Run, answered: Answered, held_out: bool) -> dict[str, Any]:
    """A file's rows are repeated to fill a set, and count once. Trained rows are not held out."""
    ((examples, task, _), questions, answers, work), codec = answered, run.source.codec
    is_first = np.zeros(len(examples.program), bool)
    is_first[np.unique(examples.program, return_index=True)[1]] = True
    counted = is_first.copy() if isinstance(task, sampling.ListedTask) else np.ones_like(is_first)
    if held_out:
        counted &= ~sampling.is_among(examples.program, run.trained_on)
    scorer = Scorer().add(mark(questions, answers, codec.end_token).only(counted))
    is_right = run.way.mark_traces(map(bytes.decode, examples.program), work)
    scorer.add_matches("trace_match", itertools.compress(is_right, counted))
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
    if extras := run.config.eval.extras:
        metrics["extra"] = {name: _scores(run, answered[f"extra {name}"], True) for name in extras}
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
    dtype = local_chip().dtype(run.config.model.dtype)
    run.folder.log(metrics, run.progress.seconds, describe_device(), dtype)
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
