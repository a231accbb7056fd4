import dataclasses
import itertools

import jax
import numpy as np
import pytest

import lte
from experiments.executing.bundled_pushdown import JUMPS
from lte.config import resolve
from lte.data.batching import Batch
from lte.data.sampling import Examples
from lte.inference.answering.way import Work
from lte.inference.attempts import attempt_all
from lte.model.pushdown import control, limits, spelling, words
from lte.tasks.language.running import Run
from lte.training.step import StepConfig, loss_fn
from tests.helpers import printed_by

SUM = "t = 0\nfor i in range({}): t += i\nprint(t)"
BRANCHES = "a=2;\nwhile(a>0):\n if((a%2)==0):\n  a=(a-1);\n else:\n  a=0;\n  pass\n pass\nprint(a)"


@pytest.fixture(scope="module")
def model():
    return lte.load_model("pushdown")


def changed(model, **params):
    return dataclasses.replace(model, params=model.params | params)


def test_it_is_told_where_a_jump_would_lead_and_no_more(model):
    @jax.jit
    def find(tokens):
        found = words.find_words(model.codec.vocabulary, tokens, first, 16, 2, True)
        return control.find_forks(found, jax.numpy.flatnonzero(found.is_call[0], size=14)[None])

    tokens = model.codec.tokens(np.array([f"{BRANCHES}@".encode()]))
    first = np.arange(tokens.shape[1])[None] == 0
    forks = jax.tree.map(lambda x: np.array(x[0]), find(tokens))
    ways = np.stack([forks.line, forks.line[forks.onward.clip(max=13)], forks.line[forks.target]])
    # Each fork's line, the line that follows it, and the line that a jump leads to.
    assert ways.T[forks.is_fork].tolist() == [[1, 2, 8], [2, 3, 5], [4, 5, 7], [6, 7, 2], [7, 8, 1]]


def test_neither_the_parser_nor_the_evaluator_helps_it_through_a_loop(model, monkeypatch):
    few, many = (model.read(SUM.format(turns)).program for turns in (3, 9))
    assert few.replace("3", "9") == many
    monkeypatch.setattr(Run, "__init__", None)
    for target in ("36", "-7"):
        [attempt] = attempt_all(model, [many], [target])
        assert attempt.prediction == "36" and list(attempt.work.lines).count(2) == 10


def test_every_jump_is_its_own_learned_choice(model):
    jumps = model.params["control_jumps"]
    variants = model, changed(model, control_jumps=0 * jumps), changed(model, control_jumps=-jumps)
    ran = [attempt_all(own, [BRANCHES], [""])[0].work.lines.tolist() for own in variants]
    assert ran == [[0, 1, 2, 3, 4, 7, 1, 2, 5, 6, 7, 1, 8], [*range(9)], [0, 1, 8]]


def test_it_runs_far_more_turns_than_in_training_and_finds_room_for_what_grows(model):
    factorial = "f = 1\nfor i in range(2, 26): f *= i\nprint(f)"
    euclid = "a, b = 1071, 462\nwhile b: a, b = b, a % b\nprint(a)"
    programs = [SUM.format(300), factorial, euclid]
    answers = lte.predict_programs(model, programs)
    assert [own.prediction for own in answers] == [*map(printed_by, programs)]
    assert not any(own.warnings for own in answers)


def test_past_its_limits_it_gives_no_answer_and_says_why(model, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 200)
    monkeypatch.setattr(limits, "MAX_PLACES", 24)
    power = "a = 9\nfor i in range(5): a *= a\nprint(a)"
    long, large = lte.predict_programs(model, [SUM.format(300), power])
    assert not long.prediction and "still running after" in long.warnings[-1]
    assert not large.prediction and "a number grew past" in large.warnings[-1]


def test_a_long_run_is_shortened_around_the_first_line_that_went_wrong(model):
    program = model.read(SUM.format(50)).program
    ran = [0, 1, *[2, 3, 4, 5] * 20, 2, 6]  # It leaves the loop 30 turns early.
    steps = model.way.steps(program, Work(lines=ran))
    wrong = next(step for step in steps if step.true != step.model)
    assert (wrong.true, wrong.model) == ("line 4", "line 7") and wrong.step == program.split()[3]
    assert [step.step for step in steps if step.true == "..."] == ["(69 more)", "(114 more)"]
    assert len(steps) == 23


def test_it_divides_as_python_does_by_what_it_has_learned(model):
    pairs = itertools.product((7, -7, 0, 1200, -987654321987), (2, -2, 12, -10007))
    programs = [f"print({a} {symbol} {b})" for a, b in pairs for symbol in ("//", "%")]
    assert all(answer.correct for answer in lte.predict_programs(model, programs))
    for name in ("divides", "fits", "takes", "division_signs", "times_pairs"):
        untaught = changed(model, **{name: 0 * model.params[name]})
        assert sum(own.correct for own in lte.predict_programs(untaught, programs)) < 30, name


