"""Has a model answer any number of programs, in batches of few shapes, since each is compiled."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from lte.data.codec import Sizes
from lte.inference.answering.way import Attempt, Way
from lte.inference.decode import (
    Questions,
    answer_room,
    bucket,
    pad_primer,
    pad_questions,
    primed_state,
)
from lte.inference.scorer import mark
from lte.inference.trained import Model
from lte.model.network import Params
from lte.model.numerics import jit_for, standard_numerics

_MAX_ROWS, _MAX_CHARS = 256, 65_536  # Of one call to the network.
_SMALL_MODEL = 2_000_000  # Parameters.
_TRACE_GROWTH = 2, 8, 1024  # A trace's room at each try, in prompts. The last reaches any limit.
LAST_TRY = len(_TRACE_GROWTH) - 1


def _decode(way: Way, params: Params, questions: Questions, primer: Questions | None) -> Any:
    return way.decode(params, questions._replace(start=primed_state(way.network, params, primer)))


# For a few short programs, optimizing the code would take far longer than running it.
_HASTY: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    _HASTY["xla_cpu_use_fusion_emitters"] = False
_decode_hastily = jax.jit(_decode, static_argnums=0, compiler_options=_HASTY)


def _device_for(model: Model) -> jax.Device:
    """A small model answers sooner on the CPU than an accelerator can compile it."""
    platforms = jax.config.jax_platforms or "cpu"  # type: ignore[attr-defined]
    is_small = model.network.size() < _SMALL_MODEL and "cpu" in platforms
    return jax.local_devices(backend="cpu" if is_small else None)[0]


def attempt_all(model: Model, programs: Sequence[str], targets: Sequence[str]) -> list[Attempt]:
    """Answers programs exactly as they are spelled. Use "" for a target that is not known.

    No answer depends on the other programs.
    """
    attempts, pending = dict[int, Attempt](), list(range(len(programs)))
    classes = [_size_class(model, program) for program in programs]
    for tries in range(LAST_TRY + 1):  # Room costs time, so only what was cut off gets more.
        pending.sort(key=lambda i: (classes[i], -len(programs[i])))
        for alike in (list(own) for _, own in itertools.groupby(pending, classes.__getitem__)):
            asked = [programs[i] for i in alike], [targets[i] for i in alike]
            attempts.update(zip(alike, _attempt_in_batches(model, *asked, tries), strict=True))
        pending = [i for i in pending if _needs_more_room(model, programs[i], attempts[i])]
    return [attempts[i] for i in range(len(programs))]


def _size_class(model: Model, program: str) -> list[int]:
    """Rounds any sizes that a program needs of the network up to 64, 256, 1,024 and so on.

    A batch gets the largest of each size, so one of long numbers and deep programs would crawl.
    """
    sizes = model.network.limits.options_for([program.encode()], 0).values()
    return [bucket(size, 64).bit_length() // 2 for size in sizes]


def _needs_more_room(model: Model, program: str, attempt: Attempt) -> bool:
    """Tells whether a trace was cut off before its limit, or a number had too few places."""
    written, prompt_size = len(attempt.work.trace or ""), model.codec.prompt_size(len(program))
    is_cut_short = attempt.work.is_cut_off and written < model.way.trace_limit(prompt_size)
    return is_cut_short or attempt.work.wants_room


def _attempt_in_batches(
    model: Model, programs: Sequence[str], targets: Sequence[str], tries: int
) -> Iterator[Attempt]:
    """Answers programs that come longest first, with the room that is due after so many tries."""
    done, growth = 0, _TRACE_GROWTH[tries]
    while done < len(programs):
        longest = model.codec.prompt_size(len(programs[done]))
        least = 512 if len(programs) == 1 else 0  # Alone, a second try costs more than room.
        room = min(max(growth * bucket(longest, 64), least), model.way.trace_limit(longest))
        fit = _MAX_CHARS // bucket(longest + room, 64)
        rows = min(_MAX_ROWS, bucket(len(programs), 1), max(1, fit))
        batch = [min(row, len(programs) - 1) for row in range(done, done + rows)]
        asked, true = (np.array([texts[i] for i in batch], "S") for texts in (programs, targets))
        answered = _attempt_batch(model, asked, true, room, tries)
        yield from itertools.islice(answered, len(programs) - done)
        done += rows


def _attempt_batch(
    model: Model, programs: np.ndarray, targets: np.ndarray, trace_room: int, tries: int
) -> Iterator[Attempt]:
    """Answers a batch of examples with one call to the network."""
    codec, sequences = model.codec, model.codec.encode(programs, targets)
    prompt_size, target_size = sequences.prompt_size, sequences.size - sequences.prompt_size
    widths = Sizes(
        prompt=bucket(prompt_size.max(), model.way.least_width),
        target=math.ceil(answer_room(prompt_size, target_size).max() / 8) * 8,
        trace=trace_room,
    )
    way = model.way.with_room(programs, widths).for_try(programs, tries)
    questions, device = pad_questions(sequences, widths), _device_for(model)
    is_short = widths.prompt <= (256 if model.network.grows else 1024)
    is_hasty = is_short and len(programs) <= way.hasty_rows and device.platform == "cpu"
    decode = _decode_hastily if is_hasty else jit_for(device.platform, _decode, (0,))
    with standard_numerics():
        params = jax.device_put(model.params, device)
        decoded = decode(way, params, questions, pad_primer(codec, model.primer))
    answers, work = way.read_out(questions, jax.device_get(decoded))
    marks = mark(questions, answers, codec.end_token)
    for row, size in enumerate(target_size):
        written = "" if work[row].is_cut_off else codec.decode(answers.free[:, row])
        yield Attempt(
            written[::-1] if codec.reverse_answer else written,
            answers.confidence[: len(written) + 1, row].tolist(),
            marks.forced[:size, row].tolist(),
            marks.free[:size, row].tolist(),
            work[row],
        )
