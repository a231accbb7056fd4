"""One run while it trains: its state, its progress, and the steps that come next."""

import concurrent.futures
import dataclasses
import math
import os
from typing import Any

import jax
import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data import batching, sampling
from lte.data.loader import BlockData, DataSource, Prefetcher
from lte.errors import UserError
from lte.inference import experience
from lte.inference.answering import choose_way
from lte.inference.trained import Model
from lte.log import log
from lte.model.contract import check_values
from lte.runs import behaviour, checkpoints, files
from lte.runs.checkpointer import Checkpointer, Snapshot
from lte.runs.folder import RunFolder
from lte.runs.progress import Progress
from lte.runs.status import is_finished, share_used
from lte.tasks import Difficulty
from lte.training import schedule
from lte.training.origin import describe_origin, starting_model
from lte.training.room import check_room
from lte.training.stack import BlockInputs
from lte.training.step import Hyperparameters, StepConfig, TrainState, init_state
from lte.user_data.training_file import check_unchanged, training_task

_init_state = jax.jit(init_state, static_argnums=0)


class Run:
    """Everything about a run that is not compiled. Creating one writes nothing."""

    state: TrainState  # As of the end of the last call to the device.
    data: BlockData  # The current block.
    probabilities: np.ndarray  # Of each difficulty, in the current block.

    def __init__(self, config: RunConfig, workdir: str | os.PathLike) -> None:
        train, rule = config.train, config.curriculum
        self.config, self.step_config = config, StepConfig.of(config)
        self.task = training_task(config.task)
        self.sizes = config.task.max_sizes(self.task)
        self.way = choose_way(config, config.task.codec, self.task, self.sizes.trace)
        self.source = DataSource(
            self.task, config.task.codec, config.seed, rule.redraw, rule.variety, train.layout,
            train.check_every, self.step_config.window,
            rule.level_split, config.eval.validation_examples,
            self.step_config.network.limits.share_of_row,
        )  # fmt: skip
        self.folder = RunFolder(workdir)
        self.checkpointer = Checkpointer(self.folder, train.save_seconds)
        self.progress = Progress(data_checksum=getattr(self.task, "checksum", None))
        self.leftover = batching.no_leftover(train.batch_size, sum(self.sizes))
        self.trained_on = sampling.training_hashes(self.task)  # See `Model.trained_on`.
        self.held_out: dict[str, Any] = {}  # What every check asks again.
        self.chars = 0  # Trained on by this process.
        self.checked_step = 0
        self.loss = math.nan  # Of an answer character, since the last check.
        self._prefetcher, self._loaded_block = Prefetcher(self.source), -1

    def update(self, **changes: Any) -> None:
        """Sets fields of `progress`."""
        self.progress = dataclasses.replace(self.progress, **changes)

    def open(self, workers: concurrent.futures.Executor | None = None) -> bool:
        """Locks the folder, and restores the run or initializes it. `workers` make its data.

        Returns:
          Whether the run is to train. It is not if the folder has its result already.
        """
        config, network = self.config, self.step_config.network
        check_values(network)
        parts, is_saved = behaviour.observe(config), checkpoints.steps(self.folder.checkpoints)
        if not (is_saved or self.folder.result_file.exists()):
            check_room(config, network, self.source)
        params = self._inherit() if config.train.init_from and not is_saved else None
        self.folder.open(config)
        behaviour.check_same_parts(self.folder)
        result = self.folder.sound_result()
        if result and is_finished(config, result):
            check_unchanged(config.task, result.get("data_checksum"))
            return False

        first = _init_state(self.step_config, params or network.init_params(config.seed))
        self.state = jax.device_get(first)  # Or every run of a stack would keep one on one device.
        if saved := self.checkpointer.restore(self.state):
            self._resume(saved)
        elif result:
            raise UserError(f"{self.folder.path} cannot be extended: its checkpoints are gone")
        else:
            self.folder.check_may_start_again()

        shown = experience.measure(config, self.task) if config.task.data else {}
        self.update(max_trace=self.sizes.trace, shown=shown)
        self.checked_step = self.progress.step - self.position
        self.folder.write_config(config)
        files.write_json(self.folder.behaviour_file, {"parts": parts})
        self.folder.rewind(self.checked_step, config.train.check_every)
        if workers and not config.task.data:  # A file's rows would be sent with every request.
            self._prefetcher.executor = workers
        self.request_block()
        return True

    def _inherit(self) -> dict[str, Any]:
        """Returns the weights of `train.init_from`, and notes what that model has trained on."""
        origin = starting_model(self.config)
        self.update(init_from=describe_origin(self.config, origin))
        self._add_trained_on(origin.trained_on)
        return origin.params

    def _add_trained_on(self, hashes: np.ndarray | None) -> None:
        if hashes is not None:
            self.trained_on = np.union1d(self.trained_on, hashes)

    def _resume(self, saved: Snapshot) -> None:
        check_unchanged(self.config.task, saved.progress.data_checksum)
        self.state, self.leftover, self.progress = saved.state, saved.leftover, saved.progress
        self._add_trained_on(saved.trained_on)
        if self.folder.config().scheduled_budget != self.config.scheduled_budget:
            self.update(budget_changed_at=self.progress.step)
            log.warning(
                "warning: %s had another budget until step %d, and its level and rate followed "
                "that one. For a run with this budget throughout, use a new --workdir.",
                self.folder.path.name, self.progress.step,
            )  # fmt: skip

    @property
    def position(self) -> int:
        """The steps of the current block that are taken."""
        return self.progress.step % self.config.train.check_every

    @property
    def stop_reason(self) -> str | None:
        """What ends the run now, if anything does."""
        return schedule.stop_reason(self.config.train, self.progress)

    @property
    def check_is_due(self) -> bool:
        """Whether it has trained since its last check, and ended a block or its training."""
        at_an_end = self.position == 0 or self.stop_reason is not None
        return at_an_end and self.progress.step > self.checked_step

    @property
    def level(self) -> Difficulty:
        """The difficulty that the level rule has reached."""
        target, order = self.config.task.target, self.config.curriculum.order
        return curriculum.difficulty_at(self.progress.level, target, order)

    def request_block(self) -> None:
        """Asks the curriculum what to draw until the next check, and starts making that."""
        rule, target = self.config.curriculum, self.config.task.target
        self.probabilities = curriculum.probabilities(
            rule.strategy, self.level, target, rule.mix_fraction, self.progress.curriculum
        )
        index = self.progress.step // self.config.train.check_every
        self._prefetcher.request(index, self.level, self.probabilities, self.leftover)

    def load_block(self) -> None:
        """Waits for the current block. Starts on the next, guessing that the level will stay."""
        index = self.progress.step // self.config.train.check_every
        if index != self._loaded_block:
            self.data, self._loaded_block = self._prefetcher.result(), index
            leftover = self.data.block.leftover
            self._prefetcher.request(index + 1, self.level, self.probabilities, leftover)

    def steps(self) -> BlockInputs:
        """Returns the current block's steps. Those taken already, or past a limit, are inactive."""
        train, block, position = self.config.train, self.data.block, self.position
        positions = np.arange(train.check_every)
        before = np.cumsum(block.examples) - block.examples
        step = self.progress.step - position + positions
        examples = self.progress.examples - before[position] + before
        hyper = Hyperparameters(
            rate=schedule.rates(train, self.progress, step, examples),
            clip_norm=np.full(len(step), train.clip_norm, np.float32),
            weight_decay=np.full(len(step), train.weight_decay, np.float32),
            average_decay=np.minimum(train.average, step / (step + 10)).astype(np.float32),
            dropout_key=np.stack([np.full_like(step, self.config.seed), step], 1).astype(np.uint32),
        )
        active = (positions >= position) & (share_used(train.limits, step, examples, 0) < 1)
        return BlockInputs(block.batches, hyper, active & (self.stop_reason is None))

    def count(self, steps: int, seconds: float) -> None:
        """Counts so many more steps of the current block as taken."""
        block, taken = self.data.block, slice(self.position, self.position + steps)
        if steps and not self.position:
            drawn, skipped = self.progress.drawn, self.progress.skipped
            self.update(drawn=drawn + self.data.drawn, skipped=skipped + self.data.skipped)
        if taken.stop == self.config.train.check_every:
            self.leftover = block.leftover
        self.chars += int(block.chars[taken].sum())
        self.update(
            step=self.progress.step + steps,
            examples=self.progress.examples + int(block.examples[taken].sum()),
            seconds=self.progress.seconds + seconds,
        )

    def model(self) -> Model:
        """Returns the model as it is now."""
        progress, primer = self.progress, self.progress.primer or self.data.primer
        return Model(
            self.config, self.source.codec, self.state.weights, {"step": progress.step},
            primer, trained_on=self.trained_on, max_trace=progress.max_trace,
            shown=progress.shown, name=str(self.folder.path),
        )  # fmt: skip

    def snapshot(self) -> Snapshot:
        """Returns what a checkpoint holds."""
        return Snapshot(self.state, self.progress, self.leftover, self.trained_on)

    def save(self) -> None:
        """Starts writing a checkpoint, in the background."""
        self.checkpointer.save(self.snapshot())

    def close(self) -> None:
        """Ends the run's background work, and unlocks its folder."""
        self._prefetcher.close()
        self.checkpointer.close()
        self.folder.close()
