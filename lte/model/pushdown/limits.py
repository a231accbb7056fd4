"""The settings and the programs that `pushdown` refuses, and the room that it gives the others."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from lte.config import RunConfig
from lte.data.sampling import Examples
from lte.errors import UserError
from lte.model.limits import Limits
from lte.model.pushdown import room
from lte.tasks import Task
from lte.tasks.language.operations import THE_PAPERS

# Of a user's program: the calls in its text, the calls that are run, and the places of a number.
# The last is for products, divisions and loops, which are slow.
MAX_CALLS, MAX_STEPS, MAX_PLACES = 128, 20_000, 384
_GROWTH = 4  # Of the places for a program with blocks, from one try to the next.
_PATIENCE = 4  # A run's checks allow so many times the steps of a path in training.


def _have_blocks(examples: Examples) -> np.ndarray:
    return np.array([*map(room.has_blocks, examples.program)], bool)


@dataclasses.dataclass(frozen=True)
class PushdownLimits(Limits):
    """The room of a training row: see the options of `Pushdown`."""

    calls: int
    digits: int
    multiplier_digits: int
    steps: int
    paths: int
    iterates: bool
    hard: bool
    options = "calls", "digits", "multiplier_digits", "steps", "paths"

    def check_config(self, config: RunConfig) -> None:
        task = config.task
        is_program = task.generator.with_options and not task.data
        operations = set(task.operation_names or THE_PAPERS)
        has_rows = is_program and operations & {"multiply", "loop"}
        multiplier = (task.max_multiplier or 4 * task.length) if has_rows else 0
        reasons = {
            "it learns from answers alone: turn task.trace off": task.trace,
            "it reads a program once, forwards: turn task.reverse and task.double off":
                task.reverse or task.double,
            "it works a whole number out at once: turn task.reverse_answer off":
                task.reverse_answer,
            "it needs each example whole: set train.layout=packed": config.train.layout != "packed",
            f"it computes at closing brackets, and task {task.name!r} has none":
                ")" not in task.codec.vocabulary,
            f"model.options.digits must be more than task.length, which is {task.length}":
                self.digits <= task.length,
            f"multipliers go up to {multiplier}: raise model.options.multiplier_digits":
                multiplier >= 10**self.multiplier_digits,
            "its layers are fixed: set model.num_layers=1": config.model.num_layers != 1,
            "it has no layers to drop units between: set model.dropout=0": config.model.dropout,
            "a jump is always a hard choice: turn model.options.hard on, or iterates off":
                self.iterates and not self.hard,
            "model.options.paths must be 0, or at least 2 with model.options.iterates on":
                self.paths and not (self.iterates and self.paths > 1),
            "if all rows have blocks, decay will erase its arithmetic: set train.weight_decay=0":
                self.paths and config.train.weight_decay and (task.data or not task.one_pass),
        }  # fmt: skip
        for reason in filter(reasons.get, reasons):
            raise UserError(f"network {config.model.name!r} cannot be used: {reason}")

    def _needs(self, task: Task, examples: Examples) -> dict[str, np.ndarray]:
        """Returns, by the option that sets it, the room that each example needs in training."""
        has_blocks = _have_blocks(examples)
        if not all(b"pass\n" in program for program in examples.program[has_blocks]):
            raise UserError("pushdown must be told where a block ends: set task.shape=core")
        if has_blocks.any() and not self.paths:
            raise UserError(
                "to learn loops and branches, pushdown needs model.options.iterates on, and "
                "model.options.paths of 2 or more"
            )
        calls, digits, rows = room.to_train_on(task, examples).T
        steps = np.zeros(len(calls))
        steps[has_blocks] = [*map(room.steps_needed, examples.program[has_blocks])]
        rows[has_blocks] = 0  # A path's products take as many rows as they need.
        return {"calls": calls, "digits": digits, "multiplier_digits": rows, "steps": steps}

    def share_of_row(self, task: Task, examples: Examples) -> np.ndarray:
        needs = self._needs(task, examples)
        would_be_cut = np.any([need > getattr(self, name) for name, need in needs.items()], axis=0)
        # Paths are weighed row by row, so a program with blocks has a row to itself.
        return np.maximum(needs["calls"] / self.calls, _have_blocks(examples)) + would_be_cut

    def too_small(self, task: Task, examples: Examples) -> dict[str, int]:
        needs = {name: math.ceil(own.max()) for name, own in self._needs(task, examples).items()}
        return {name: need for name, need in needs.items() if need > getattr(self, name)}

    def options_for(self, programs: Iterable[bytes], tries: int | None = None) -> dict[str, int]:
        programs = list(programs)
        calls = room.rounded_up(max(map(room.calls_needed, programs)))
        digits = room.rounded_up(max(map(room.places_needed, programs)))
        if self.paths and tries is None:
            # Checks keep to the same room where they can, since each new size is compiled.
            calls, digits = max(calls, self.calls), max(digits, room.LEAST_FOR_BLOCKS)
        elif not (self.iterates and any(map(room.has_blocks, programs))):
            return {"calls": calls, "digits": digits, "steps": calls}
        if tries is None:  # With all of `MAX_STEPS`, an untrained model's checks would take hours.
            return {"calls": calls, "digits": digits, "steps": max(calls, _PATIENCE * self.steps)}
        digits = max(digits, min(digits * _GROWTH**tries, MAX_PLACES))
        return {"calls": calls, "digits": digits, "steps": MAX_STEPS}

    def check_program(self, program: bytes) -> None:
        if room.calls_needed(program) > MAX_CALLS:
            raise UserError(f"this model takes up to {MAX_CALLS} closing brackets and line ends")
        if room.is_slow(program) and room.places_needed(program) > MAX_PLACES:
            raise UserError(
                f"with products, divisions or loops, this model has room for {MAX_PLACES} digits, "
                "and this program could need more"
            )
