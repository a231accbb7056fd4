"""How much of each thing a model was shown in training: lines, loops, steps of a trace."""

import collections
from collections.abc import Mapping

import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data import sampling
from lte.model import Network
from lte.tasks import Task
from lte.wording import counted

TRACE_STEP = "trace step"
RARE = 4000  # What fewer than one example in so many has, a model has hardly seen.


def measure(config: RunConfig, task: Task, count: int = RARE) -> dict[str, int]:
    """Draws training examples, and finds the most of each thing that is not rare among them."""
    rule, target, codec = config.curriculum, config.task.target, config.task.codec
    rng, odds = np.random.default_rng(0), curriculum.combined(target, target, rule.mix_fraction)
    drawn = sampling.draw(task, rng, odds, count, "train", rule.redraw, rule.variety)
    traces = sampling.traces(task, drawn, target) if codec.trace else None
    sizes = np.strings.str_len(codec.texts(drawn.program, drawn.target, traces))
    fits = (sizes <= config.train.window + 1) | (not config.skips_long)
    if not config.task.data:  # Training makes room for every row of a file.
        fits &= Network.of(config.model, codec.vocabulary).limits.share_of_row(task, drawn) <= 1
    counts = collections.defaultdict(list)
    for row in np.flatnonzero(fits):
        steps = {} if traces is None else {TRACE_STEP: traces[row].count(b",")}
        for name, number in (task.counts(drawn.program[row].decode()) | steps).items():
            counts[name].append(number)
    return {name: min(sorted(own)[-(count // RARE) :]) for name, own in sorted(counts.items())}


def excess(counts: Mapping[str, int], experience: Mapping[str, int]) -> list[str]:
    """Says which of these counts are beyond a model's experience, if that is known."""
    return [
        f"it has {counted(count, name)}; training went up to {experience.get(name, 0)}"
        for name, count in counts.items()
        if experience and count > experience.get(name, 0)
    ]
