import dataclasses
import functools
import itertools
import json
import re

import jax
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.data.sampling import Examples
from lte.inference import attempts, experience
from lte.inference.attempts import attempt_all
from lte.model.pushdown import layers, planning, room, spelling, words
from lte.model.pushdown.numbers import as_text
from lte.runs.folder import RunFolder
from lte.tasks.language.parse import parse
from lte.training.step import StepConfig, loss_fn
from tests.helpers import loaded_run, printed_by

CODEC = resolve(lte.load_config("pushdown")).task.codec


def tokens_of(*texts):
    return CODEC.tokens(np.array([text.encode() for text in texts]))


@functools.cache
def words_of(text):
    reset = np.array([[index == 0 or text[index - 1] == "." for index in range(len(text))]])
    return jax.jit(words.find_words, static_argnums=(0, 3, 4))(
        CODEC.vocabulary, tokens_of(text), reset, 24, 4
    )


def spelled(counts_WV):
    return ["".join(np.repeat([*CODEC.vocabulary], own.astype(int))) for own in np.array(counts_WV)]


def test_it_is_told_of_words_digits_brackets_and_lines_and_of_no_answer():
    text = "a=(5--31);\nprint(max(a,7))@36.print(8)@8."
    found = jax.tree.map(lambda x: np.array(x[0]), words_of(text))
    chars = np.array([*text])
    assert ["".join(chars[found.word_BT == word]) for word in range(14)] == [
        *("a", "5", "-31", ")", "\n", "print", "max", "a", "7", ")", "print", "8", ")", ""),
    ]
    assert np.flatnonzero(found.is_call).tolist() == [3, 4, 9, 12]
    assert found.number_BWPD[2].argmax(-1).tolist() == [1, 3, 0, 0, 1]  # With its sign.
    assert spelled(found.signs_BWV)[:10] == ["", "=", "-", ")", "\n;", "", "", "", ",", ")"]
    other = words_of(text.replace("@36", "@-7"))
    assert jax.tree.all(jax.tree.map(np.array_equal, words_of(text), other))


def test_the_room_that_the_text_asks_for_holds_its_words_and_its_values():
    examples = lte.sample(lte.load_config("pushdown:first"), 300)
    programs = [example["program"].encode() for example in examples]
    tokens = tokens_of(*(example["program"].ljust(400, "@") for example in examples))
    reset = np.broadcast_to(np.arange(400) == 0, tokens.shape)
    found = jax.jit(words.find_words, static_argnums=(0, 3, 4))(
        CODEC.vocabulary, tokens, reset, 32, 1
    )
    for program, calls_T, word_T in zip(programs, *jax.device_get(found[-2:]), strict=True):
        assert np.flatnonzero(np.diff(calls_T, prepend=0)).tolist() == room.calls_in(program)
        assert word_T.max() < words.WORDS_PER_CALL * room.calls_needed(program)
    for example in examples:
        largest = re.sub(r"\d", "9", example["program"]).replace("-", "+")
        value = max(abs(node.value) for node in parse(largest, True).nodes())
        assert len(str(value)) <= room.places_needed(largest.encode())
    assert room.places_needed(b"a=99;\n" + b"a=(a*a);\n" * 5 + b"print(a)") == 64


def test_a_name_finds_the_latest_line_that_set_it_in_its_own_example():
    text = "b=9;\nprint(b)@9.a=1;\na=2;\n" + "c=3;\n" * 20 + "print((a+b))@2."
    found = words_of(text)
    calls, word = np.flatnonzero(found.is_call[0]), np.array(found.word_BT[0])
    named = np.array(found.name_BWV)[0, calls - 2][:, None]  # What each line starts with.
    source = np.array(planning._look_up(found, calls[None], named))[0]
    assert (
        source[word[text.rindex("a+")]].tolist() == (calls == word[text.index("2;") + 2]).tolist()
    )
    assert not source[word[text.rindex("b)")]].any()


