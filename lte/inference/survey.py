"""Where in its training range a model is weak, from its answers to validation examples."""

import collections

import numpy as np

from lte import curriculum
from lte.data import sampling
from lte.inference.attempts import attempt_all
from lte.inference.trained import Model

WEAK = 0.9  # The share of exact answers below which a prediction gets a warning.
_EXAMPLES, _LEAST = 6000, 20  # In all, and in a region that is judged.


def _region(model: Model, program: str) -> str:
    """Names a program's region, without the size of its numbers where that makes no difference."""
    region = model.task.region(program) if model.task.region else ""
    return region.partition(" on ")[0] if model.reads_any_length else region


def survey(model: Model) -> dict[str, float]:
    """The share of exact answers in each of the task's regions; empty if it names none."""
    task, target, rng = model.task, model.config.task.target, np.random.default_rng(0)
    if task.region is None:
        return {}
    right, probabilities = collections.defaultdict(list), curriculum.mix(target, target, 1)
    for redraw in (False, True):
        drawn = sampling.draw(task, rng, probabilities, _EXAMPLES // 2, "validation", redraw)
        rows = drawn.take(~sampling.is_among(drawn.program, model.trained_on)).rows()
        programs, targets = [row["program"] for row in rows], [row["target"] for row in rows]
        for program, attempt in zip(programs, attempt_all(model, programs, targets), strict=True):
            right[_region(model, program)].append(all(attempt.free))
    judged = {region: marks for region, marks in sorted(right.items()) if len(marks) >= _LEAST}
    return {region: round(float(np.mean(marks)), 3) for region, marks in judged.items()}


def weakness(model: Model, program: str) -> str | None:
    """A warning, if the model is known to be weak on programs like this one."""
    region = _region(model, program)
    if region in model.survey:
        share, where = model.survey[region], f"programs like this ({region})"
    else:
        share, where = model.notes.get("test", {}).get("exact_match", 1), "its own test examples"
    if share < WEAK and (region in model.survey or not model.survey):
        return f"this model is weak here: it gets {share:.1%} of {where} right"
    return None
