"""Training examples that a stream-trained model reads before it is asked anything.

In streams, the state is zero only once, at the first step. Every later example starts from the
state that the one before it left, so that is where scoring must start too.
"""

import numpy as np

from lte.data import sampling
from lte.data.codec import Codec
from lte.tasks import Difficulty, Task

ROWS, EXAMPLES_PER_ROW = 8, 4

Primer = tuple[str, ...]  # Each row's text: whole examples with their answers, end to end.


def draw_primer(task: Task, codec: Codec, probabilities: np.ndarray) -> Primer:
    """Draws a primer with these probabilities of each difficulty, and with a fixed seed."""
    examples = sampling.draw(
        task, np.random.default_rng(0), probabilities, ROWS * EXAMPLES_PER_ROW, "train"
    )
    traces = (
        sampling.traces(task, examples, Difficulty(*probabilities.shape)) if codec.trace else None
    )
    rows = codec.texts(examples.program, examples.target, traces).reshape(ROWS, EXAMPLES_PER_ROW)
    return tuple(b"".join(row).decode() for row in rows)
