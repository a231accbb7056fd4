"""A wrong answer comes with a warning, and the paper's programs come without."""

import dataclasses
import json

import pytest

import lte
from experiments.executing import warned
from lte.config import resolve
from lte.inference import experience
from lte.inference.answering.way import Attempt, Work
from lte.inference.survey import warnings_for


def test_shapes_that_the_interpreter_gets_wrong_are_warned_of():
    typed = "price=414;qty=7;ship=51;off=33;a=price*qty;b=a+ship;c=b-off;d=c*5;e=d+84;print(e)"
    answers = lte.predict_programs("interpreter", [typed, *warned.hard_programs(3)])
    assert not answers[0].correct and all(answer.warnings for answer in answers)


@pytest.mark.parametrize("name", ["pushdown", "interpreter", "executor"])
def test_the_papers_programs_get_no_warning(name):
    examples = lte.sample(lte.load_config("executor"), 1000, "validation")
    model = lte.load_model(name)
    assert not any(model.read(example).warnings for example in examples)
    assert not any(answer.warnings for answer in lte.predict_programs(model, examples[:13]))


@pytest.mark.parametrize(
    "changes, warning",
    [
        ({}, None),
        ({"is_cut_off": True, "prediction": ""}, "cut off at 3 characters, with no answer"),
        ({"prediction": ""}, "gave no answer"),
        ({"trace": "+,+3,"}, "malformed"),
        ({"trace": "+3,+3"}, "malformed"),
        ({"trace": "+3," * 50}, "50 trace steps"),
        ({"sureness": 0.897}, "only 89% sure"),
        ({"confidence": [0.7, 1.0]}, "only 70% sure"),
    ],
)
def test_warnings_follow_what_the_model_wrote_and_never_the_truth(changes, warning):
    model = lte.load_model("interpreter")
    for marks in ([True, True], [False, False]):
        attempt, work = Attempt("3", [1.0, 1.0], marks, marks), Work("+3,")
        attempt, work = (
            own._replace(**{name: changes[name] for name in changes.keys() & own._fields})
            for own in (attempt, work)
        )
        found = warnings_for(model, "print((1+2))", attempt._replace(work=work))
        assert warning in found[0] if warning else not found


def test_examples_that_training_skipped_are_no_experience():
    config = resolve(lte.load_config("interpreter", {"train.window": 60, "task.length": 1}))
    whole = dataclasses.replace(config, train=dataclasses.replace(config.train, skip_long=False))
    short, long = (experience.measure(own, own.task.generator)["line"] for own in (config, whole))
    assert short < 7 < long


def test_a_model_of_a_file_knows_what_that_file_had(tmp_path):
    (tmp_path / "f").write_text(json.dumps([f"{n}+1" for n in range(1, 60)]))
    settings = {"task.data": tmp_path / "f", "train.max_steps": 2}
    lte.train(lte.load_config("program:smoke", settings), tmp_path / "run")
    lte.export_model(tmp_path / "run", tmp_path / "model")
    (tmp_path / "f").unlink()
    for model in map(lte.load_model, (tmp_path / "run", tmp_path / "model")):
        assert not model.read("3+4").warnings and "`multiply`" in model.read("3*4").warnings[0]
