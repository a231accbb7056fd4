"""Examples for users to look at, or to take elsewhere."""

import itertools
from collections.abc import Iterator

import numpy as np

from lte import curriculum
from lte.config import resolve
from lte.config.values import AnyConfig
from lte.data import sampling
from lte.errors import UserError
from lte.user_data.training_file import training_task


def stream(config: AnyConfig, count: int, split: str) -> Iterator[sampling.Example]:
    """Like `sample`, in bounded memory. A larger count extends a smaller one."""
    run = resolve(config)
    if count < 0:
        raise UserError(f"count must be 0 or more, not {count}")
    task, probabilities = training_task(run.task), curriculum.only(run.task.target)
    rng = np.random.default_rng(run.seed)
    chunks = (
        sampling.draw(task, rng, probabilities, task.drawn_at_once, split).rows()
        for _ in itertools.count()
    )
    return itertools.islice(itertools.chain.from_iterable(chunks), count)


def sample(config: AnyConfig, count: int, split: str = "train") -> list[sampling.Example]:
    """Draws `count` examples at the config's target, from `train`, `validation` or `test`."""
    return list(stream(config, count, split))
