"""Answering after a trace: the model first writes every value on the way, unaided."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.data.codec import Sizes
from lte.errors import UserError
from lte.inference.answering.direct import Direct
from lte.inference.answering.way import Attempt, ComparedStep, Work
from lte.inference.decode import Answers, Questions, bucket, in_chunks, read_prompts
from lte.inference.experience import TRACE_STEP, excess
from lte.model.network import Params

_MAX_TRACE = 4096  # Tokens, unless a model has trained on longer traces.
_LAST_VALUE = re.compile(r"(-?)(?<![A-Z\d])(\d+?)0*,$")  # Of a trace: its sign, and its digits.


class Traces(NamedTuple):
    """What each row wrote before it answered."""

    tokens_TB: Any
    confidence_TB: Any  # The probability of each token.
    size_B: Any  # With the end mark. Zero if the row never wrote that.


@dataclasses.dataclass(frozen=True)
class Traced(Direct):
    """The answer follows the model's own trace, as if that were part of the prompt."""

    longest: int = dataclasses.field(compare=False)  # Of the traces that it trained on, in tokens.
    room: int = 0  # For a trace, in `decode`.

    shows = "trace", "steps"

    def with_room(self, programs: np.ndarray, sizes: Sizes) -> Self:
        return dataclasses.replace(self, room=in_chunks(sizes.trace))

    def trace_limit(self, prompt_size: int) -> int:
        generous = 4 * max(self.longest, bucket(prompt_size, 64))
        return max(self.longest, min(generous, _MAX_TRACE))

    def _write_traces(self, params: Params, questions: Questions) -> Traces:
        """Lets each row write until its end mark, the `@` that also ends a prompt."""
        end_B = questions.prompts[-1]

        def unfinished(now: tuple) -> Array:
            index, traces, *_ = now
            return (index < self.room) & (traces.size_B == 0).any()

        def write(now: tuple) -> tuple:
            index, (tokens_TB, confidence_TB, size_B), carry, logits_BV = now
            token_B = logits_BV.argmax(-1).astype(tokens_TB.dtype)
            traces = Traces(
                tokens_TB.at[index].set(token_B),
                confidence_TB.at[index].set(jax.nn.softmax(logits_BV).max(-1)),
                jnp.where((size_B == 0) & (token_B == end_B), index + 1, size_B),
            )
            return index + 1, traces, *self.network.read_next(params, carry, token_B)

        blank_TB = jnp.zeros((self.room, len(end_B)))
        blank = Traces(blank_TB.astype(jnp.uint8), blank_TB, blank_TB[0].astype(jnp.int32))
        prompted = read_prompts(self.network, params, questions, self.room)
        return lax.while_loop(unfinished, write, (0, blank, *prompted))[1]

    def decode(self, params: Params, questions: Questions) -> Any:
        """Returns the traces, and the answers that follow them."""
        traces = self._write_traces(params, questions)
        # Each trace joins its prompt, and the rows are shifted so that they end together again.
        joined_TB = jnp.concatenate([questions.prompts, traces.tokens_TB])
        unused_B = self.room - traces.size_B
        prompts_TB = jax.vmap(jnp.roll, (1, 0), 1)(joined_TB, unused_B)
        longer = questions._replace(prompts=prompts_TB, padding=questions.padding + unused_B)
        return traces, super().decode(params, longer)

    def _answers(self, questions: Questions, traces: Traces, written: Answers | None) -> Answers:
        return super().read_out(questions, written)[0]

    def read_out(self, questions: Questions, decoded: Any) -> tuple[Answers, list[Work]]:
        traces, written = decoded
        (tokens_TB, confidence_TB, size_B), work = traces, []
        for row, limit in enumerate(map(self.trace_limit, questions.prompt_size)):
            trace = self.codec.decode_trace(tokens_TB[:limit, row])
            least = float(confidence_TB[: len(trace) + 1, row].min())
            work.append(Work(trace, sureness=least, is_cut_off=not 0 < size_B[row] <= limit))
        is_cut_off_B = np.array([own.is_cut_off for own in work])
        return self._answers(questions, traces, written).without(is_cut_off_B), work

    def steps(self, program: str, work: Work) -> list[ComparedStep] | None:
        if (rule := self.task.trace) is None or self.true_trace(program) is None:
            return None
        pairs = itertools.zip_longest(rule.steps(program), rule.values(work.trace or ""))
        return [
            ComparedStep(true[0], true[1], own) if true else ComparedStep(None, None, own)
            for true, own in pairs
        ]

    def doubts(self, attempt: Attempt, experience: Mapping[str, int]) -> list[str]:
        trace = attempt.work.trace or ""
        if attempt.work.is_cut_off:
            return [f"its trace was cut off at {len(trace):,} characters, with no answer"]
        if attempt.prediction and self.task.trace:
            *steps, rest = trace.split(",")
            if rest or not all(re.fullmatch(self.task.trace.step_pattern, step) for step in steps):
                return ["its trace is malformed"]
            if longer := excess({TRACE_STEP: len(steps)}, experience):
                return longer
        return super().doubts(attempt, experience)

    def true_trace(self, program: str) -> str | None:
        with contextlib.suppress(UserError):  # An operation may have no rule for a trace.
            return self.task.trace.write(program) if self.task.trace else None
        return None


class TracedToTheEnd(Traced):
    """The trace's last value is the answer, as under `task.trace_format=columns`."""

    def decode(self, params: Params, questions: Questions) -> Any:
        return self._write_traces(params, questions), None

    def _answers(self, questions: Questions, traces: Traces, written: Answers | None) -> Answers:
        """Takes each answer from its trace: the last value, turned round, without leading zeros."""
        targets_TB = questions.targets
        # There is room for the longest answer that a trace can hold, and for the true one.
        shape = len(traces.tokens_TB) + len(targets_TB), len(traces.size_B)
        free_TB, confidence_TB = np.full(shape, self.codec.end_token, np.uint8), np.ones(shape)
        for row, trace in enumerate(traces.tokens_TB.T):
            if last := _LAST_VALUE.search(self.codec.decode_trace(trace)):
                positions = [*range(*last.span(1)), *reversed(range(*last.span(2)))]
                free_TB[: len(positions), row] = trace[positions]
                confidence_TB[: len(positions), row] = traces.confidence_TB[positions, row]
        forced_TB = free_TB[: len(targets_TB)]  # The trace is unaided, so nothing is forced.
        loss_TB = np.where(forced_TB == targets_TB, 0, np.log(len(self.codec.vocabulary)))
        return Answers(forced_TB, free_TB, confidence_TB, loss_TB)

    def trace_for(self, answer: str, own: str | None) -> str | None:
        """Puts the answer in the place of the trace's last value, as wide as that was."""
        if not re.fullmatch(r"-?\d+", answer):
            raise UserError(f"{answer!r} is not an answer that this model could write")
        trace, digits = own or "", answer.removeprefix("-")
        last = _LAST_VALUE.search(trace)
        start, width = (last.start(), len(last[0].strip("-,"))) if last else (len(trace), 0)
        return f"{trace[:start]}{answer.removesuffix(digits)}{digits.zfill(width)[::-1]},"

    @property
    def reads_any_length(self) -> bool:
        return self.network.declared.reads_any_length  # The trace itself goes place by place.
