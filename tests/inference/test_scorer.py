import jax
import numpy as np
import pytest

import lte
from lte.data.sampling import held_out
from lte.inference import decode
from lte.inference.answering.way import Attempt
from lte.inference.attempts import attempt_all
from lte.inference.breakdown import Breakdown, Drawn
from lte.inference.scorer import Ratio, Scorer, mark, wilson


def test_the_three_accuracies():
    truth = np.array([[1, 2, 0], [3, 4, 0], [5, 0, 9]]).T  # Token 0 is the dot.
    forced = np.array([[1, 2, 0], [7, 4, 0], [5, 0, 8]]).T
    free = np.array([[1, 2, 0], [0, 4, 0], [5, 0, 8]]).T  # The second stops at once.
    questions = decode.Questions(None, None, truth, np.array([3, 3, 2]))
    assert Scorer().add(mark(questions, decode.Answers(forced, free, None, None), 0)).scores() == {
        "examples": 3, "char_accuracy": 7 / 8, "free_char_accuracy": 5 / 8, "exact_match": 2 / 3,
    }  # fmt: skip


def test_decoding_agrees_with_reading_each_example_alone():
    model = lte.load_model("program")
    examples = held_out("program", lte.Difficulty(5, 1), "validation", 64)
    attempts = attempt_all(model, *([text.decode() for text in column] for column in examples[:2]))
    tokens, prompt_size, size, _ = model.codec.encode(examples.program, examples.target)
    start = model.network.zero_carry(64)
    _, logits = jax.jit(model.network.read)(model.params, start, tokens.T, tokens.T > 99)
    right = np.asarray(logits).argmax(-1).T[:, :-1] == tokens[:, 1:]
    for row, attempt in enumerate(attempts):
        assert attempt.forced == right[row, prompt_size[row] - 1 : size[row] - 1].tolist()
        exact = attempt.prediction == examples.target[row].decode()
        assert all(attempt.forced) == all(attempt.free) == exact
    assert any(attempt.forced != attempt.free for attempt in attempts)


def test_intervals():
    assert wilson(0.5, 100) == pytest.approx([0.4038, 0.5962], abs=1e-4)
    together = Ratio({(10, 10): 50, (0, 10): 50})
    assert together.interval() == pytest.approx(wilson(0.5, 100))


def test_errors_by_operation_and_by_digit():
    marks = [[True, True, False, True], [True, True]]
    attempts = [Attempt("", [], own, own) for own in marks]
    breakdown = Breakdown(lte.load_model("program"))
    rows = Drawn("print((3-18))", "-15", 2, 1), Drawn("print(7)", "7", 1, 1)
    breakdown.add(list(zip(rows, attempts, strict=True)))
    summary = breakdown.summary()
    operations = {name: group["exact_match"] for name, group in summary["by_operation"].items()}
    assert operations == {"add or subtract": 0, "identity": 1}
    places = [(name, group["char_accuracy"]) for name, group in summary["by_position"].items()]
    assert places == [("sign", 1), ("10^1", 1), ("10^0", 0.5), ("end", 1)]
    assert summary["constant_guess"] == {"character": ".", "char_accuracy": 2 / 6}
