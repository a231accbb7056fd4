"""Has a model answer any number of programs, in batches of few shapes, since each is compiled."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from lte.data.codec import Sizes
from lte.inference import decode
from lte.inference.scorer import mark
from lte.inference.trained import Model
from lte.model.numerics import standard_numerics

_MAX_ROWS, _MAX_CHARS = 256, 65_536  # Of one call to the network.
_MAX_TRACE = 4096  # Tokens, unless a model has trained on longer traces.
_TRACE_GROWTH = 2, 8, 1024  # A trace's room at each try, in prompts. The last reaches any limit.

# For one short program, optimizing the code would take far longer than running it.
_HASTY: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    _HASTY["xla_cpu_use_fusion_emitters"] = False
_decode_one = jax.jit(decode.decode_greedily, static_argnums=(0, 1), compiler_options=_HASTY)
_decode_many = jax.jit(decode.decode_greedily, static_argnums=(0, 1))


class Attempt(NamedTuple):
    """The model's answer to one program. The lists follow the order in which it writes."""

    prediction: str
    confidence: list[float]  # In each character that it wrote, the dot included.
    forced: list[bool]  # For each character of the target and its dot: right if teacher-forced.
    free: list[bool]  # The same when running free.
    trace: str | None = None  # What it wrote before it answered.
    is_cut_off: bool = False  # Whether its trace ran out of room, so that it gave no answer.
    step_confidence: float = 1.0  # The least in any character of its trace, or of `made`.
    made: dict[int, str] | None = None  # If it reads programs whole, its number at each position.


def _bucket(size: int, least: int) -> int:
    """Rounds a size up to a power of two, so that few shapes are ever compiled."""
    return max(least, 1 << (int(size) - 1).bit_length())


def attempt_all(model: Model, programs: Sequence[str], targets: Sequence[str]) -> list[Attempt]:
    """Answers programs exactly as they are spelled. Use "" for a target that is not known.

    No answer depends on the other programs.
    """
    attempts, pending = dict[int, Attempt](), list(range(len(programs)))
    classes = [_size_class(model, program) for program in programs]
    for growth in _TRACE_GROWTH:  # Room costs time, so only a trace that was cut off gets more.
        pending.sort(key=lambda i: (classes[i], -len(programs[i])))
        for alike in (list(own) for _, own in itertools.groupby(pending, classes.__getitem__)):
            asked = [programs[i] for i in alike], [targets[i] for i in alike]
            attempts.update(zip(alike, _attempt_in_batches(model, *asked, growth), strict=True))
        pending = [i for i in pending if _needs_more_room(model, programs[i], attempts[i])]
    return [attempts[i] for i in range(len(programs))]


def _size_class(model: Model, program: str) -> list[int]:
    """Rounds the sizes that a program needs of a whole reader up to 64, 256, 1,024 and so on.

    A batch gets the largest of each size, so one of long numbers and deep programs would crawl.
    """
    reader = model.network.whole_reader
    sizes = reader.options_for(np.array([program], bytes)).values() if reader else ()
    return [_bucket(size, 64).bit_length() // 2 for size in sizes]


def _needs_more_room(model: Model, program: str, attempt: Attempt) -> bool:
    """Tells whether a trace was cut off before its limit."""
    limit = _trace_limit(model, model.codec.prompt_size(len(program)))
    return attempt.is_cut_off and len(attempt.trace or "") < limit


def _attempt_in_batches(
    model: Model, programs: Sequence[str], targets: Sequence[str], growth: int
) -> Iterator[Attempt]:
    """Answers programs that come longest first. A trace gets `growth` times a prompt's room."""
    done = 0
    while done < len(programs):
        longest = model.codec.prompt_size(len(programs[done]))
        least = 512 if len(programs) == 1 else 0  # Alone, a second try costs more than room.
        room = min(max(growth * _bucket(longest, 64), least), _trace_limit(model, longest))
        fit = _MAX_CHARS // _bucket(longest + room, 64)
        rows = min(_MAX_ROWS, _bucket(len(programs), 1), max(1, fit))
        batch = np.arange(done, done + rows).clip(max=len(programs) - 1)
        asked, true = (np.array([texts[i] for i in batch], bytes) for texts in (programs, targets))
        answered = _attempt_batch(model, asked, true, room)
        yield from itertools.islice(answered, len(programs) - done)
        done += rows


def _trace_limit(model: Model, prompt_size: int) -> int:
    """Limits the tokens of a trace. The limit follows from the prompt, never from the truth."""
    if not model.codec.trace:
        return 0
    trace, target = model.task.trace, model.config.task.target
    trained = max(model.max_trace, trace.max_chars(target) + 1 if trace else 0)
    return max(trained, min(4 * max(trained, _bucket(prompt_size, 64)), _MAX_TRACE))


def _attempt_batch(
    model: Model, programs: np.ndarray, targets: np.ndarray, trace_room: int
) -> Iterator[Attempt]:
    """Answers a batch of examples with one call to the network."""
    sequences, network = model.codec.encode(programs, targets), model.network.fitted(programs)
    reader = network.whole_reader
    prompt_size, target_size = sequences.prompt_size, sequences.size - sequences.prompt_size
    # There is room for an answer that is too long, and for any answer to an unknown target.
    answer_room = np.where(target_size > 1, target_size + 2, np.maximum(2 * prompt_size, 64))
    widths = Sizes(
        # A state that grows is read whole at every token, so its prompts are padded less.
        prompt=_bucket(prompt_size.max(), 64 if model.grows or reader else 256),
        target=math.ceil(answer_room.max() / 8) * 8,
        trace=trace_room,
    )
    primer = decode.pad_primer(model.codec, model.primer, 0)
    questions = decode.pad_questions(sequences, widths, primer)
    is_small = len(prompt_size) == 1 and widths.prompt <= (256 if model.grows else 1024)
    run = _decode_one if is_small else _decode_many
    with standard_numerics():
        answers = run(network, model.codec.answer_in_trace, model.params, questions)
    answers = decode.with_answers(model.codec, questions, jax.device_get(answers))
    if model.codec.trace:
        limits = [_trace_limit(model, size) for size in prompt_size]
        within = answers.trace_size <= limits
        answers = answers._replace(trace_size=answers.trace_size * within)
    marks = mark(questions, answers, model.codec.end_token)
    for row, size in enumerate(target_size):
        room = None if model.codec.answer_in_trace else answer_room[row]
        written = model.codec.decode(answers.free[:room, row])
        if is_cut_off := model.codec.trace and not answers.trace_size[row]:
            written = ""
        attempt = Attempt(
            written[::-1] if model.codec.reverse_answer else written,
            answers.confidence[: len(written) + 1, row].tolist(),
            marks.forced[:size, row].tolist(),
            marks.free[:size, row].tolist(),
        )
        if model.codec.trace:
            trace = model.codec.decode_trace(answers.trace[: limits[row], row])
            least = float(answers.trace_confidence[: len(trace) + 1, row].min())
            attempt = attempt._replace(trace=trace, is_cut_off=is_cut_off, step_confidence=least)
        if reader:
            made, least = reader.made(programs[row], *(x[row] for x in answers.results))
            attempt = attempt._replace(made=made, step_confidence=least)
        yield attempt
