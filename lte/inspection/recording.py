"""What an inspection holds."""

import dataclasses

import numpy as np

from lte.data.codec import END_OF_ANSWER
from lte.inference.predictions import Prediction


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """The text that a model read and wrote for one program, and its values along that text.

    Attributes:
      text: Every character read and written, in order, with the `@`s and the final dot. If the
        model ran out of room, the text stops there.
      arrays: Values by name, with a first axis that follows `text`. Those at a character are from
        after it was read, so `probabilities` are of the next one.
      vocabulary: The character of each column of `probabilities`.
      written_from: The index of the first character after the prompt.
      first_wrong: The index of the first one that differs from the true text, if any is known to.
      prediction: The model's own answer, as `predict_programs` gives it.
      fed: The answer that it was fed in place of its own, if any.
    """

    text: str
    arrays: dict[str, np.ndarray] = dataclasses.field(repr=False)
    vocabulary: str = dataclasses.field(repr=False)
    written_from: int
    first_wrong: int | None
    prediction: Prediction = dataclasses.field(repr=False)
    fed: str | None = None

    @property
    def headline(self) -> str:
        """Says what the model answers by itself, and whether that is right."""
        own = self.prediction
        answer, target, fed = (
            f"{text[:12]}…{text[-12:]}" if text and len(text) > 30 else text
            for text in (own.prediction or "missing", own.target, self.fed)
        )
        verdict = {True: ", which is right", False: f", and should be {target}", None: ""}
        start = "The model's" if fed is None else f"The model is fed {fed} here. Its own"
        end = "" if self.text.endswith(END_OF_ANSWER) else " It was cut off while still writing."
        return f"{start} answer is {answer}{verdict[own.correct]}.{end}"
