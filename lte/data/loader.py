"""A run's training data, a block at a time. A block is the batches from one check to the next."""

import concurrent.futures
import dataclasses
import math
import pickle
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lte import curriculum
from lte.data import batching, sampling
from lte.data.codec import Codec, Sequences
from lte.data.primer import Primer, draw_primer
from lte.errors import UserError
from lte.log import log
from lte.tasks import Difficulty, Task

_TRAINING, _LEVEL, _PROBES = 1, 2, 3  # Random streams, apart from that of the initial weights.


class BlockData(NamedTuple):
    """A block of batches, and what the check at its end needs."""

    block: batching.Block
    at_level: sampling.Examples  # On which the level is judged.
    primer: Primer  # Under streams, what the model reads before it is scored.


@dataclasses.dataclass(frozen=True)
class DataSource:
    """Makes a run's data as a pure function of the seed, so a resumed run makes the same again."""

    task: Task
    codec: Codec
    seed: int
    redraw: bool
    variety: float
    layout: str
    steps: int  # In a block.
    window: int
    check_split: str  # From which the level's examples come.
    check_size: int
    skip_long: bool
    share_of_row: Callable  # Of each example, for a network that has room for only so much in one.

    def make_block(
        self, index: int, level: Difficulty, probabilities: np.ndarray, leftover: np.ndarray
    ) -> BlockData:
        """Makes the block with this index.

        Args:
          index: The number of blocks before it.
          level: The difficulty that its check judges.
          probabilities: Of each difficulty, as [length - 1, nesting - 1].
          leftover: What the streams had not read at the end of the block before.
        """
        rng = np.random.default_rng([self.seed, _TRAINING, index])
        task, target = self.task, Difficulty(*probabilities.shape)

        def supply(count: int) -> Sequences:
            drawn = sampling.draw(
                task, rng, probabilities, count, "train", self.redraw, self.variety
            )
            traces = sampling.traces(task, drawn, target) if self.codec.trace else None
            sequences = self.codec.encode(drawn.program, drawn.target, traces)
            return sequences if self.layout == "streams" else self._fitting(drawn, sequences)

        block = batching.LAYOUTS[self.layout](supply, self.steps, self.window, leftover)
        rng = np.random.default_rng([self.seed, _LEVEL, (index + 1) * self.steps])
        at_level = sampling.draw(
            task, rng, curriculum.only(level), self.check_size, self.check_split
        )
        primer = draw_primer(task, self.codec, probabilities) if self.layout == "streams" else ()
        return BlockData(block, at_level, primer)

    def _fitting(self, drawn: sampling.Examples, sequences: Sequences) -> Sequences:
        """Keeps the examples that fit in a packed row, or refuses to leave the others out."""
        room = np.ceil(self.share_of_row(drawn.program, drawn.target) * (self.window + 1) - 1e-6)
        sequences = sequences._replace(room=np.maximum(sequences.size, room.astype(int)))
        fits = sequences.room <= self.window + 1
        if not (self.skip_long or fits.all()):
            advice = "raise its limit in model.options, or set train.skip_long"
            raise UserError(f"an example is more than the network takes in a row: {advice}")
        if len(fits) >= 64 and fits.mean() < 0.5:
            more = ", or the sizes in model.options" if room.any() else ""
            raise UserError(f"most examples are longer than a row: raise train.window{more}")
        return Sequences(*(column[fits] for column in sequences))

    def probes(self, target: Difficulty, each: int) -> list[sampling.Examples]:
        """Draws about `each` training examples of every difficulty, in sets of a check's size."""
        sets = math.ceil(each * curriculum.num_levels(target) / self.check_size)
        rng, even = np.random.default_rng([self.seed, _PROBES]), curriculum.mix(target, target, 1)
        return [sampling.draw(self.task, rng, even, self.check_size, "train") for _ in range(sets)]


class Prefetcher:
    """Makes one block in the background: in a thread, unless `executor` is set to workers."""

    def __init__(self, source: DataSource) -> None:
        self._source, self._thread = source, concurrent.futures.ThreadPoolExecutor(1)
        self.executor: concurrent.futures.Executor = self._thread
        self._key: tuple = ()

    def request(
        self, index: int, level: Difficulty, probabilities: np.ndarray, leftover: np.ndarray
    ) -> None:
        """Starts `DataSource.make_block`, unless the last request was for the same block."""
        if (key := (index, level, probabilities.tobytes())) != self._key:
            self._key, self._arguments = key, (index, level, probabilities, leftover)
            try:
                self._future = self.executor.submit(self._source.make_block, *self._arguments)
            except concurrent.futures.BrokenExecutor:
                self._future = self._thread.submit(self._source.make_block, *self._arguments)

    def result(self) -> BlockData:
        """Waits for the block that was requested last."""
        try:
            return self._future.result()
        except (concurrent.futures.BrokenExecutor, pickle.PicklingError) as error:
            log.warning("warning: making data without workers, which is slower: %s", error)
            self.executor = self._thread
            return self._source.make_block(*self._arguments)

    def close(self) -> None:
        """Drops what has not begun, and waits for the rest."""
        self._thread.shutdown(cancel_futures=True)
