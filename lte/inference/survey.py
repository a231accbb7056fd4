"""What to warn of in an answer: that the model is weak on such programs, or wrote it in doubt.

Nothing here looks at the true answer.
"""

import dataclasses
import functools
import re

import numpy as np

from lte import curriculum
from lte.data import sampling
from lte.inference.attempts import Attempt
from lte.inference.breakdown import evaluate_examples, score_examples
from lte.inference.experience import TRACE_STEP, excess
from lte.inference.trained import BEYOND, RELIABLE, Model
from lte.tasks import Difficulty
from lte.tasks.language.reading import Region

WEAK = 0.9  # The share of exact answers below which a prediction gets a warning.
UNSURE = 0.9  # The same for the probability of any one character that the model wrote.
_EXAMPLES, _LEAST = 6000, 20  # In all, and in a region that is judged.


def _region(model: Model, program: str) -> str:
    """Names a program's region, without the size of its numbers where that makes no difference."""
    region = model.task.region(program) if model.task.region else ""
    return region.kind if isinstance(region, Region) and model.reads_any_length else str(region)


def _far_beyond(model: Model) -> dict[str, float]:
    """Scores a good model that reads programs whole on far larger ones than it has trained on."""
    is_good = model.notes.get("test", {}).get("exact_match", 0) >= RELIABLE
    if not (is_good and model.network.whole_reader and model.task.with_options):
        return {}
    shares = []
    for shape in {"chain", model.config.task.shape}:
        task = dataclasses.replace(model.config.task, shape=shape, max_multiplier=999_999).generator
        examples = sampling.held_out(task, Difficulty(12, task.limit.nesting), "validation", 128)
        shares.append(evaluate_examples(model, examples)["exact_match"])
    return {BEYOND: round(min(shares), 3)}


def survey(model: Model) -> dict[str, float]:
    """Measures the share of exact answers in each region of the task, on validation examples."""
    task, target, rng = model.task, model.config.task.target, np.random.default_rng(0)
    if task.region is None:
        return {}
    model = dataclasses.replace(model, survey=_far_beyond(model))
    draw = functools.partial(sampling.draw, task, rng, curriculum.mix(target, target, 1))
    halves = (draw(_EXAMPLES // 2, "validation", redraw) for redraw in (False, True))
    totals = score_examples(
        model, sampling.joined(halves), lambda row: [_region(model, row.program)]
    )
    judged = {region: own.overall for region, own in totals.items() if own.count >= _LEAST}
    shares = {region: round(own.scores()["exact_match"], 3) for region, own in judged.items()}
    return dict(sorted(shares.items())) | model.survey


def _weakness(model: Model, program: str) -> list[str]:
    if model.survey:
        region = _region(model, program)
        share, where = model.survey.get(region, 1), f"programs like this ({region})"
    else:
        share, where = model.notes.get("test", {}).get("exact_match", 1), "its own test examples"
    return [f"this model is weak here: it gets {share:.1%} of {where} right"] * (share < WEAK)


def _doubts(model: Model, attempt: Attempt) -> list[str]:
    if attempt.is_cut_off:
        return [f"its trace was cut off at {len(attempt.trace or ''):,} characters, with no answer"]
    if not attempt.prediction:
        return ["it gave no answer"]
    if attempt.trace and model.task.trace:
        *steps, rest = attempt.trace.split(",")
        if rest or not all(re.fullmatch(model.task.trace.step_pattern, step) for step in steps):
            return ["its trace is malformed"]
        if longer := excess({TRACE_STEP: len(steps)}, model.experience):
            return longer
    least = min(attempt.step_confidence, *attempt.confidence)
    doubt = f"it was only {int(100 * least)}% sure of a character of its steps or its answer"
    return [doubt] * (least < UNSURE)


def warnings_for(model: Model, program: str, attempt: Attempt) -> list[str]:
    """Lists the reasons to distrust an answer, beyond how its program is unlike training's."""
    return _weakness(model, program) + _doubts(model, attempt)
