import re

import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.curriculum import only
from lte.data import sampling
from lte.runs import upgrade
from lte.sweeps import plugins
from lte.sweeps.plan import make_plan
from lte.tasks.language.operations import OPERATIONS
from lte.tasks.language.reading import PYTHON
from tests.helpers import printed_by


def config(names, nesting=1):
    return lte.load_config("program", {"task.operations": names, "task.nesting": nesting})


def test_only_the_chosen_are_drawn():
    examples = lte.sample(config("add, conditional"), 200)
    kinds = {kind for example in examples for kind in PYTHON.operations(example["program"])}
    assert kinds == {"add or subtract", "conditional"}


def test_naming_all_six_is_the_default():
    everything = config(("add", "multiply", "identity", "assign", "loop", "conditional"), 3)
    assert lte.sample(everything, 100) == lte.sample(config("", 3), 100)


def test_a_registered_operation_is_true_and_reaches_a_worker():
    before = lte.sample(config("", 3), 20)
    lte.register_operation("modulo", lte.Operation("({A}%{k})", lambda A, k: A % k))
    assert lte.sample(config("", 3), 20) == before
    swept = lte.config.override(config("modulo,loop,add", 3), {"sweep.seeds": 0})
    message = plugins.pack(make_plan(swept).jobs)
    del OPERATIONS["modulo"]
    [job] = plugins.unpack(message)
    examples = lte.sample(job.config, 300)
    assert all(printed_by(example["program"]) == example["target"] for example in examples)
    assert any("%" in example["program"] for example in examples)
    assert "%" in job.config.task.codec.vocabulary
    assert job.config.task.generator.read("9 % 4", (4, 3)) == ("print((9%4))", "1", [])


@pytest.mark.parametrize(
    "spec, names, message", [("program", "ad", "Did you mean 'add'"), ("addition", "add", "has no")]
)
def test_mistakes(spec, names, message):
    with pytest.raises(lte.UserError, match=message):
        resolve(lte.load_config(spec, {"task.operations": names}))


NEW = "floor_divide", "remainder", "max", "min", "abs", "equal"
OWN = {
    "three": lte.Operation("({A}+{B}+{C})", lambda A, B, C: A + B + C),
    "power": lte.Operation("({A}**2%{k})", lambda A, k: A**2 % k),
}


@pytest.mark.parametrize("shape", ["chain", "free"])
@pytest.mark.parametrize("name", [*NEW, *OWN])
def test_an_operation_is_written_read_valued_and_labelled(name, shape):
    for own in OWN:
        lte.register_operation(own, OWN[own])
    settings = {"task.operations": f"add,loop,{name}", "task.shape": shape, "task.nesting": 3}
    task = resolve(lte.load_config("program", settings)).task
    rng, odds = np.random.default_rng(0), only(task.target)
    rows = sampling.draw(task.generator, rng, odds, 200, "train", variety=0.3).rows()
    for program, target, *_ in map(dict.values, rows):
        assert printed_by(program) == target and set(program) <= set(task.codec.alphabet)
        assert task.generator.read(program, task.target)[:2] == (program, target)
    kinds = {kind for row in rows for kind in task.generator.operations(row["program"])}
    assert kinds - {"assign"} == {"add or subtract", "loop", name}


@pytest.mark.parametrize("shape", ["chain", "free"])
def test_a_test_of_equality_goes_both_ways(shape):
    examples = lte.sample(lte.config.override(config("equal"), {"task.shape": shape}), 400)
    sides = re.findall(r" if (\d+)[=!]=(\d+) ", " ".join(row["program"] for row in examples))
    assert 0.35 < np.mean([a == b for a, b in sides]) < 0.65


def test_a_users_operation_is_predicted_and_scored_by_its_own_rule(command, tmp_path):
    lte.register_operation("twice", lte.Operation("twice({A})", lambda A: 2 * A))
    settings = {"task.operations": "add,twice", "task.shape": "free", "train.max_steps": 2}
    result = lte.train(lte.load_config("program:smoke", settings), tmp_path)
    assert "twice" in result["test_details"]["by_operation"]
    [answer] = lte.predict_programs(tmp_path, "x = -4\nprint(twice( x ))")
    assert (answer.model_input, answer.target) == ("a=-4;\nprint(twice(a))", "-8")
    assert list(lte.evaluate_data(tmp_path, ["twice(21)"])["by_operation"]) == ["twice"]
    with pytest.raises(lte.UserError, match="outside the language"):
        lte.predict_programs("program", "twice(21)")
    del OPERATIONS["twice"]
    assert lte.predict_programs(tmp_path, "x = -4\nx")[0].model_input == "a=-4;\nprint(a)"


