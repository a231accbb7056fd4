"""How `adaptive` picks its level: by how fast the model is changing at each difficulty.

Every check scores the same probes. The difference between two checks is then the model's doing, not
the sample's, so a few probes of each difficulty are enough.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data import sampling
from lte.evaluation.decode import Answers, Questions
from lte.tasks import Difficulty, get_task
from lte.training.schedule import Progress

PROBES_PER_DIFFICULTY = 32  # On average; more where that fills the last set.
SMOOTHING = 0.7  # The share of a slope that a check keeps.
_PROBES = 3  # A random stream apart from those of `supply`.

Reply = tuple[Questions, Answers]


def draw_probes(config: RunConfig) -> list[sampling.Examples]:
    """Training-split examples of all difficulties, in sets as large as a check's other sets."""
    target, size = config.task.target, config.eval.validation_examples
    sets = -(-PROBES_PER_DIFFICULTY * curriculum.num_levels(target) // size)
    rng, odds = np.random.default_rng([config.seed, _PROBES]), curriculum.mix(target, target, 1)
    return [
        sampling.draw(get_task(config.task.name), rng, odds, size, "train") for _ in range(sets)
    ]


def _skill(questions: Questions, answers: Answers) -> np.ndarray:
    """For each answer, the geometric mean of the probabilities of its characters."""
    present = np.arange(len(questions.answers))[:, None] < questions.answer_size
    return np.exp(-np.mean(answers.loss, axis=0, where=present, dtype=float))


def measure(
    probes: Sequence[sampling.Examples], replies: Sequence[Reply], target: Difficulty
) -> np.ndarray:
    """The mean skill at each level."""
    levels = np.hstack([curriculum.level_of(p.length, p.nesting, target) for p in probes])
    skills, count = np.hstack([_skill(*reply) for reply in replies]), curriculum.num_levels(target)
    return np.bincount(levels, skills, count) / np.bincount(levels, minlength=count).clip(1)


def after_probing(progress: Progress, skills: np.ndarray) -> Progress:
    """Updates the moving average of each skill's change from one check to the next."""
    change = skills - np.array(progress.skills or skills)
    slopes = SMOOTHING * np.array(progress.slopes or 0) + (1 - SMOOTHING) * change
    return dataclasses.replace(
        progress, skills=tuple(skills.tolist()), slopes=tuple(slopes.tolist())
    )


def best_level(progress: Progress) -> int:
    """The level whose skill is changing fastest, weighted by how much is left to learn.

    A fall counts like a rise, so what is being forgotten comes back. The weight drops a mastered
    level at once, long before its slope has faded. With nothing to go by, it is the first level.
    """
    promise = np.abs(progress.slopes) * (1 - np.array(progress.skills))
    return int(promise.argmax()) if promise.size else 0
