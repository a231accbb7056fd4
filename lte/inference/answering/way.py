"""What every way of answering offers. The defaults suit a model that takes no steps of its own."""

import abc
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from lte.data.codec import Codec, Sizes
from lte.inference.decode import Answers, Questions
from lte.model.network import Network, Params
from lte.tasks import Task

UNSURE = 0.9  # The probability of a character or a step below which an answer gets a warning.


class Work(NamedTuple):
    """What a model did on the way to one answer."""

    trace: str | None = None  # What it wrote first.
    numbers: Sequence[np.ndarray] = ()  # What it worked out without writing.
    sureness: float = 1.0  # The least probability of any part of those.
    is_cut_off: bool = False  # Whether it ran out of room, and so gave no answer.
    wants_room: bool = False  # Whether longer numbers were all that it lacked room for.
    lines: Sequence[int] = ()  # If it chose its way through blocks, the lines that it ran.


class Attempt(NamedTuple):
    """A model's answer to one program. The lists follow the order in which it writes."""

    prediction: str
    confidence: list[float]  # In each character that it wrote, the dot included.
    forced: list[bool]  # For each character of the target and its dot: right if teacher-forced.
    free: list[bool]  # The same when running free.
    work: Work = Work()
    extracted: str | None = None  # The number that was found in another model's reply.


@dataclasses.dataclass(frozen=True)
class ComparedStep:
    """One intermediate value. A field is None where a trace has too many steps, or too few."""

    step: str | None  # Such as `12 + 30`.
    true: str | None
    model: str | None


@dataclasses.dataclass(frozen=True)
class Way(abc.ABC):
    """How one model gets from programs to answers.

    `decode` runs on the device, and all else on the host. Ways are equal if they decode alike, so
    one can be a static argument of `jax.jit`, and runs with equal ways can be stacked.
    """

    network: Network
    codec: Codec = dataclasses.field(compare=False)
    task: Task = dataclasses.field(compare=False)

    shows: ClassVar[tuple[str, ...]] = ()  # Which of `trace` and `steps` its predictions have.
    may_take_any_size: ClassVar[bool] = False  # Whether far larger programs are worth a try.

    def with_room(self, programs: np.ndarray, sizes: Sizes) -> Self:
        """Returns the same way, with room to decode these programs."""
        return self

    def for_try(self, programs: np.ndarray, tries: int) -> Self:
        """Returns the same way, for a user's programs that it has tried so many times before."""
        return self

    @property
    def hasty_rows(self) -> int:
        """The most rows for which optimizing the code would take longer than it saves."""
        return 1

    @property
    def least_width(self) -> int:
        """What short prompts are padded to. Only a state that grows makes padding cost time."""
        return 64 if self.network.grows else 256

    def trace_limit(self, prompt_size: int) -> int:
        """Returns the most tokens that the model may write before it answers such a prompt."""
        return 0

    @abc.abstractmethod
    def decode(self, params: Params, questions: Questions) -> Any:
        """Answers a batch greedily, as a pure function. Only `read_out` knows the result's form."""

    def read_out(self, questions: Questions, decoded: Any) -> tuple[Answers, list[Work]]:
        """Turns what `decode` returned into the batch's answers, and the work of each row."""
        has_room = np.arange(len(decoded.free))[:, None] < questions.answer_room
        free = np.where(has_room, decoded.free, self.codec.end_token)
        return decoded._replace(free=free), [Work()] * len(questions.padding)

    def steps(self, program: str, work: Work) -> list[ComparedStep] | None:
        """Sets the model's intermediate values beside the true ones, if both are known."""
        return None

    def doubts(self, attempt: Attempt, experience: Mapping[str, int]) -> list[str]:
        """Lists the reasons to distrust an answer that lie in what the model did."""
        if not attempt.prediction:
            return ["it gave no answer"]
        least = min(attempt.work.sureness, *attempt.confidence)
        doubt = f"it was only {int(100 * least)}% sure of a character of its steps or its answer"
        return [doubt] if least < UNSURE else []

    def true_trace(self, program: str) -> str | None:
        """Returns the trace that the model should write, if it writes one and that is known."""
        return None

    def mark_traces(self, programs: Iterable[str], work: Iterable[Work]) -> list[bool]:
        """Tells whether each trace is wholly right. Without traces or a rule, the list is empty."""
        pairs = zip(programs, work, strict=True) if self.codec.trace and self.task.trace else ()
        return [own.trace == self.true_trace(program) for program, own in pairs]

    def trace_for(self, answer: str, own: str | None) -> str | None:
        """Returns the trace to feed the model with an answer, in place of its own trace."""
        return own

    @property
    def reads_any_length(self) -> bool:
        """Whether nothing in it can tell how long a number is."""
        return False
