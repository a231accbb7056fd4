"""One run as the loop sees it: its progress, its data, and what it keeps in its folder."""

import dataclasses
import functools
import os
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data import batching, primer, sampling
from lte.errors import UserError
from lte.evaluation import decode, scores
from lte.evaluation.breakdown import evaluate_examples
from lte.evaluation.model import Model
from lte.log import log
from lte.store import checkpoints, files
from lte.store.run_folder import RunFolder
from lte.tasks import get_task
from lte.training import learning_progress, schedule, supply
from lte.training.schedule import Progress
from lte.training.step import Knobs, Learner, State, Tally

_init = jax.jit(Learner.init, static_argnums=0)


@dataclasses.dataclass(frozen=True)
class _Snapshot:
    state: State
    leftover: np.ndarray
    progress: Progress


def describe_device() -> str:
    device = jax.local_devices()[0]
    if device.platform != "cpu":
        return device.device_kind
    cores = usable_cores()
    return f"CPU ({cores} core{'s' * (cores > 1)})"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Run:
    """Training moves in blocks, the steps from one check to the next.

    A block's data follows from the seed, its index, the level and the streams' leftover. These
    change only between blocks, so a run can stop at any step and later make the same block again.
    """

    def __init__(self, config: RunConfig, workdir: str | os.PathLike) -> None:
        self.config, self.folder, self.learner = config, RunFolder(workdir), Learner.of(config)
        self.adapts = curriculum.is_adaptive(config.curriculum.strategy)
        self.progress = Progress()
        self.record: dict[str, Any] = {}  # The latest line of metrics.jsonl.
        self._leftover = batching.no_leftover(self.learner.rows, sum(config.task.max_sizes))
        self._blocks: dict[tuple[int, int], batching.Block] = {}
        self._unsaved_best: _Snapshot | None = None
        self._last_saved, self._saved_at = Progress(), time.monotonic()

    def open(self) -> State | None:
        """Claims the folder and returns the state to go on from; None if the run is finished."""
        self.folder.open(self.config)
        result = self.folder.sound_result()
        if schedule.is_finished(self.config, result):
            return None
        state = _init(self.learner, self.learner.network.init_params(self.config.seed))
        if saved := checkpoints.load_latest(self.folder.checkpoints):
            arrays, progress = saved
            state, self._leftover = checkpoints.from_arrays(arrays, state), arrays["leftover"]
            self.progress = self._last_saved = Progress.from_json(progress)
            self._note_new_budget()
        elif result:
            raise UserError(f"{self.folder.path} cannot be extended: its checkpoints are gone")
        for step in checkpoints.steps(self.folder.checkpoints):
            if step > self.progress.step:
                checkpoints.set_aside(self.folder.checkpoints, step)
        self.folder.write_config(self.config)
        self.folder.rewind(self.progress.step, self.learner.check_every)
        return state

    def _note_new_budget(self) -> None:
        """A schedule that is a share of the budget cannot be stretched after the event."""
        train, step = self.config.train, self.progress.step
        if train.cooldown or self.config.curriculum.deadline:
            old = self.folder.config().train
            if (old.max_steps, old.max_examples) != (train.max_steps, train.max_examples):
                self.progress = dataclasses.replace(self.progress, budget_changed_at=step)
                log.warning(
                    "warning: %s had another budget until step %d, and its level and rate followed "
                    "that one. For a run with this budget throughout, use a new --workdir.",
                    self.folder.path.name, step,
                )  # fmt: skip

    @property
    def position(self) -> int:
        """Steps since the last check."""
        return self.progress.step % self.learner.check_every

    @property
    def stop_reason(self) -> str | None:
        return schedule.stop_reason(self.config.train, self.progress)

    @property
    def drawn_level(self) -> int:
        """The level that the strategy is given. The rule's own goes on, and times the decay."""
        return learning_progress.best_level(self.progress) if self.adapts else self.progress.level

    def block(self, ahead: int = 0) -> batching.Block:
        """The current block, or a later one on the guess that the level stays."""
        index, level = self.progress.step // self.learner.check_every, self.drawn_level
        self._blocks = {
            key: block for key, block in self._blocks.items() if key[0] >= index and key[1] == level
        }
        if (index + ahead, level) not in self._blocks:
            leftover = self.block(ahead - 1).leftover if ahead else self._leftover
            self._blocks[index + ahead, level] = supply.training_block(
                self.config, self.learner.window, index + ahead, level, leftover
            )
        return self._blocks[index + ahead, level]

    @functools.cached_property
    def _probes(self) -> list[sampling.Examples]:
        return learning_progress.draw_probes(self.config) if self.adapts else []

    def plan(self) -> tuple[batching.Batch, Knobs, np.ndarray]:
        """For each step of the block: its batch, its knobs, and whether it is to be taken."""
        train, block, position = self.config.train, self.block(), self.position
        positions = np.arange(train.check_every)
        before = np.cumsum(block.examples) - block.examples
        step = self.progress.step - position + positions
        examples = self.progress.examples - before[position] + before
        knobs = Knobs(
            schedule.rates(train, self.progress, step, examples),
            np.full(len(step), train.clip_norm, np.float32),
            np.full(len(step), train.weight_decay, np.float32),
            np.minimum(train.average, step / (step + 10)).astype(np.float32),
        )
        active = (positions >= position) & (schedule.budget_used(train, step, examples) < 1)
        return block.batches, knobs, active

    def took(self, steps: int, seconds: float) -> int:
        """Counts steps of the current block as done, and returns the characters in them."""
        before, taken = self.progress, slice(self.position, self.position + steps)
        examples = chars = 0
        if steps:
            block = self.block()
            examples, chars = int(block.examples[taken].sum()), int(block.chars[taken].sum())
            if taken.stop == self.learner.check_every:
                self._leftover = block.leftover
        self.progress = dataclasses.replace(
            before,
            step=before.step + steps,
            examples=before.examples + examples,
            seconds=before.seconds + seconds,
        )
        return chars

    def questions(self, widths: tuple[int, int]) -> tuple[decode.Questions, ...]:
        """What a check asks: examples at the current level, at the target, and any probes."""
        config, task = self.config, self.config.task
        level = supply.level_examples(config, self.progress.step, self.progress.level)
        count = config.eval.validation_examples
        target = sampling.held_out(task.name, task.target, "validation", count)
        sets = level, target, *self._probes
        posed = decode.pose_primer(
            task.codec, self._primer(), primer.EXAMPLES_PER_ROW * sum(widths)
        )
        return tuple(
            decode.pose(task.codec.encode(e.program, e.target), *widths)._replace(primer=posed)
            for e in sets
        )

    def _primer(self) -> primer.Primer:
        if self.learner.layout != "streams":
            return ()
        task, odds = self.config.task, supply.training_odds(self.config, self.drawn_level)
        return primer.draw_primer(get_task(task.name), task.codec, odds)

    def check(
        self,
        state: State,
        tally: Tally,
        level: scores.Scores,
        validation: scores.Scores,
        probed: Sequence[learning_progress.Reply] = (),
    ) -> None:
        """Logs a line of metrics and, at the end of a block, lets the curriculum act."""
        self.progress = dataclasses.replace(self.progress, primer=self._primer())
        config, progress = self.config, self.progress
        length, nesting = curriculum.difficulty_at(progress.level, config.task.target)
        last = np.array(progress.step - 1), np.array(progress.examples)
        scored = max(int(tally.scored), 1)
        accuracy = int(tally.correct) / scored
        self.record = {
            "step": progress.step,
            "examples_seen": progress.examples,
            "level": {"length": length, "nesting": nesting},
            "learning_rate": float(schedule.rates(config.train, progress, *last)),
            "train": {"loss": float(tally.loss) / scored, "char_accuracy": accuracy},
            "at_level": level,
            "validation": validation,
        }
        if self.adapts:
            odds = supply.training_odds(config, self.drawn_level)
            self.record["shares"] = {
                f"{a + 1}x{b + 1}": round(float(share), 4) for (a, b), share in np.ndenumerate(odds)
            }
        self.folder.log(self.record, progress.seconds)
        if self.position:
            return
        progress = schedule.after_check(config, progress, accuracy, level["char_accuracy"])
        if self.adapts:
            skills = learning_progress.measure(self._probes, probed, config.task.target)
            progress = learning_progress.after_probing(progress, skills)
        if schedule.milestone_is_due(config.eval, progress):
            progress = dataclasses.replace(progress, milestone=self._test(state))
        if validation["char_accuracy"] > progress.best_accuracy:
            progress = dataclasses.replace(
                progress, best_step=progress.step, best_accuracy=validation["char_accuracy"]
            )
            self._unsaved_best = _Snapshot(state, self._leftover, progress)
        self.progress = progress

    @property
    def save_is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.config.train.save_seconds

    def save(self, state: State) -> None:
        """Keeps this checkpoint, the one before it, and the best as of each."""
        folder, now, before = self.folder.checkpoints, self.progress, self._last_saved
        if now.step == before.step:
            return
        self.folder.sync_logs()
        for snapshot in (self._unsaved_best, _Snapshot(state, self._leftover, now)):
            if snapshot and snapshot.progress.step not in checkpoints.steps(folder):
                arrays = checkpoints.to_arrays(snapshot.state) | {"leftover": snapshot.leftover}
                checkpoints.save(folder, arrays, dataclasses.asdict(snapshot.progress))
        checkpoints.prune(folder, {now.step, now.best_step, before.step, before.best_step})
        self._unsaved_best, self._last_saved, self._saved_at = None, now, time.monotonic()

    def _test(self, state: State) -> dict[str, Any]:
        task, count = self.config.task, self.config.eval.test_examples
        model = Model(self.config, task.codec, state.weights, primer=self.progress.primer)
        examples = sampling.held_out(task.name, task.target, "test", count)
        details = evaluate_examples(model, examples.rows())
        return {
            "step": self.progress.step,
            "examples_seen": self.progress.examples,
            "test": {name: details.pop(name) for name in scores.Scores.__annotations__},
            "test_details": details,
        }

    def finish(self, state: State) -> None:
        """Saves, scores the final weights on the test split, and writes the result."""
        self.save(state)
        progress, result = self.progress, self._test(state)
        result |= {
            "seconds": progress.seconds,
            "stop_reason": self.stop_reason,
            "device": describe_device(),
            "alphabet": self.config.task.codec.alphabet,
            "best_step": progress.best_step or progress.step,
            "milestone": progress.milestone,
            "budget_changed_at": progress.budget_changed_at,
        }
        files.write_json(self.folder.result_file, result)
