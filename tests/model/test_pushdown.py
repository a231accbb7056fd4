import functools
import itertools
import re

import jax
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.inference.attempts import attempt_all
from lte.model.pushdown import spelling, stack, words
from lte.runs.folder import RunFolder
from lte.training.step import StepConfig
from tests.helpers import loaded_run

CODEC = resolve(lte.load_config("pushdown")).task.codec


def tokens_of(*texts):
    return CODEC.tokens(np.array([text.encode() for text in texts]))


@functools.cache
def words_of(text):
    reset = np.array([[index == 0 or text[index - 1] == "." for index in range(len(text))]])
    return jax.jit(words.find_words, static_argnums=(0, 3))(
        CODEC.vocabulary, tokens_of(text), reset, 4
    )


def test_it_is_told_of_words_digits_brackets_and_lines_and_of_no_answer():
    text = "a=(5--31);\nprint(max(a,7))@36.print(8)@8."
    found = words_of(text)
    pushed, calls = (np.flatnonzero(flags[0]) for flags in (found.is_pushed, found.is_call))
    assert "".join(text[index] for index in pushed) == "a51txa7t8"
    assert "".join(text[index] for index in calls) == ")\n))"
    assert words.count_calls(np.array([text.partition("@")[0].encode()])) == 3
    assert found.number_BTPD[0, pushed[2]].argmax(-1).tolist() == [1, 3, 0, 0, 1]  # With its sign.
    signs = [
        "".join(np.repeat([*CODEC.vocabulary], own.astype(int)))
        for own in np.array(found.signs_BTV[0])[pushed]
    ]
    assert signs == ["", "=", "-", "", "", "", ",", "", ""]


def test_a_name_finds_the_latest_line_that_set_it_in_its_own_example():
    text = "b=9;\nprint(b)@9.a=1;\na=2;\n" + "c=3;\n" * 20 + "print((a+b))@2."
    found = words_of(text)
    calls = np.flatnonzero(found.is_call[0])
    named = np.array(found.name_BTV)[0, calls - 4][:, None]  # What each line starts with.
    source = np.array(stack._look_up(found, calls[None], named))[0]
    assert source[text.rindex("a+")].tolist() == (calls == text.index("2;") + 2).tolist()
    assert not source[text.rindex("b)")].any()


def test_the_characters_probabilities_multiply_to_that_of_the_number():
    number = np.random.default_rng(0).dirichlet(np.ones(10), 4).astype("f")
    number[-1] = [0.7, 0.3, *[0] * 8]
    spell = jax.jit(spelling.spell, static_argnums=0)
    for value in (0, 7, 40, -305, 999):
        tokens = tokens_of(f"@{value}.".ljust(6, "."))[0]
        numbers = np.tile(number, (len(tokens), 1, 1, 1))
        blank = spelling.Writing(None, np.zeros((1, 4)), np.zeros(1, bool))
        logits = spell(CODEC.vocabulary, blank, numbers, tokens[:, None])[1][:, 0]
        each = np.array(jax.nn.softmax(logits))[np.arange(5), tokens[1:]][: len(f"{value}.")]
        digits = [*map(int, f"{abs(value):03}"[::-1]), int(value < 0)]
        assert each.prod() == pytest.approx(number[range(4), digits].prod(), rel=1e-3)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    settings = {"sweep.strategies": "baseline,combined", "train.optimizer": "adam"}
    config = lte.load_config("pushdown:smoke", settings | {"train.max_steps": 60})
    return lte.run_sweep(config, tmp_path_factory.mktemp("pushdown"), lte.Launch("stack", 2)).done


def test_it_learns_in_a_stack_and_is_exported(swept, tmp_path):
    assert len(swept) == 2
    for folder in map(RunFolder, swept):
        first, *_, last = folder.metrics()
        assert last["train"]["loss"] < first["train"]["loss"]
    lte.export_model(swept[0], tmp_path / "model")
    [answer] = lte.predict_programs(tmp_path / "model", "print(57)")
    assert answer.correct and lte.inspect_program(swept[0], "57").text == "print(57)@57."


def test_nothing_of_the_true_answer_or_of_other_programs_reaches_it(swept):
    model, program = lte.load_model(swept[0]), "print((12+30))"
    attempts = [attempt_all(model, [program], [target])[0] for target in ("42", "-7", "9" * 5)]
    attempts.append(attempt_all(model, [program, f"print(({'9' * 20}*3))"], ["42", ""])[0])
    for one, other in itertools.pairwise(attempts):
        assert one.prediction == other.prediction
        assert one.confidence == pytest.approx(other.confidence, abs=1e-3)
    with pytest.raises(lte.UserError, match="up to 128 digits"):
        model.read("1" * 129)


def test_a_row_never_has_more_calls_than_there_is_room_for():
    run = loaded_run("pushdown:smoke", {"train.window": 200})
    chars = np.array([*run.source.codec.vocabulary])[run.data.block.batches.inputs]
    texts = ("".join(row).rpartition("@")[0] for step in chars for row in step.T)
    rows = (np.array(re.split(rb"@.*?\.\n*", text.encode())) for text in texts)
    counts = [words.count_calls(programs).sum() for programs in rows]
    assert max(counts) == 4
    with pytest.raises(lte.UserError, match="train.skip_long"):
        loaded_run("pushdown:smoke", {"task.nesting": 3})


@pytest.mark.parametrize(
    "key, value, reason",
    [
        ("task.trace", True, "answers alone"),
        ("task.reverse", True, "forwards"),
        ("task.reverse_answer", True, "whole number"),
        ("train.layout", "streams", "packed"),
        ("task.name", "memorize", "closing brackets"),
        ("task.length", 4, "model.options.digits"),
    ],
)
def test_what_makes_no_sense_for_it_is_refused(key, value, reason):
    with pytest.raises(lte.UserError, match=reason):
        StepConfig.of(resolve(lte.load_config("pushdown:smoke", {key: value})))