def test_the_characters_probabilities_multiply_to_that_of_the_number():
    number = np.random.default_rng(0).dirichlet(np.ones(10), 4).astype("f")
    number[-1] = [0.7, 0.3, *[0] * 8]
    spell = jax.jit(spelling.spell, static_argnums=0)
    for value in (0, 7, 40, -305, 999):
        tokens = tokens_of(f"@{value}.".ljust(6, "."))[0]
        blank = spelling.Writing(np.zeros((1, 4)), np.zeros(1, bool))
        which = np.zeros((len(tokens), 1), int)
        logits = spell(CODEC.vocabulary, blank, number[None, None], which, tokens[:, None])[1][:, 0]
        each = np.array(jax.nn.softmax(logits))[np.arange(5), tokens[1:]][: len(f"{value}.")]
        digits = [*map(int, f"{abs(value):03}"[::-1]), int(value < 0)]
        assert each.prod() == pytest.approx(number[range(4), digits].prod(), rel=1e-3)


def test_a_pair_of_digits_finds_the_rows_that_stored_models_have_for_it():
    table = np.random.default_rng(0).normal(size=(11, 11, 3)).astype(np.float32)
    digit = np.eye(10, dtype=np.float32)

    def rows(one, other):
        return table[one, other] + table[one, 10] + table[10, other] + table[10, 10]

    places = np.array([[digit[2], digit[7]], [digit[0], 0.25 * digit[3] + 0.75 * digit[9]]])
    found = jax.jit(layers.look_up_pair)(table.reshape(-1, 3), places, digit[[5, 1]])
    expected = [[rows(2, 5), rows(7, 1)], [rows(0, 5), 0.25 * rows(3, 1) + 0.75 * rows(9, 1)]]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.slow
def test_it_is_tuned_on_a_file_with_some_loops_in_a_stack_and_resumed(tmp_path):
    programs = [f"{n}*7+{n % 13}" for n in range(100, 300)]
    programs += [f"a = {n}\nwhile a > {n - 2}: a -= 1\nprint(a)" for n in range(100, 200)]
    (tmp_path / "f").write_text(json.dumps([{"program": program} for program in programs]))
    settings = {"task.data": tmp_path / "f", "train.init_from": "pushdown", "task.length": 3}
    settings |= {"model.options.calls": 2, "model.options.digits": 5, "train.batch_size": 2}
    settings |= {"train.optimizer": "adam", "train.learning_rate": 1e-4, "train.check_every": 2}
    settings |= {"model.options.paths": 2, "model.options.steps": 1}
    settings |= {"train.window": 40, "sweep.seeds": "0,1", "eval.validation_examples": 8}
    for steps in (2, 4):
        config = lte.load_config("pushdown", settings | {"train.max_steps": steps})
        done = lte.run_sweep(config, tmp_path / "sweep", lte.Launch("stack", 2)).done
    for folder in map(RunFolder, done):
        assert [line["step"] for line in folder.metrics()] == [2, 4]
        assert folder.result()["test"]["exact_match"] == 1
    before, after = (lte.load_model(source).params for source in ("pushdown", done[0]))
    assert len(done) == 2 and (before["times_pairs"] != after["times_pairs"]).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"model.options.splits_rows": True, "model.options.divides": True}]
)
def test_the_loss_reaches_every_parameter_from_the_answers_alone(options):
    run = loaded_run(
        "pushdown:smoke", {"task.max_multiplier": 50, "curriculum.strategy": "baseline"} | options
    )
    network, batches = run.step_config.network, run.data.block.batches
    rng = np.random.default_rng(0)
    params = jax.tree.map(
        lambda x: x + rng.normal(0, 0.4, x.shape).astype("f"), network.init_params(0)
    )
    batch = jax.tree.map(lambda x: np.concatenate(x[:4], axis=1), batches)
    scored = "".join(np.array([*network.vocabulary])[batch.targets.T[batch.scored.T]])
    assert re.fullmatch(r"(-?\d+\.)+", scored)
    carry = network.zero_carry(batch.inputs.shape[1])
    gradient = jax.jit(
        lambda p: jax.grad(loss_fn, has_aux=True)(
            p, network, carry, batch, None, jax.random.key(0)
        ),
        compiler_options={"xla_backend_optimization_level": 0},
    )(params)[0]
    assert not [name for name, own in gradient.items() if not 0 < abs(own).max() < np.inf]


@pytest.fixture(scope="module")
def model():
    return lte.load_model("pushdown")


