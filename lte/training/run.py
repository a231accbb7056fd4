"""One run's place in its training: what it has done, and which steps come next."""

import dataclasses
import os
from typing import Any

import jax
import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data import batching, sampling
from lte.data.feed import Feed
from lte.errors import UserError
from lte.log import log
from lte.model.contract import check_values
from lte.runs import checkpoints
from lte.runs.folder import RunFolder
from lte.runs.keeper import Keeper, Snapshot
from lte.runs.progress import Progress
from lte.runs.status import is_finished
from lte.tasks import Difficulty
from lte.training import schedule
from lte.training.origin import starting_weights
from lte.training.step import Knobs, Learner, State, Steps

_init = jax.jit(Learner.init, static_argnums=0)


class Run:
    """The host's side of a run. Its arrays are a `State`, which lives in a `Stack`."""

    def __init__(self, config: RunConfig, workdir: str | os.PathLike) -> None:
        task, train = config.task, config.train
        self.config, self.folder, self.learner = config, RunFolder(workdir), Learner.of(config)
        self.feed = Feed(
            task.source, task.codec, config.seed, config.curriculum.redraw,
            config.curriculum.variety, train.layout, train.check_every, self.learner.window,
            batching.no_leftover(train.batch_size, task.max_chars),
        )  # fmt: skip
        self.keeper, self.progress = Keeper(self.folder, train.save_seconds), Progress()
        self.widths = (*task.max_sizes, task.max_trace)  # Of a prompt, an answer and a trace.
        self._asked: tuple = ()  # What the strategy's latest answer, `_odds`, was to.

    def note(self, **changes: Any) -> None:
        self.progress = dataclasses.replace(self.progress, **changes)

    def open(self) -> State | None:
        """Claims the folder and returns the state to go on from; None if the run is finished."""
        check_values(self.learner.network)
        learner, checksum = self.learner, getattr(self.feed.task, "checksum", None)
        self.note(data_checksum=checksum)
        params = None
        if self.config.train.init_from and not checkpoints.steps(self.folder.checkpoints):
            params, origin = starting_weights(self.config)
            self.note(init_from=origin)
        self.folder.open(self.config)
        result = self.folder.sound_result()
        if is_finished(self.config, result):
            self._check_data((result or {}).get("data_checksum"), checksum)
            return None
        state = _init(learner, params or learner.network.init_params(self.config.seed))
        if saved := self.keeper.restore(state):
            self._check_data(saved.progress.data_checksum, checksum)
            state, self.feed.leftover, self.progress = saved.state, saved.leftover, saved.progress
            self._note_new_budget()
        elif result:
            raise UserError(f"{self.folder.path} cannot be extended: its checkpoints are gone")
        self.folder.write_config(self.config)
        self.folder.rewind(self.progress.step, self.learner.check_every)
        return state

    def _check_data(self, stored: int | None, now: int | None) -> None:
        if stored != now:
            raise UserError(
                f"the examples in {self.config.task.data} have changed since {self.folder.path} "
                "began: restore the file, or choose another --workdir"
            )

    def _note_new_budget(self) -> None:
        """A schedule that is a share of the budget cannot be stretched after the event."""
        train, step = self.config.train, self.progress.step
        if train.cooldown or self.config.curriculum.deadline:
            old = self.folder.config().train
            if (old.max_steps, old.max_examples) != (train.max_steps, train.max_examples):
                self.note(budget_changed_at=step)
                log.warning(
                    "warning: %s had another budget until step %d, and its level and rate followed "
                    "that one. For a run with this budget throughout, use a new --workdir.",
                    self.folder.path.name, step,
                )  # fmt: skip

    @property
    def block_index(self) -> int:
        return self.progress.step // self.learner.check_every

    @property
    def position(self) -> int:
        """Steps since the last check."""
        return self.progress.step % self.learner.check_every

    @property
    def stop_reason(self) -> str | None:
        return schedule.stop_reason(self.config.train, self.progress)

    @property
    def level(self) -> Difficulty:
        target, order = self.config.task.target, self.config.curriculum.order
        return curriculum.difficulty_at(self.progress.level, target, order)

    @property
    def odds(self) -> np.ndarray:
        """The probability of each difficulty until the next check. The strategy is asked once."""
        rule, progress = self.config.curriculum, self.progress
        asked = self.block_index, progress.level, progress.curriculum
        if asked != self._asked:
            arguments = self.level, self.config.task.target, rule.mix_fraction, progress.curriculum
            self._odds, self._asked = curriculum.probabilities(rule.strategy, *arguments), asked
        return self._odds

    def block(self) -> batching.Block:
        return self.feed.block(self.block_index, self.odds)

    def at_level(self, step: int) -> sampling.Examples:
        """The examples on which the check at this step judges the level.

        `mastery` takes them from the training split: the first levels have too few programs to
        generalize from, and at later ones a fresh example is as good as unseen.
        """
        split = "train" if self.config.curriculum.rule == "mastery" else "validation"
        return self.feed.fresh(step, self.level, split, self.config.eval.validation_examples)

    def look_ahead(self, index: int, odds: np.ndarray) -> None:
        """While the block of this index is trained on, makes its check's examples and the next."""
        self.at_level((index + 1) * self.learner.check_every)
        self.feed.look_ahead(index, odds)

    def next_steps(self) -> Steps:
        """The steps of the current block. Those that are taken, or past a limit, are inactive."""
        train, block, position = self.config.train, self.block(), self.position
        positions = np.arange(train.check_every)
        before = np.cumsum(block.examples) - block.examples
        step = self.progress.step - position + positions
        examples = self.progress.examples - before[position] + before
        knobs = Knobs(
            rate=schedule.rates(train, self.progress, step, examples),
            clip_norm=np.full(len(step), train.clip_norm, np.float32),
            weight_decay=np.full(len(step), train.weight_decay, np.float32),
            average=np.minimum(train.average, step / (step + 10)).astype(np.float32),
        )
        active = (positions >= position) & (schedule.budget_used(train, step, examples) < 1)
        return Steps(block.batches, knobs, active & (self.stop_reason is None))

    def took(self, steps: int, seconds: float) -> int:
        """Counts steps of the current block as done, and returns the characters in them."""
        self.note(seconds=self.progress.seconds + seconds)
        if not steps:
            return 0
        block, taken = self.block(), slice(self.position, self.position + steps)
        if taken.stop == self.learner.check_every:
            self.feed.leftover = block.leftover
        examples = self.progress.examples + int(block.examples[taken].sum())
        self.note(step=self.progress.step + steps, examples=examples)
        return int(block.chars[taken].sum())

    def snapshot(self, state: State) -> Snapshot:
        return Snapshot(state, self.feed.leftover, self.progress)

    def close(self) -> None:
        self.keeper.close()
        self.folder.close()
