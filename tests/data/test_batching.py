import re

import numpy as np
import pytest

from lte.data import batching
from tests.helpers import loaded_run, printed_by


def blocks(layout, count):
    """Length 6, nesting 3 in windows of 50: most examples are longer than the window."""
    settings = {"task.length": 6, "task.nesting": 3, "curriculum.strategy": "baseline"}
    settings |= {"train.layout": layout, "train.batch_size": 6, "train.check_every": 8}
    run, made = loaded_run("program", settings), []
    for _ in range(count):
        made.append(run.data.block)
        run.count(8, 0.0)
        run.load_block()
    return np.array(list(run.source.codec.vocabulary)), made


def check_examples(text, scored):
    """Checks every whole example in the text, and returns how many there are."""
    found = list(re.finditer(r"([^@.]+)@([^@.]+)\.", text))
    for example in found:
        assert printed_by(example[1]) == example[2]
        marks = [False] * (len(example[1]) + 1) + [True] * (len(example[2]) + 1)
        assert scored[example.start() : example.end()] == marks
    return len(found)


def test_streams_run_on_across_windows_and_blocks():
    chars, made = blocks("streams", 3)
    inputs, targets, scored, reset = (
        np.concatenate(column).reshape(-1, 6)
        for column in zip(*(b.batches for b in made), strict=True)
    )
    assert len(inputs) == 3 * 8 * 50 and not reset.any()
    np.testing.assert_array_equal(inputs[1:], targets[:-1])
    whole = sum(
        check_examples("".join(chars[[inputs[0, row], *targets[:, row]]]), [False, *scored[:, row]])
        for row in range(6)
    )
    assert whole == sum(block.examples.sum() for block in made) > 50


def test_packed_rows_hold_whole_examples_and_reset_before_each():
    chars, [block] = blocks("packed", 1)
    inputs, targets, scored, reset = (x.swapaxes(1, 2).reshape(48, -1) for x in block.batches)
    whole = 0
    for row in range(48):
        end = np.flatnonzero(scored[row])[-1] + 1
        text = "".join(chars[[inputs[row, 0], *targets[row, :end]]])
        whole += check_examples(text, [False, *scored[row]])
        starts = [0, *(dot.end() for dot in re.finditer(r"\.", text[:-1]))]
        assert np.flatnonzero(reset[row]).tolist() == starts
    assert whole == block.examples.sum() == reset.sum()


@pytest.mark.parametrize("layout", batching.LAYOUTS)
def test_a_block_can_be_made_again(layout):
    np.testing.assert_equal(blocks(layout, 2)[1], blocks(layout, 2)[1])