def test_the_characters_of_a_mixture_multiply_to_its_probability(model):
    numbers = np.random.default_rng(0).dirichlet(np.ones(10), (2, 3)).astype("f")
    numbers[:, -1] = [0.7, 0.3, *[0] * 8]
    tokens = model.codec.tokens(np.array([b"1@-45."])).T.astype(int)
    mixed = jax.jit(spelling.spell_mixture, static_argnums=0)
    logits = mixed(model.codec.vocabulary, numbers, np.log([1.0, 3.0]), tokens)[:, 0]
    each = np.array(jax.nn.softmax(logits))[np.arange(1, 5), tokens[2:, 0]]
    own = numbers[:, range(3), [5, 4, 1]].prod(axis=1)
    assert each.prod() == pytest.approx(own @ [0.25, 0.75], rel=1e-3)


@pytest.mark.slow
def test_it_learns_its_choices_from_answers_and_keeps_its_arithmetic(model, tmp_path):
    fresh = {k: v for k, v in model.network.init_params(1).items() if k.startswith("control")}
    lte.export_model(changed(model, **fresh), tmp_path / "start")
    settings = {"task.length": 1, "task.nesting": 2, "train.init_from": str(tmp_path / "start")}
    settings |= {"model.options.calls": 20, "model.options.digits": 5, "model.options.steps": 48}
    settings |= {"train.window": 150, "train.learning_rate": 0.01, "eval.test_examples": 128}
    settings |= {"train.max_steps": 50, "train.check_every": 25, "model.options.paths": 8}
    result = lte.train(lte.load_config("pushdown", JUMPS | settings), tmp_path / "run")
    assert result["test"]["exact_match"] > 0.9
    after = lte.load_model(tmp_path / "run").params
    assert {k for k in after if not np.allclose(after[k], model.params[k], atol=1e-5)} == {*fresh}


@pytest.mark.slow
def test_one_step_learns_jumps_from_rows_with_blocks_and_arithmetic_from_the_others(model):
    sizes = {"calls": 14, "digits": 2, "multiplier_digits": 1, "steps": 24, "paths": 4}
    network = model.network.with_options(sizes | {"divides": False}).clone(training=True)
    params = network.init_params(0)
    params = {name: model.params[name] * (0.1 if "control" in name else 1) for name in params}
    texts = [f"{BRANCHES}@0.", "print((3+4))@8."]
    tokens = model.codec.tokens(np.array([text.ljust(90, ".") for text in texts], bytes)).T
    place = np.arange(89)[:, None]
    is_answer = (place == [text.index("@") for text in texts]) * np.eye(2, dtype=bool)[:, None]

    @jax.jit
    def gradient(scored):
        batch = Batch(tokens[:-1], tokens[1:], scored, np.repeat(place == 0, 2, axis=1))
        return jax.grad(lambda own: loss_fn(own, network, (), batch)[0])(params)

    of_loop, of_sum = ({k for k, v in gradient(own).items() if v.any()} for own in is_answer)
    assert of_loop == {name for name in params if name.startswith("control")}
    assert of_sum >= {"pops", "new_pairs"} and not of_sum & of_loop


def test_an_inspection_marks_every_line_that_can_set_a_name_in_a_loop(model):
    inside = lte.inspect_program(model, "a = 3\nwhile a > 1: a -= 1\nprint(a)")
    in_test = inside.text.index("a>")
    found = np.flatnonzero(inside.arrays["attention_to_names"][in_test, 0])
    assert [inside.text[:end].split()[-1] for end in found] == ["a=3;", "a=(a-1);"]


def test_checks_keep_one_size_and_allow_longer_runs_than_any_path_in_training(model):
    room = dataclasses.replace(model.network.limits, steps=10)
    assert room.options_for([BRANCHES.encode()])["steps"] >= 22
    assert room.options_for([BRANCHES.encode()]) == room.options_for([b"print(1)"])


def test_a_loop_is_never_trained_on_as_if_it_were_straight_or_cut_short(model):
    examples = Examples(*(np.array([own], bytes) for own in (BRANCHES, "0", 1, 1)))
    room = dataclasses.replace(model.network.limits, steps=15)
    assert room.too_small(model.task, examples) == {"steps": 22}
    assert room.share_of_row(model.task, examples) > 1
    assert dataclasses.replace(room, steps=22).share_of_row(model.task, examples) == 1
    with pytest.raises(lte.UserError, match="paths of 2 or more"):
        dataclasses.replace(room, paths=0).share_of_row(model.task, examples)
    with pytest.raises(lte.UserError, match="task.shape=core"):
        room.share_of_row(model.task, examples._replace(program=np.array([b"if 1:\n print(0)"])))


@pytest.mark.parametrize(
    "key, value, reason",
    [
        ("model.options.iterates", False, "iterates on"),
        ("model.options.paths", 1, "at least 2"),
        ("model.options.hard", False, "always a hard choice"),
        ("train.weight_decay", 0.1, "erase its arithmetic"),
    ],
)
def test_what_makes_no_sense_for_loops_is_refused(key, value, reason):
    with pytest.raises(lte.UserError, match=reason):
        StepConfig.of(resolve(lte.load_config("pushdown", {"task.one_pass": 0, key: value})))