def test_nothing_of_the_true_answer_or_of_other_programs_reaches_it(model):
    untrained = dataclasses.replace(model, params=model.network.init_params(0))
    program = "print((12+30))"
    attempts = [attempt_all(untrained, [program], [target])[0] for target in ("42", "-7", "9" * 5)]
    attempts.append(attempt_all(untrained, [program, f"print(({'9' * 20}*3))"], ["42", ""])[0])
    for one, other in itertools.pairwise(attempts):
        assert one.prediction == other.prediction
        assert [*map(as_text, one.work.numbers)] == [*map(as_text, other.work.numbers)]
        assert one.confidence == pytest.approx(other.confidence, abs=1e-3)


def test_reading_a_text_in_pieces_is_refused(model):
    network, tokens = model.network, tokens_of("print((12+30))@").T

    def read_twice():
        carry, _ = network.read(model.params, network.zero_carry(1), tokens[:1], tokens[:1] >= 0)
        network.read(model.params, carry, tokens[1:2], tokens[1:2] < 0)

    with pytest.raises(lte.UserError, match="in one piece"):
        jax.eval_shape(read_twice)


def test_its_steps_stand_beside_the_true_values(model):
    program = "n = abs(3 - 8)\nt = 7\nfor i in range(n + 1): t -= 12\nprint(t * n)"
    [answer] = lte.predict_programs(model, program)
    assert [(step.step, step.true) for step in answer.steps] == [
        ("(3-8)", "-5"), ("abs((3-8))", "5"), ("a=abs((3-8));", "5"), ("b=7", "7"), ("(a+1)", "6"),
        ("range((a+1))", "6"), ("for x in range((a+1)):b-=12", "-65"), ("(b*a)", "-325"),
    ]  # fmt: skip
    assert answer.correct and all(step.model == step.true for step in answer.steps)


def test_an_inspection_has_its_stack_and_the_line_that_each_name_found(model):
    inside = lte.inspect_program(model, "a = 5; b = 6; a = 7; print(b - a)")
    text, names = inside.text, inside.arrays["attention_to_names"][:, 0]
    assert text == "a=5;\nb=6;\na=7;\nprint((b-a))@-1."
    assert names[text.rindex("a")].argmax() == text.index("7;") + 2
    held = inside.arrays["attention_to_stack"][text.index(")"), 0]
    assert "".join(itertools.compress(text, held)) == "printba"
    rows = [
        label.get_text()
        for label in inside.figure(["attention_to_stack"]).axes[0].get_yticklabels()
    ]
    assert rows == [*"↵↵↵)"]


def test_it_does_not_warn_of_size_and_refuses_what_is_past_its_limits(model):
    large = f"{'7' * 60} * 123456" + " + 1" * 30
    assert not model.read(large).warnings
    assert len(dataclasses.replace(model, survey={}).read(large).warnings) == 3
    for text, limit in [("1" * 384 + "*7", "384 digits"), ("x = 1 + 1\n" * 70, "128 closing")]:
        with pytest.raises(lte.UserError, match=limit):
            model.read(text)


def test_a_carry_that_runs_through_a_row_and_a_negative_count_come_out_right(model):
    programs = ["3333*6", "5556*9", "3333*60", "5556*90", "a = 1\nfor i in range(-3): a += 2"]
    assert all(own.correct and not own.warnings for own in lte.predict_programs(model, programs))


@pytest.mark.parametrize(
    "name", ["pops", "names", "scales", "factor", "product_sign", "join_latch", "new_latch"]
)
def test_doubt_of_any_choice_is_reported_even_if_the_choice_stays(model, name):
    """Scaling a choice's logits down changes nothing that the network does with a hard choice."""
    params = jax.device_get(model.params)
    scale = np.full(params[name].shape[1], 0.01, np.float32)
    scale[2:] = 1 if "latch" in name else 0.01  # A latch's other columns are its state.
    timid = dataclasses.replace(model, params=params | {name: params[name] * scale})
    [sure], [unsure] = (
        lte.predict_programs(own, "a = 57 * 46; print(a + 98)") for own in (model, timid)
    )
    assert sure.correct and not sure.warnings and "a digit or a choice" in unsure.warnings[0]


