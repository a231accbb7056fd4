"""What to warn of in an answer: that the model is weak on such programs, or wrote it in doubt.

Nothing here looks at the true answer.
"""

import dataclasses

import numpy as np

from lte import curriculum
from lte.data import sampling
from lte.inference.answering.way import Attempt
from lte.inference.breakdown import evaluate_examples, score_examples
from lte.inference.trained import BEYOND, RELIABLE, Model
from lte.tasks import Difficulty
from lte.tasks.language.reading import Region

WEAK = 0.9  # The share of exact answers below which a prediction gets a warning.
_EXAMPLES, _LEAST = 6000, 20  # In all, and in a region that is judged.


def _region(model: Model, program: str) -> str:
    """Names a program's region, without the size of its numbers where that makes no difference."""
    region = model.task.region(program) if model.task.region else ""
    return region.kind if isinstance(region, Region) and model.reads_any_length else str(region)


def _far_beyond(model: Model) -> dict[str, float]:
    """Scores a good model that reads programs whole on far larger ones than it has trained on."""
    is_good = model.notes.get("test", {}).get("exact_match", 0) >= RELIABLE
    if not (is_good and model.way.may_take_any_size and model.task.with_options):
        return {}
    own, shares = dataclasses.replace(model.config.task, max_multiplier=999_999), []
    tasks = {own, own.of_one_pass} if own.one_pass else {own}
    tasks |= {dataclasses.replace(one, shape="chain") for one in tasks if one.name == "program"}
    for task in (config.generator for config in tasks):
        examples = sampling.held_out(task, Difficulty(12, task.limit.nesting), "validation", 128)
        shares.append(evaluate_examples(model, examples)["exact_match"])
    return {BEYOND: round(min(shares), 3)}


def _examples(model: Model) -> sampling.Examples:
    """Draws validation examples of every kind and difficulty that a model has trained on."""
    own, rng = model.config.task, np.random.default_rng(0)
    kinds = [(model.task, own.target)]
    if own.one_pass:
        kinds.append((own.of_one_pass.generator, own.of_one_pass.target))
    count = _EXAMPLES // (2 * len(kinds))
    return sampling.joined(
        sampling.draw(task, rng, curriculum.mix(target, target, 1), count, "validation", redraw)
        for task, target in kinds
        for redraw in (False, True)
    )


def survey(model: Model) -> dict[str, float]:
    """Measures the share of exact answers in each region of the task, on validation examples."""
    if model.task.region is None:
        return {}
    model = dataclasses.replace(model, survey=_far_beyond(model))
    totals = score_examples(model, _examples(model), lambda row: [_region(model, row.program)])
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


def warnings_for(model: Model, program: str, attempt: Attempt) -> list[str]:
    """Lists the reasons to distrust an answer, beyond how its program is unlike training's."""
    return _weakness(model, program) + model.way.doubts(attempt, model.experience)
