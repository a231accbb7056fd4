import re

import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.curriculum import mix
from lte.data import sampling
from lte.inference.attempts import attempt_all
from lte.reports.figures import captions
from lte.runs.folder import RunFolder
from tests.helpers import loaded_run, printed_by
from tests.tasks.test_trace import Script

TASK = resolve(lte.load_config("interpreter")).task.generator


@pytest.mark.parametrize("length, nesting, most", [(1, 1, 0), (6, 5, 99), (30, 6, 1000)])
def test_free_programs_are_true_within_bounds_and_end_their_traces_in_the_answer(
    length, nesting, most
):
    settings = {"task.length": length, "task.nesting": nesting, "task.max_multiplier": most}
    config = resolve(lte.load_config("interpreter", settings)).task
    task, target = config.generator, config.target
    drawn = sampling.draw(
        task, np.random.default_rng(0), mix(target, target, 1), 600, "test", variety=0.3
    )
    for row, trace in zip(drawn.rows(), sampling.traces(task, drawn, target), strict=True):
        assert (
            printed_by(row["program"])
            == row["target"]
            == str(int(task.trace.values(trace.decode())[-1]))
        )
        assert task.read(row["program"], target) == (row["program"], row["target"], [])


@pytest.mark.parametrize(
    "pattern",
    [
        r"\)[-+*]\(",
        r"\(([a-j])\*\1\)",
        r"[(*]-\d",
        r"\(0[-+*]",
        r"range\([a-j(]",
        r"\(9\d\*\d{6}",
        r"\d{6}\*9\d\)",
    ],
)
def test_free_programs_have_the_shapes_that_people_type(pattern):
    examples = lte.sample(lte.load_config("interpreter", {"task.nesting": 3}), 2000)
    assert any(re.search(pattern, example["program"]) for example in examples)


@pytest.mark.parametrize(
    "program, kinds, region",
    [
        ("print((-5*3))", ["multiply"], "multiply"),
        ("print((5--3))", ["add or subtract"], "add or subtract"),
        ("a=5;\nb=3;\nprint((a+b))", ["add or subtract", "assign"], "assign"),
        ("a=-5\nfor x in range(2):a-=-1\nprint(a)", ["loop"], "loop"),
        ("print(((-1*-2)*-3))", ["multiply"], "2 operations"),
    ],
)
def test_a_free_program_is_scored_under_the_operations_that_it_has(program, kinds, region):
    assert TASK.operations(program) == kinds
    assert TASK.region(program).kind == region


def test_a_caption_says_that_the_programs_are_not_the_papers():
    caption = captions.describe(resolve(lte.load_config("interpreter")))
    assert "free ones" in caption and "up to 99" in caption
    assert "free ones" not in captions.describe(resolve(lte.load_config("program")))


def test_the_largest_multiplier_is_free_of_the_length():
    settings = {"task.length": 1, "task.operations": "loop", "task.max_multiplier": 50}
    examples = lte.sample(lte.load_config("program", settings), 2000)
    counts = {int(re.search(r"range\((\d+)", example["program"])[1]) for example in examples}
    assert counts == set(range(1, 51))


@pytest.mark.parametrize(
    "text, program, trace",
    [
        ("7", "print(7)", "p7,"),
        ("100 - 99", "print((100-99))", "?LLG,~100,"),
        ("-3 * 251", "print((-3*251))", "?GLL,=3,*-357,"),
        ("x = 12; print(x * x)", "a=12;\nprint((a*a))", "a21,$a21,$a21,?EE,&2,*42,&1,*21,^441,"),
        ("3 if 5 > 40 else -9", "print((3 if 5>40 else -9))", "?GL,n-9,"),
        (
            "n = 3\ns = 0\nfor i in range(1, n): s -= 4\nprint(s)",
            "a=3;\nb=0\nfor x in range((a-1)):b-=4\nprint(b)",
            "a3,$a3,?G,~2,?L,=2,*8,?L,~-8,b-8,$b-8,",
        ),
    ],
)
def test_a_program_is_respelled_with_nothing_worked_out_and_traced_by_columns(text, program, trace):
    assert TASK.read(text, lte.Difficulty(6, 5)).program == program
    assert TASK.trace.write(program) == trace


