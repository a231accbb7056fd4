"""A run's data. Each piece follows from the seed and its place in training alone."""

import concurrent.futures
import dataclasses
import functools
import math
import pickle
from collections.abc import Callable

import numpy as np

from lte import curriculum
from lte.data import batching, sampling
from lte.data.codec import Codec, Sequences
from lte.log import log
from lte.tasks import Difficulty, Task

_TRAINING, _LEVEL, _PROBES = 1, 2, 3  # Random streams, apart from that of the initial weights.


@dataclasses.dataclass
class Feed:
    """Makes blocks: the batches from one check to the next.

    A block follows from its index, the odds of each difficulty and the leftover. These change only
    between blocks, so a run can stop at any step and later make the same block again.
    """

    task: Task
    codec: Codec
    seed: int
    redraw: bool
    variety: float
    layout: str
    steps: int  # In a block.
    window: int
    leftover: np.ndarray  # What the streams had not yet read when the current block began.
    helpers: concurrent.futures.Executor | None = None  # Where blocks are made, if not here.
    _made: dict[tuple[int, bytes], batching.Block] = dataclasses.field(default_factory=dict)
    _drawn: dict[str, tuple[tuple, sampling.Examples]] = dataclasses.field(default_factory=dict)

    def make_block(self, index: int, odds: np.ndarray, leftover: np.ndarray) -> batching.Block:
        if self.helpers:
            bare = dataclasses.replace(self, helpers=None, _made={}, _drawn={})
            try:
                return self.helpers.submit(bare.make_block, index, odds, leftover).result()
            except (concurrent.futures.BrokenExecutor, pickle.PicklingError) as error:
                log.warning("warning: making data without helpers, which is slower: %s", error)
                self.helpers = None
        rng = np.random.default_rng([self.seed, _TRAINING, index])
        target = Difficulty(*odds.shape)

        def supply(count: int) -> Sequences:
            examples = sampling.draw(
                self.task, rng, odds, count, "train", self.redraw, self.variety
            )
            traces = sampling.traces(self.task, examples, target) if self.codec.trace else None
            return self.codec.encode(examples.program, examples.target, traces)

        return batching.LAYOUTS[self.layout](supply, self.steps, self.window, leftover)

    def block(self, index: int, odds: np.ndarray) -> batching.Block:
        """The current block, which is made only once."""
        key = index, odds.tobytes()
        if key not in self._made:
            self._made = {key: self.make_block(index, odds, self.leftover)}
        return self._made[key]

    def look_ahead(self, index: int, odds: np.ndarray) -> None:
        """Makes the block after the current one, on the guess that the odds will stay."""
        now, key = self.block(index, odds), odds.tobytes()
        if (index + 1, key) not in self._made:
            following = self.make_block(index + 1, odds, now.leftover)
            self._made = {(index, key): now, (index + 1, key): following}

    def _kept(
        self, name: str, key: tuple, draw: Callable[[], sampling.Examples]
    ) -> sampling.Examples:
        if name not in self._drawn or self._drawn[name][0] != key:
            self._drawn[name] = key, draw()
        return self._drawn[name][1]

    def fresh(self, step: int, level: Difficulty, split: str, count: int) -> sampling.Examples:
        """Examples of one level, drawn anew for the check at this step."""
        rng, odds = np.random.default_rng([self.seed, _LEVEL, step]), curriculum.only(level)
        key = step, level, split, count
        return self._kept("fresh", key, lambda: sampling.draw(self.task, rng, odds, count, split))

    def validation(self, target: Difficulty, count: int) -> sampling.Examples:
        held_out = functools.partial(sampling.held_out, self.task, target, "validation", count)
        return self._kept("validation", (target, count), held_out)

    def probes(self, target: Difficulty, each: int, size: int) -> list[sampling.Examples]:
        """About `each` training-split examples of every difficulty, in whole sets of `size`."""
        sets = math.ceil(each * curriculum.num_levels(target) / size)
        rng, odds = np.random.default_rng([self.seed, _PROBES]), curriculum.mix(target, target, 1)
        return [sampling.draw(self.task, rng, odds, size, "train") for _ in range(sets)]
