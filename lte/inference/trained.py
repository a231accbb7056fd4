"""A trained model, ready to answer."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data.codec import END_OF_ANSWER, END_OF_INPUT, Codec
from lte.data.primer import Primer, draw_primer
from lte.errors import UserError
from lte.inference import decode
from lte.inference.scorer import mark
from lte.log import log
from lte.model import Network
from lte.model.numerics import standard_numerics
from lte.tasks import TASKS, Reading, Task, stored_task
from lte.tasks.language.spell import HAS_ZERO

_MAX_ROWS, _MAX_CHARS = 256, 65_536  # Of one call to the network.

# For one program, optimizing the code would take far longer than running it.
_HASTY: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    _HASTY["xla_cpu_use_fusion_emitters"] = False
_answer_one = jax.jit(decode.answer, static_argnums=0, compiler_options=_HASTY)
_answer_many = jax.jit(decode.answer, static_argnums=0)


class Attempt(NamedTuple):
    """The model's answer to one program. The lists follow the order in which it writes."""

    prediction: str
    confidence: list[float]  # In each character that it wrote, the dot included.
    forced: list[bool]  # For each character of the target and its dot: right if teacher-forced.
    free: list[bool]  # The same when running free.
    trace: str | None = None  # What it wrote before it answered.


def _bucket(size: int, least: int) -> int:
    """The next power of two, so that few shapes are ever compiled."""
    return max(least, 1 << (int(size) - 1).bit_length())


def primer_at(config: RunConfig, codec: Codec, level: int | None = None) -> Primer:
    """A primer for a model that was stored without one, as drawn at this level or the last."""
    if config.train.layout != "streams":
        return ()
    task, rule = config.task, config.curriculum
    if task.name not in TASKS:
        log.warning(
            "warning: this model starts best from examples of its task, %s: add --task_file",
            task.name,
        )
        return (codec.alphabet[0] + END_OF_INPUT + codec.alphabet[0] + END_OF_ANSWER,)
    strategy = rule.strategy if rule.strategy in curriculum.STRATEGIES else "naive"
    now = task.target if level is None else curriculum.difficulty_at(level, task.target, rule.order)
    odds = curriculum.probabilities(strategy, now, task.target, rule.mix_fraction)
    return draw_primer(TASKS[task.name], codec, odds)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Weights, with all that is needed to use them.

    Attributes:
      config: The run that trained it.
      codec: Its alphabet and input options.
      params: The weights.
      notes: What is known about its training, such as `step` and `test`.
      primer: If it was trained on streams, the training examples that it reads first.
      survey: If it was exported, its share of exact answers in each region of its task.
    """

    config: RunConfig
    codec: Codec
    params: dict[str, Any] = dataclasses.field(repr=False)
    notes: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    primer: Primer = dataclasses.field(default=(), repr=False)
    survey: dict[str, float] = dataclasses.field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "primer", self.primer or primer_at(self.config, self.codec))

    @property
    def network(self) -> Network:
        return Network(self.config.model, len(self.codec.vocabulary))

    @functools.cached_property
    def _grows(self) -> bool:
        return self.network.grows()

    @property
    def task(self) -> Task:
        try:
            return self.config.task.generator
        except UserError:  # It names something that is not registered.
            return dataclasses.replace(stored_task(self.config.task.name), region=None)

    def read(self, text: str) -> Reading:
        """Rewrites a user's program for this model, and works out what it prints."""
        reading = self.task.read(text, self.config.task.target)
        if self.config.curriculum.variety:  # Then zero was part of its training.
            return reading._replace(warnings=[w for w in reading.warnings if w != HAS_ZERO])
        return reading

    def attempt(self, programs: Sequence[str], targets: Sequence[str]) -> list[Attempt]:
        """Answers programs exactly as they are spelled. Use "" for a target that is not known."""
        order = sorted(range(len(programs)), key=lambda i: -len(programs[i]))
        attempts: dict[int, Attempt] = {}
        while len(attempts) < len(order):
            longest = self.codec.prompt_size(len(programs[order[len(attempts)]]))
            rows = min(
                _MAX_ROWS, _bucket(len(order), 1), max(1, _MAX_CHARS // _bucket(longest, 64))
            )
            batch = order[len(attempts) : len(attempts) + rows]
            padded = batch + batch[-1:] * (rows - len(batch))
            texts = ([column[i].encode() for i in padded] for column in (programs, targets))
            attempts.update(zip(batch, self._attempt_batch(*map(np.array, texts)), strict=False))
        return [attempts[i] for i in range(len(order))]

    def _attempt_batch(self, programs: np.ndarray, targets: np.ndarray) -> Iterator[Attempt]:
        sequences = self.codec.encode(programs, targets)
        answer_size = (sequences.size - sequences.prompt_size).max()
        # There is room for an answer that is too long, and for any answer to an unknown target.
        room = answer_size + 2 if targets.all() else max(answer_size, sequences.prompt_size.max())
        # A state that grows is read whole at every token, so its prompts are padded less.
        longest = sequences.prompt_size.max()
        prompt_width = _bucket(longest, 64 if self._grows else 256)
        # The room for a trace follows from the prompts, never from the true trace.
        trace_width = _bucket(longest, 64) if self.codec.trace else 0
        if self.codec.trace and self.task.trace:
            trace_width = max(trace_width, self.task.trace.max_chars(self.config.task.target) + 1)
        primer = decode.pose_primer(self.codec, self.primer, 0)
        answer_width = math.ceil(room / 8) * 8
        questions = decode.pose(sequences, prompt_width, answer_width, primer, trace_width)
        answer = _answer_many if len(programs) > 1 else _answer_one
        with standard_numerics():
            answers = jax.device_get(answer(self.network, self.params, questions))
        marks = mark(questions, answers, self.codec.end_token)
        for row, size in enumerate(questions.answer_size):
            written, trace = self.codec.decode(answers.free[:, row]), None
            if self.codec.trace:
                trace = self.codec.decode_trace(answers.trace[:, row])
                written = written if answers.trace_size[row] else ""
            yield Attempt(
                written[::-1] if self.codec.reverse_answer else written,
                answers.confidence[: len(written) + 1, row].tolist(),
                marks.forced[:size, row].tolist(),
                marks.free[:size, row].tolist(),
                trace,
            )
