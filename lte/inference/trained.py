"""A trained model, ready to answer."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data.codec import END_OF_ANSWER, END_OF_INPUT, Codec, Sequences, Sizes
from lte.data.primer import Primer, draw_primer
from lte.errors import UserError
from lte.inference import decode, views
from lte.inference.scorer import mark
from lte.log import log
from lte.model import Network
from lte.model.numerics import standard_numerics
from lte.tasks import TASKS, Reading, Task, stored_task
from lte.tasks.language.spell import HAS_ZERO, LONG_NUMBER

_MAX_ROWS, _MAX_CHARS = 256, 65_536  # Of one call to the network.
MAX_ATTENDED = 2100  # Characters of a program, for a network that looks back at them all.
_MAX_TRACE = 4096  # Tokens, unless a model has trained on longer traces.
_TRACE_GROWTH = 2, 8, 1024  # A trace's room at each try, in prompts. The last reaches any limit.

# For one short program, optimizing the code would take far longer than running it.
_HASTY: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    _HASTY["xla_cpu_use_fusion_emitters"] = False
_answer_one = jax.jit(decode.answer, static_argnums=(0, 1), compiler_options=_HASTY)
_answer_many = jax.jit(decode.answer, static_argnums=(0, 1))


class Attempt(NamedTuple):
    """The model's answer to one program. The lists follow the order in which it writes."""

    prediction: str
    confidence: list[float]  # In each character that it wrote, the dot included.
    forced: list[bool]  # For each character of the target and its dot: right if teacher-forced.
    free: list[bool]  # The same when running free.
    trace: str | None = None  # What it wrote before it answered.
    is_cut_off: bool = False  # Whether its trace ran out of room, so that it gave no answer.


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
    probabilities = curriculum.probabilities(strategy, now, task.target, rule.mix_fraction)
    return draw_primer(TASKS[task.name], codec, probabilities)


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
      trained_on: The sorted hashes of the rows of `task.data` that it, or a model that it started
        from, trained on. None if there are none, or if they are not known.
      max_trace: The most tokens in a trace that it trained on.
    """

    config: RunConfig
    codec: Codec
    params: dict[str, Any] = dataclasses.field(repr=False)
    notes: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    primer: Primer = dataclasses.field(default=(), repr=False)
    survey: dict[str, float] = dataclasses.field(default_factory=dict, repr=False)
    trained_on: np.ndarray | None = dataclasses.field(default=None, repr=False)
    max_trace: int = dataclasses.field(default=0, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "primer", self.primer or primer_at(self.config, self.codec))

    @property
    def step(self) -> int | None:
        """The training step that the weights are from."""
        return self.notes.get("step")

    @property
    def network(self) -> Network:
        """The Flax module: call `network.apply({"params": params}, carry, tokens_TB, reset_TB)`."""
        return Network.of(self.config.model, self.codec.vocabulary)

    @functools.cached_property
    def _grows(self) -> bool:
        return self.network.grows()

    @functools.cached_property
    def reads_any_length(self) -> bool:
        """Whether its network and its trace are both blind to how long a number is."""
        network = self.network.build()
        return self.codec.answer_in_trace and getattr(network, "reads_any_length", False)

    @property
    def task(self) -> Task:
        """The task that it was trained on, as far as that is registered."""
        try:
            return self.config.task.generator
        except UserError:  # It names something that is not registered.
            return dataclasses.replace(stored_task(self.config.task.name), region=None)

    def _facts(self) -> dict[str, str]:
        task, model, test = self.config.task, self.config.model, self.notes.get("test")
        facts = {
            "network": f"{model.name}, {model.num_layers} × {model.hidden_size} cells",
            "parameters": f"{self.network.size():,}",
            "task": f"{task.name}, length {task.length}, nesting {task.nesting}",
            "writes": "a trace, and its answer" if task.trace else "its answer",
        }
        if self.step is not None:
            facts["step"] = f"{self.step:,}"
        if test:
            facts["test"] = f"{test['exact_match']:.1%} of {test['examples']:,} answers right"
        return facts

    def __str__(self) -> str:
        return "\n".join(f"{name:12}{value}" for name, value in self._facts().items())

    def _repr_html_(self) -> str:
        return views.as_html(model=self._facts())

    def read(self, given: object) -> Reading:
        """Rewrites a user's program for this model, and works out what it prints."""
        text = given.get("program") if isinstance(given, Mapping) else given
        if not isinstance(text, str):
            raise UserError("a program must be text, or an example with its text under 'program'")
        reading = self.task.read(text, self.config.task.target)
        if len(reading.program) > MAX_ATTENDED and self._grows:
            trained = self.task.max_chars(self.config.task.target)[0]
            if len(reading.program) > (limit := max(MAX_ATTENDED, trained)):
                raise UserError(f"a model with attention takes up to {limit:,} characters")
        warnings = reading.warnings
        if self.config.curriculum.variety:  # Then zero was part of its training.
            warnings = [warning for warning in warnings if warning != HAS_ZERO]
        if self.reads_any_length:
            warnings = [warning for warning in warnings if not warning.startswith(LONG_NUMBER)]
        return reading._replace(warnings=warnings)

    def attempt(self, programs: Sequence[str], targets: Sequence[str]) -> list[Attempt]:
        """Answers programs exactly as they are spelled. Use "" for a target that is not known.

        No answer depends on the other programs: the room that each gets follows from itself.
        """
        attempts, pending = dict[int, Attempt](), list(range(len(programs)))
        for growth in _TRACE_GROWTH:  # Room costs time, so only a trace that was cut off gets more.
            pending.sort(key=lambda i: -len(programs[i]))
            asked = [programs[i] for i in pending], [targets[i] for i in pending]
            attempts.update(zip(pending, self._attempt_in_batches(*asked, growth), strict=True))
            pending = [i for i in pending if self._needs_more_room(programs[i], attempts[i])]
        return [attempts[i] for i in range(len(programs))]

    def _needs_more_room(self, program: str, attempt: Attempt) -> bool:
        limit = self._trace_limit(self.codec.prompt_size(len(program)))
        return attempt.is_cut_off and len(attempt.trace or "") < limit

    def _attempt_in_batches(
        self, programs: Sequence[str], targets: Sequence[str], growth: int
    ) -> Iterator[Attempt]:
        """Answers programs that come longest first. A trace gets `growth` times a prompt's room."""
        done = 0
        while done < len(programs):
            longest = self.codec.prompt_size(len(programs[done]))
            least = 512 if len(programs) == 1 else 0  # Alone, a second try costs more than room.
            room = min(max(growth * _bucket(longest, 64), least), self._trace_limit(longest))
            fit = _MAX_CHARS // _bucket(longest + room, 64)
            rows = min(_MAX_ROWS, _bucket(len(programs), 1), max(1, fit))
            batch = np.arange(done, done + rows).clip(max=len(programs) - 1)
            texts = (np.array([column[i] for i in batch], bytes) for column in (programs, targets))
            answered = self._attempt_batch(self.codec.encode(*texts), room)
            yield from itertools.islice(answered, len(programs) - done)
            done += rows

    def _trace_limit(self, prompt_size: int) -> int:
        """The tokens that a trace may have. It follows from the prompt, never from the truth."""
        if not self.codec.trace:
            return 0
        trace, target = self.task.trace, self.config.task.target
        trained = max(self.max_trace, trace.max_chars(target) + 1 if trace else 0)
        return max(trained, min(4 * max(trained, _bucket(prompt_size, 64)), _MAX_TRACE))

    def _attempt_batch(self, sequences: Sequences, trace_room: int) -> Iterator[Attempt]:
        prompt_size, answer_size = sequences.prompt_size, sequences.size - sequences.prompt_size
        # There is room for an answer that is too long, and for any answer to an unknown target.
        answer_room = np.where(answer_size > 1, answer_size + 2, np.maximum(2 * prompt_size, 64))
        widths = Sizes(
            # A state that grows is read whole at every token, so its prompts are padded less.
            prompt=_bucket(prompt_size.max(), 64 if self._grows else 256),
            answer=math.ceil(answer_room.max() / 8) * 8,
            trace=trace_room,
        )
        primer = decode.pad_primer(self.codec, self.primer, 0)
        questions = decode.pad_questions(sequences, widths, primer)
        is_small = len(prompt_size) == 1 and widths.prompt <= (256 if self._grows else 1024)
        answer = _answer_one if is_small else _answer_many
        with standard_numerics():
            answers = answer(self.network, self.codec.answer_in_trace, self.params, questions)
        answers = decode.with_answers(self.codec, questions, jax.device_get(answers))
        if self.codec.trace:
            limits = [self._trace_limit(size) for size in prompt_size]
            within = answers.trace_size <= limits
            answers = answers._replace(trace_size=answers.trace_size * within)
        marks = mark(questions, answers, self.codec.end_token)
        for row, size in enumerate(answer_size):
            room = None if self.codec.answer_in_trace else answer_room[row]
            written, trace = self.codec.decode(answers.free[:room, row]), None
            if is_cut_off := self.codec.trace and not answers.trace_size[row]:
                written = ""
            if self.codec.trace:
                trace = self.codec.decode_trace(answers.trace[: limits[row], row])
            yield Attempt(
                written[::-1] if self.codec.reverse_answer else written,
                answers.confidence[: len(written) + 1, row].tolist(),
                marks.forced[:size, row].tolist(),
                marks.free[:size, row].tolist(),
                trace,
                is_cut_off,
            )
