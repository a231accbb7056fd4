"""A check: what it asks the model, the line of metrics that it logs, and what follows from it."""

import copy
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lte import curriculum
from lte.data import primer, sampling
from lte.errors import UserError
from lte.inference import decode
from lte.inference.scorer import Scorer, mark
from lte.tasks import Difficulty
from lte.training import final_test, schedule
from lte.training.run import Run
from lte.training.step import State, Tally

Record = dict[str, Any]  # A line of metrics.jsonl.


class Quiz(NamedTuple):
    """One of the sets of examples that a check asks, all of one size."""

    examples: sampling.Examples
    questions: decode.Questions


class Reply(NamedTuple):
    quiz: Quiz
    answers: decode.Answers


def _primer(run: Run) -> primer.Primer:
    if run.learner.layout != "streams":
        return ()
    return primer.draw_primer(run.feed.task, run.feed.codec, run.odds)


def quizzes(run: Run, widths: list[int]) -> dict[str, Quiz]:
    """Examples at the level and at the target, and any probes that the strategy asks for."""
    config, task, count = run.config, run.config.task, run.config.eval.validation_examples
    each = curriculum.get_curriculum(config.curriculum.strategy).probes
    sets = {
        "at_level": run.at_level(run.progress.step),
        "validation": run.feed.validation(task.target, count),
        **{f"probes {n}": p for n, p in enumerate(run.feed.probes(task.target, each, count))},
    }
    codec, (prompt, answer, trace) = run.feed.codec, widths
    first = decode.pose_primer(codec, _primer(run), primer.EXAMPLES_PER_ROW * sum(widths))
    return {
        name: Quiz(e, decode.pose(codec.encode(e.program, e.target), prompt, answer, first, trace))
        for name, e in sets.items()
    }


def skills(probes: list[Reply], target: Difficulty) -> np.ndarray:
    """At each difficulty, the mean over its probes of a character's geometric mean probability."""
    total, count = np.zeros(target), np.zeros(target)
    for (examples, questions), answers in probes:
        present = np.arange(len(questions.answers))[:, None] < questions.answer_size
        skill = np.exp(-np.mean(answers.loss, axis=0, where=present, dtype=float))
        np.add.at(total, (examples.length - 1, examples.nesting - 1), skill)
        np.add.at(count, (examples.length - 1, examples.nesting - 1), 1)
    return total / count.clip(1)


def _scores(run: Run, reply: Reply) -> dict[str, Any]:
    (examples, questions), answers, codec = reply.quiz, reply.answers, run.feed.codec
    scorer = Scorer().add(mark(questions, answers, codec.end_token))
    if codec.trace:
        truths = sampling.traces(run.feed.task, examples, run.config.task.target)
        written = np.array([codec.decode_trace(row).encode() for row in answers.trace.T])
        scorer.add_traces(written == truths)
    return scorer.scores()


def _record(run: Run, tally: Tally, replies: Mapping[str, Reply]) -> Record:
    config, progress, scored = run.config, run.progress, max(int(tally.scored), 1)
    last = np.array(progress.step - 1), np.array(progress.examples)
    record: Record = {
        "step": progress.step,
        "examples_seen": progress.examples,
        "level": run.level._asdict(),
        "learning_rate": float(schedule.rates(config.train, progress, *last)),
        "train": {"loss": float(tally.loss) / scored, "char_accuracy": int(tally.correct) / scored},
    }
    for name in ("at_level", "validation"):
        record[name] = _scores(run, replies[name])
    if curriculum.get_curriculum(config.curriculum.strategy).keeps_state:
        odds = np.ndenumerate(run.odds)  # The level alone does not say what it drew.
        record["shares"] = {f"{a + 1}x{b + 1}": round(float(share), 4) for (a, b), share in odds}
    return record


def _update_strategy(run: Run, record: Record, replies: Mapping[str, Reply]) -> None:
    name, target = run.config.curriculum.strategy, run.config.task.target
    strategy, state = curriculum.get_curriculum(name), copy.deepcopy(run.progress.curriculum)
    probes = [reply for key, reply in replies.items() if key.startswith("probes")]
    seen = curriculum.Check(
        record["step"], target, record, skills(probes, target) if probes else None
    )
    state = strategy.update(strategy.start(target) if state is None else state, seen)
    try:  # Through JSON at every check, so that a resumed run sees just what this one does.
        run.note(curriculum=json.loads(json.dumps(state)))
    except TypeError as error:
        raise UserError(
            f"the state of strategy {name!r} must fit in JSON; for arrays, use .tolist() ({error})"
        ) from error


def check(run: Run, state: State, tally: Tally, replies: Mapping[str, Reply]) -> Record:
    """Logs a line of metrics and, at the end of a block, lets the curriculum act on it."""
    run.note(primer=_primer(run))
    record = _record(run, tally, replies)
    run.folder.log(record, run.progress.seconds)
    if run.position:  # The run has ended between two checks.
        return record
    accuracy = {name: record[name]["char_accuracy"] for name in ("train", "at_level", "validation")}
    run.progress = schedule.after_check(
        run.config, run.progress, accuracy["train"], accuracy["at_level"]
    )
    _update_strategy(run, record, replies)
    if schedule.milestone_is_due(run.config.eval, run.progress):
        run.note(milestone=final_test.take_test(run, state))
    if accuracy["validation"] > run.progress.best_accuracy:
        run.note(best_step=run.progress.step, best_accuracy=accuracy["validation"])
        run.keeper.unsaved_best = run.snapshot(state)
    return record
