"""Turns text into the tokens that the model reads, and back."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from lte.errors import UserError
from lte.tasks import text

END_OF_INPUT, END_OF_ANSWER, SEPARATOR = "@", ".", ";"
_UNKNOWN = 255


class Sequences(NamedTuple):
    """Examples as tokens: the input, `@`, the answer and `.`, a row each, padded at the end."""

    tokens: np.ndarray
    prompt_size: np.ndarray  # Up to and including the `@`.
    size: np.ndarray
    room: np.ndarray  # What each takes up of a packed row, which is at least its size.


class Sizes(NamedTuple):
    """Counts of tokens in the parts of an example, each with its end mark."""

    prompt: int
    target: int
    trace: int = 0


def _reversed(strings: np.ndarray) -> np.ndarray:
    matrix = text.to_matrix(strings)
    source = np.strings.str_len(strings)[:, None] - 1 - np.arange(matrix.shape[1])
    # A negative index wraps around into the padding.
    return text.from_matrix(np.take_along_axis(matrix, source, axis=1))


@dataclasses.dataclass(frozen=True)
class Codec:
    """A task's alphabet and the options that change how the model sees its text."""

    alphabet: str
    reverse: bool = False
    double: bool = False
    scramble: bool = False
    reverse_answer: bool = False
    trace: bool = False  # If so, an example is the input, `@`, the trace, `@`, the answer and `.`.
    answer_in_trace: bool = False  # If so, the trace's last value is the answer, and none follows.

    @functools.cached_property
    def vocabulary(self) -> str:
        """The character that each token stands for."""
        marks = END_OF_INPUT + END_OF_ANSWER + SEPARATOR + ("," if self.trace else "")
        chars = sorted(set(self.alphabet + marks))
        if self.scramble:  # A fixed shuffle that no library's random generator can change.
            chars.sort(key=lambda char: pow(ord(char), 65, 257))
        return "".join(chars)

    @property
    def end_token(self) -> int:
        return self.vocabulary.index(END_OF_ANSWER)

    def prompt_size(self, program_size: Any) -> Any:
        """Counts the tokens in the prompt for a program of this size, with its end mark."""
        return (program_size + 1) * (2 if self.double else 1)

    def prompts(self, programs: np.ndarray) -> np.ndarray:
        """The text that the model reads before it answers, unscrambled."""
        if self.reverse:
            programs = _reversed(programs)
        if self.double:
            programs = text.join(programs, SEPARATOR.encode(), programs)
        return text.join(programs, END_OF_INPUT.encode())

    def prompt(self, program: str) -> str:
        """One of `prompts`, without its end mark."""
        return self.prompts(np.array([program.encode()]))[0].decode()[:-1]

    def texts(
        self, programs: np.ndarray, targets: np.ndarray, traces: np.ndarray | None = None
    ) -> np.ndarray:
        """Each prompt, followed by any trace, its answer and the end mark."""
        answers = _reversed(targets) if self.reverse_answer else targets
        if traces is not None:
            answers = text.join(
                traces, END_OF_INPUT.encode(), b"" if self.answer_in_trace else answers
            )
        ended = text.join(answers, END_OF_ANSWER.encode())
        return text.trim(text.join(self.prompts(text.trim(programs)), ended))

    def tokens(self, whole: np.ndarray) -> np.ndarray:
        """A row of tokens for each text, padded at the end."""
        table = bytearray([0] + [_UNKNOWN] * 255)
        for token, char in enumerate(self.vocabulary):
            table[ord(char)] = token
        tokens = whole.tobytes().translate(table)
        if _UNKNOWN in tokens:
            char = chr(whole.tobytes()[tokens.index(_UNKNOWN)])
            raise UserError(f"the character {char!r} is not in the task's alphabet")
        return np.frombuffer(tokens, np.uint8).reshape(len(whole), whole.itemsize)

    def encode(
        self, programs: np.ndarray, targets: np.ndarray, traces: np.ndarray | None = None
    ) -> Sequences:
        """Traces are given for training only, and then count as part of the answer."""
        whole, prompt_size = self.texts(programs, targets, traces), np.strings.str_len(programs)
        size = np.strings.str_len(whole)
        return Sequences(self.tokens(whole), self.prompt_size(prompt_size), size, size)

    def decode(self, tokens: np.ndarray) -> str:
        """The characters that the model wrote before its first `.`, in the order it wrote them."""
        return "".join([self.vocabulary[t] for t in tokens.tolist()]).partition(END_OF_ANSWER)[0]

    def decode_trace(self, tokens: np.ndarray) -> str:
        """Returns the characters that the model wrote before it ended its trace."""
        return "".join([self.vocabulary[t] for t in tokens.tolist()]).partition(END_OF_INPUT)[0]
