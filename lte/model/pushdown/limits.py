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

MAX_CALLS, MAX_PLACES = 128, 384  # Of a user's program. The second is for products, which are slow.


@dataclasses.dataclass(frozen=True)
class PushdownLimits(Limits):
    """The room of a training row: see the options of `Pushdown`."""

    calls: int
    digits: int
    multiplier_digits: int
    options = "calls", "digits", "multiplier_digits"

    def check_config(self, config: RunConfig) -> None:
        task = config.task
        is_program = task.generator.with_options and not task.data
        operations = set(task.operation_names or THE_PAPERS)
        has_products = is_program and operations & {"multiply", "loop"}
        multiplier = (task.max_multiplier or 4 * task.length) if has_products else 0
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
        }  # fmt: skip
        for reason in filter(reasons.get, reasons):
            raise UserError(f"network {config.model.name!r} cannot be used: {reason}")

    def share_of_row(self, task: Task, examples: Examples) -> np.ndarray:
        calls, digits, multiplier_digits = room.to_train_on(task, examples).T
        would_be_cut = (digits > self.digits) | (multiplier_digits > self.multiplier_digits)
        return calls / self.calls + would_be_cut

    def too_small(self, task: Task, examples: Examples) -> dict[str, int]:
        needs = zip(self.options, room.to_train_on(task, examples).max(axis=0), strict=True)
        return {name: math.ceil(need) for name, need in needs if need > getattr(self, name)}

    def options_for(self, programs: Iterable[bytes]) -> dict[str, int]:
        return {
            "calls": room.rounded_up(max(map(room.calls_needed, programs))),
            "digits": room.rounded_up(max(map(room.places_needed, programs))),
        }

    def check_program(self, program: bytes) -> None:
        if room.calls_needed(program) > MAX_CALLS:
            raise UserError(f"this model takes up to {MAX_CALLS} closing brackets and line ends")
        if room.count_products(program) and room.places_needed(program) > MAX_PLACES:
            limit = f"with products or loops, this model takes numbers of up to {MAX_PLACES} digits"
            raise UserError(f"{limit}, and this program's could be longer")
