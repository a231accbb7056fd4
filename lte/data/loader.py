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
    drawn: int  # Examples, of which some may be left over.
    skipped: int  # Those of them that fit in no row.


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
    share_of_row: Callable  # Of each example, for a network that has room for only so much in one.

    def draw(
        self, rng: np.random.Generator, probabilities: np.ndarray, count: int
    ) -> tuple[sampling.Examples, Sequences]:
        """Draws training examples, and encodes them with the room that each takes in a row."""
        task, target = self.task, Difficulty(*probabilities.shape)
        drawn = sampling.draw(task, rng, probabilities, count, "train", self.redraw, self.variety)
        traces = sampling.traces(task, drawn, target) if self.codec.trace else None
        sequences = self.codec.encode(drawn.program, drawn.target, traces)
        room = np.ceil(self.share_of_row(task, drawn) * (self.window + 1) - 1e-6).astype(int)
        return drawn, sequences._replace(room=np.maximum(sequences.size, room))

    def fits(self, sequences: Sequences) -> np.ndarray:
        """Tells whether each example fits in a row. A stream takes any."""
        return (sequences.room <= self.window + 1) | (self.layout == "streams")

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
        task, fitted = self.task, list[np.ndarray]()

        def supply(count: int) -> Sequences:
            _, sequences = self.draw(rng, probabilities, count)
            fitted.append(fits := self.fits(sequences))
            if not any(own.any() for own in fitted):
                advice = "raise train.window, or the sizes in model.options"
                raise UserError(f"the curriculum draws no example that fits in a row: {advice}")
            return sequences if fits.all() else Sequences(*(column[fits] for column in sequences))

        block = batching.LAYOUTS[self.layout](supply, self.steps, self.window, leftover)
        rng = np.random.default_rng([self.seed, _LEVEL, (index + 1) * self.steps])
        at_level = sampling.draw(
            task, rng, curriculum.only(level), self.check_size, self.check_split
        )
        primer = draw_primer(task, self.codec, probabilities) if self.layout == "streams" else ()
        fits = np.concatenate(fitted)
        return BlockData(block, at_level, primer, len(fits), int((~fits).sum()))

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
