"""Marks answers character by character, and gives the three accuracies."""

from typing import NamedTuple, TypedDict

import numpy as np

from lte.evaluation.decode import Answers, Questions


class Scores(TypedDict):
    examples: int
    char_accuracy: float  # With teacher forcing: the paper's measure.
    free_char_accuracy: float  # The model reads its own output.
    exact_match: float


class Marks(NamedTuple):
    """For each character of the true answers, [time, row]."""

    present: np.ndarray
    forced: np.ndarray  # Right with teacher forcing.
    free: np.ndarray  # Right when running free. Nothing after the model's own dot is.

    @property
    def exact(self) -> np.ndarray:
        return (self.free == self.present).all(axis=0)


def mark(questions: Questions, answers: Answers, end_token: int) -> Marks:
    present = np.arange(len(questions.answers))[:, None] < questions.answer_size
    ends = answers.free == end_token
    writing = np.cumsum(ends, axis=0) - ends == 0
    return Marks(
        present,
        present & (answers.forced == questions.answers),
        present & writing & (answers.free == questions.answers),
    )


def score(marks: Marks) -> Scores:
    chars = marks.present.sum()
    return Scores(
        examples=marks.present.shape[1],
        char_accuracy=float(marks.forced.sum() / chars),
        free_char_accuracy=float(marks.free.sum() / chars),
        exact_match=float(marks.exact.mean()),
    )