def scripted(trace):
    lte.register_network("script", Script)
    overrides = {
        "model.name": "script",
        "model.options.text": f"!{trace}",
        "model.options.spec": "interpreter",
    }
    config = resolve(lte.load_config("interpreter:smoke", overrides))
    return lte.Model(config, config.task.codec, {"gain": np.float32(1)})


@pytest.mark.parametrize(
    "trace, answer",
    [
        ("?LLG,~100,@", "1"),
        ("~000,@", "0"),
        ("a21,$a21,@", "12"),
        ("+5,~-0210,@", "-120"),
        ("+5,?LG,@", ""),
        ("+5,+6", ""),
        ("@", ""),
    ],
)
def test_the_answer_is_the_models_last_value_turned_round(trace, answer):
    [prediction] = lte.predict_programs(scripted(trace), "100-99")
    assert (prediction.prediction, len(prediction.confidence)) == (answer, len(answer))
    assert lte.evaluate_data(scripted(trace), ["100-99"])["exact_match"] == (answer == "1")


def test_training_skips_long_examples_and_writes_no_answer_after_the_trace():
    run = loaded_run("interpreter:smoke", {"curriculum.strategy": "baseline"})
    text = "".join(
        np.array(list(run.source.codec.vocabulary))[run.data.block.batches.targets[0].T.ravel()]
    )
    assert run.step_config.window == 76 < sum(run.sizes)
    assert text.count(".") == text.count(",@.") > 0
    with pytest.raises(lte.UserError, match="raise train.window"):
        loaded_run("interpreter:smoke", {"train.window": 8})


@pytest.mark.slow
def test_it_trains_in_a_stack_and_nothing_of_the_true_answer_reaches_it(tmp_path):
    settings = {"sweep.strategies": "combined,adaptive", "train.optimizer": "adam"}
    settings |= {"task.max_multiplier": 9, "task.length": 1}
    settings |= {"train.max_steps": 20, "eval.validation_examples": 8, "eval.test_examples": 4}
    config = lte.load_config("interpreter:smoke", settings)
    outcome = lte.run_sweep(config, tmp_path, lte.Launch("stack", 2))
    assert len(outcome.done) == 2
    first, *_, last = RunFolder(outcome.done[0]).metrics()
    assert last["train"]["loss"] < first["train"]["loss"] and "trace_match" in last["validation"]
    model = lte.load_model(outcome.done[0])
    attempts = [
        attempt_all(model, ["print((12+30))"], [target])[0] for target in ("42", "", "9" * 30)
    ]
    assert len({(a.prediction, a.work.trace, tuple(a.confidence)) for a in attempts}) == 1
    assert not model.read("1" * 100 + "+1").warnings and model.read("123*456").warnings


def test_typed_programs_set_variables_again_and_are_read_as_they_are_written():
    config = resolve(lte.load_config("program", {"task.shape": "typed", "task.nesting": 5}))
    task, examples = config.task.generator, lte.sample(config, 500)
    for program, target, *_ in map(dict.values, examples):
        spelled, value, _ = task.read(program, config.task.target)
        assert printed_by(program) == target == value
        assert len({re.sub(r";|\b(\w)=\1;?\n", "", own) for own in (spelled, program)}) == 1
    assert sum(bool(re.search(r"([a-j])=\(\1[-+*]", row["program"])) for row in examples) > 10
    text = "total = 1\nb = 2\ntotal += b\nb, total = total, b\nprint(total - b)"
    assert task.read(text, (4, 5)).program == "a=1;\nb=2;\na=(a+b);\nc=a;\na=b;\nprint((a-c))"