@pytest.mark.parametrize(
    "program, needed",
    [
        ("print((99*456))", {}),
        ("print((123*-456))", {"multiplier_digits": 3}),
        ("a=285;\nb=131;\nprint((a*b))", {"multiplier_digits": 3}),
        ("print(((99+1)*456))", {"multiplier_digits": 3}),
        ("a=1\nfor x in range(100):a+=456\nprint(a)", {"multiplier_digits": 3}),
        ("print((5%-456))", {"multiplier_digits": 3}),
        ("print((99999999999*0))", {"digits": 11}),
        ("print((9999999999+1))", {"digits": 11}),
        ("print(((9999999999+1)-5))", {"digits": 11}),
        ("a=9999999999\nfor x in range(2):a-=9999999999\nprint(a)", {"digits": 11}),
        ("a=1;\n" * 12 + "print(a)", {"calls": 13}),
    ],
)
def test_an_example_that_training_would_cut_fits_in_no_row(model, program, needed):
    examples = Examples(*(np.array([own], bytes) for own in (program, printed_by(program), 1, 1)))
    limits = dataclasses.replace(model.network.limits, paths=0, calls=12)
    assert limits.too_small(model.task, examples) == needed
    assert (limits.share_of_row(model.task, examples) > 1) == bool(needed)


def test_a_row_never_has_more_calls_than_there_is_room_for():
    run = loaded_run("pushdown:smoke", {"train.window": 200})
    chars = np.array([*run.source.codec.vocabulary])[run.data.block.batches.inputs]
    texts = ("".join(row).rpartition("@")[0] for step in chars for row in step.T)
    rows = (np.array(re.split(rb"@.*?\.\n*", text.encode())) for text in texts)
    counts = [sum(len(room.calls_in(program)) for program in programs) for programs in rows]
    assert max(counts) == 4


@pytest.mark.parametrize(
    "key, value, reason",
    [
        ("task.trace", True, "answers alone"),
        ("task.reverse", True, "forwards"),
        ("task.reverse_answer", True, "whole number"),
        ("train.layout", "streams", "packed"),
        ("task.name", "memorize", "closing brackets"),
        ("model.num_layers", 2, "layers are fixed"),
        ("task.max_multiplier", 100, "multiplier_digits"),
        ("task.length", 4, "model.options.digits"),
    ],
)
def test_what_makes_no_sense_for_it_is_refused(key, value, reason):
    with pytest.raises(lte.UserError, match=reason):
        StepConfig.of(resolve(lte.load_config("pushdown:smoke", {key: value})))


def test_a_sign_beyond_the_letters_still_parts_two_numbers():
    vocabulary = "()|1234"
    tokens = np.array([[*map(vocabulary.index, "(12|34)")]])
    found = words.find_words(vocabulary, tokens, np.arange(7)[None] == 0, 2, 4)
    assert found.number_BWPD[0, :2, :2].argmax(-1).tolist() == [[2, 1], [4, 3]]


def test_only_a_task_with_products_needs_room_for_multipliers():
    sizes = {"task.length": 30, "task.shape": "free", "model.options.digits": 33}
    sums = resolve(lte.load_config("pushdown:quick", sizes | {"task.operations": "add"}))
    assert StepConfig.of(sums).network.limits.multiplier_digits == 2
    with pytest.raises(lte.UserError, match="multipliers go up to 120"):
        StepConfig.of(resolve(lte.load_config("pushdown:quick", sizes)))


def test_its_experience_leaves_out_what_had_too_many_calls_to_train_on():
    settings = {"task.nesting": 5, "model.options.calls": 4, "train.window": 400}
    config = resolve(lte.load_config("pushdown:quick", settings))
    assert experience.measure(config, config.task.generator)["line"] <= 4


def test_long_numbers_and_deep_programs_never_share_a_batch(monkeypatch):
    def note(model, programs, targets, room, tries):
        rooms.append(tuple(model.network.limits.options_for(programs, tries).values()))
        return [attempts.Attempt(program.decode(), [], [], []) for program in programs]

    rooms = []
    monkeypatch.setattr(attempts, "_attempt_batch", note)
    programs = [f"print({'7' * 900})", "a=1;\n" * 90 + "print(a)", "print((2*3))", "print(4)"]
    answers = attempt_all(lte.load_model("pushdown"), programs, [""] * 4)
    assert [own.prediction for own in answers] == programs
    assert sorted(rooms) == [(8, 8, 8), (8, 1024, 8), (96, 8, 96)]