def test_a_value_that_is_not_whole_is_refused():
    lte.register_operation("ratio", lte.Operation("({A}/{k})", lambda A, k: A / k))
    with pytest.raises(lte.UserError, match="'ratio' in .* is not a whole number"):
        lte.sample(config("ratio"), 20)


@pytest.mark.parametrize("spec", ["executor", "interpreter"])
def test_a_missing_trace_rule_is_named_before_training(spec):
    with pytest.raises(lte.UserError, match="operation 'max' has no rule for a trace"):
        resolve(lte.load_config(spec, {"task.operations": "add,max"}))


@pytest.mark.parametrize("template", ["[{A}#{B}]", "{A}^{B}"])
def test_an_operation_that_cannot_be_parsed_says_so_and_keeps_its_label(capsys, template):
    lte.register_operation("odd", lte.Operation(template, lambda A, B: A))
    assert "'odd' is not a call or a bracketed expression" in capsys.readouterr().err
    task, [example] = resolve(config("odd")).task.generator, lte.sample(config("odd"), 1)
    assert task.read(example["program"], (4, 1)) == (example["program"], None, [])
    assert task.operations(example["program"]) == ["odd"]


def test_an_operation_with_a_variable_has_a_true_value_if_the_parser_knows_its_parts(capsys):
    lte.register_operation("odd", lte.Operation("{v}={A};\n({v}+{v})", lambda A: 2 * A))
    assert "only if it is made of operations that the parser knows" in capsys.readouterr().err
    task, [example] = resolve(config("odd")).task.generator, lte.sample(config("odd"), 1)
    assert task.read(example["program"], (4, 1))[1] == example["target"]


def test_a_model_says_what_it_lacks_beside_the_true_value():
    remainder, size, equal = lte.predict_programs(
        "interpreter", ["7%4", "abs(-3)", "1 if 2==2 else 3"]
    )
    assert (remainder.target, remainder.prediction) == ("3", "")
    assert "no token for '%'" in remainder.warnings[-1]
    assert size.target == "3" and "`abs` operation; training went up to 0" in size.warnings[0]
    assert equal.target == "1" and "`equal`" in equal.warnings[0] and equal.steps is None
    assert lte.evaluate_data("interpreter", ["abs(-3)"])["trace_match"] == 0


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"twin": lte.Operation("({A}|{B})", lambda A, B: A | B)}, "the same operands"),
        ({"ties": True}, "for ties"),
        ({"order": "AB"}, "each operand once"),
    ],
)
def test_an_operation_whose_parts_do_not_match_is_refused(fields, cause):
    with pytest.raises(lte.UserError, match=cause):
        lte.Operation("({A}%{k})", lambda A, k: A % k, **fields)


def test_a_users_conditional_works_out_only_the_branch_that_it_takes():
    at_least = lte.Operation("({C} if {A}>={B} else {D})", lambda A, B, C, D: C if A >= B else D)
    lte.register_operation("at_least", at_least)
    task = resolve(config("at_least,floor_divide")).task.generator
    assert task.read("a=0; print(1 if a>=0 else 5//a)", (4, 3)).target == "1"


def test_a_users_sum_keeps_its_small_operand_in_free_programs():
    lte.register_operation("nudge", lte.Operation("({A}+{k})", lambda A, k: A + k))
    free = lte.config.override(config("nudge"), {"task.shape": "free", "task.length": 6})
    programs = "".join(example["program"] for example in lte.sample(free, 300))
    assert 20 < max(map(int, re.findall(r"\+(\d+)\)", programs))) <= 24


@pytest.mark.parametrize("text", ["(3#4)", "print((a#b))"])
def test_any_text_with_an_operation_that_cannot_be_parsed_has_a_region(text):
    lte.register_operation("hash", lte.Operation("({A}#{k})", lambda A, k: A % k))
    assert resolve(config("hash")).task.generator.region(text) == "other programs"


def test_a_primer_has_only_the_operations_of_its_run():
    run = resolve(config("max"))
    primer = upgrade._primer(run, run.task.codec, None)
    assert all("max(" in row and "if" not in row for row in primer)
