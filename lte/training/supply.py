"""A run's data. Each piece follows from the run's settings and its place in training alone."""

import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data import batching, sampling
from lte.data.codec import Sequences
from lte.tasks import get_task

_TRAINING, _LEVEL = 1, 2  # Keep these random streams apart, and from that of the initial weights.


def training_odds(config: RunConfig, level: int) -> np.ndarray:
    """The probability of each difficulty, indexed [length - 1, nesting - 1]."""
    rule, target = config.curriculum, config.task.target
    now = curriculum.difficulty_at(level, target)
    return curriculum.probabilities(rule.strategy, now, target, rule.mix_fraction)


def training_block(
    config: RunConfig, window: int, index: int, level: int, leftover: np.ndarray
) -> batching.Block:
    """The batches between check `index` and the next."""
    task, codec, odds = get_task(config.task.name), config.task.codec, training_odds(config, level)
    rng = np.random.default_rng([config.seed, _TRAINING, index])

    def supply(count: int) -> Sequences:
        examples = sampling.draw(task, rng, odds, count, "train", config.curriculum.redraw)
        return codec.encode(examples.program, examples.target)

    return batching.LAYOUTS[config.train.layout](supply, config.train.check_every, window, leftover)


def level_examples(config: RunConfig, step: int, level: int) -> sampling.Examples:
    """Fresh examples on which a check judges the current level.

    `mastery` takes them from the training split: the first levels have too few programs to
    generalize from, and at later ones a fresh example is as good as unseen.
    """
    split = "train" if config.curriculum.rule == "mastery" else "validation"
    odds = curriculum.only(curriculum.difficulty_at(level, config.task.target))
    rng = np.random.default_rng([config.seed, _LEVEL, step])
    count = config.eval.validation_examples
    return sampling.draw(get_task(config.task.name), rng, odds, count, split)
