import json
import os
import pty

import pytest

import lte
from lte.inference import grid
from tests.helpers import finish, start


def test_a_program_on_stdin_is_answered_by_the_bundled_model():
    reader, writer = os.pipe()
    os.write(writer, b"print(1234 + 4321)\n")
    os.close(writer)
    out, _ = finish(start("lte", "predict", "--json", "-", stdin=reader))
    expected = {
        "program": "print((1234+4321))",
        "prediction": "5555",
        "target": "5555",
        "correct": True,
    }
    assert expected.items() <= json.loads(out).items()


def test_the_prompt_survives_a_mistake():
    keyboard, terminal = pty.openpty()
    process = start("lte", "predict", stdin=terminal)
    os.write(keyboard, b"print(1/2)\na = 1200\nfor i in range(2):\n  a += 1000\nprint(a)\n\x04")
    out, err = finish(process)
    assert "not a whole number" in err and "true value 3200" in out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(command, tmp_path, encoding):
    (tmp_path / "p.py").write_text("# coût\r\nété = 12\r\nprint(été + 30)\r\n", encoding)
    assert json.loads(command("predict", "--json", tmp_path / "p.py").out)["target"] == "42"


def test_a_refused_program_is_not_run_and_the_rest_are_answered(command, tmp_path):
    (tmp_path / "bad.py").write_text(f"open({str(tmp_path / 'made')!r}, 'w')\nprint(1)")
    done = command(
        "predict",
        tmp_path / "bad.py",
        tmp_path / "absent.py",
        "-c",
        "print(123456789)",
        "--model=program",
    )
    assert done.status == 2 and not (tmp_path / "made").exists()
    assert "bad.py: line 1" in done.err and "No such file" in done.err and "9 digits" in done.err
    assert "true value 123456789" in done.out


def test_wrong_digits_are_marked_by_place_value():
    [answer] = lte.predict_programs(lte.load_model("program"), "print(987654321 * 13)")
    target = answer.target[-len(answer.prediction) :]
    assert (
        answer.wrong == [i for i, digit in enumerate(answer.prediction) if digit != target[i]] != []
    )
    assert str(answer).count("^") == len(answer.wrong)
    assert len(answer.confidence) == len(answer.prediction)


def test_the_addition_model_reads_its_own_spelling_and_says_what_it_cannot():
    programs = ["print(398345123 + 425098321)", "print(3 * 4)"]
    addition, product = lte.predict_programs(lte.load_model("addition"), programs)
    assert (addition.model_input, addition.prediction) == (
        "print(398345123+425098321)",
        "823443444",
    )
    assert product.correct is False and "no token for '*'" in product.warnings[-1]


def test_input_options_are_undone(tmp_path):
    options = {f"task.{name}": True for name in ("reverse", "double", "scramble", "reverse_answer")}
    options |= {"task.length": 3, "model.hidden_size": 32, "train.max_steps": 500}
    options |= {"train.window": 30, "train.batch_size": 16, "train.learning_rate": 0.01}
    lte.train(lte.load_config("memorize:smoke", options), tmp_path)
    [answer] = lte.predict_programs(lte.load_model(tmp_path), "042\n")
    assert (answer.model_input, answer.prediction, answer.correct) == ("240;240", "042", True)


def test_a_model_warns_where_it_is_known_to_be_weak():
    programs = ["a = 1234\nfor i in range(13): a += 5678\nprint(a)", "print(1234)"]
    loop, number = lte.predict_programs("program", programs)
    assert not loop.correct and "this model is weak" in loop.warnings[0]
    assert number.correct and not number.warnings


def test_the_addition_model_adds_short_numbers_and_long_carries():
    answers = lte.predict_programs("addition", ["1+1", "905+72", "271828182+728171818"])
    assert [(a.prediction, a.warnings) for a in answers] == [
        ("2", []),
        ("977", []),
        ("1000000000", []),
    ]


def test_the_executor_shows_its_steps_and_warns_of_long_numbers(command):
    done = command("predict", "--model=executor", "--json", "-c", "100-1", "-c", "12345678+1")
    short, long = map(json.loads, done.out.splitlines())
    assert (short["prediction"], short["warnings"]) == ("99", [])
    assert short["steps"][-1] == {"step": "100 - 1", "true": "99", "model": "99"}
    assert "8 digits" in long["warnings"][0]


def test_the_default_model_gets_a_beginners_programs_right():
    printed = {
        "x = 7\nprint(x + 5)": "12",
        "100 - 1": "99",
        "16*20": "320",
        "(3+4)*(6-1)": "35",
        "p=4; q=p+p; print(q)": "8",
        "x=12; print(x*x)": "144",
        "a=47; b=31; print(a if a>b else b)": "47",
    }
    answers = lte.predict_programs(lte.load_model(), printed.keys())
    assert [answer.prediction for answer in answers] == [*printed.values()]
    assert not any(answer.warnings for answer in answers)


def test_a_long_number_is_counted_as_it_is_written():
    assert "a number of 7 digits" in lte.load_model("program").read("1000000+1").warnings[0]


def test_the_default_grid_doubles_the_length_for_a_model_that_reads_any(monkeypatch):
    monkeypatch.setattr(grid, "evaluate_examples", lambda _, drawn: {"n": len(drawn.program)})
    for name, lengths, count in [
        ("interpreter", {3, 6, 12}, 50),
        ("program", {*range(1, 7)}, 500),
    ]:
        cells = lte.evaluate_grid(name)["cells"]
        assert {cell["length"] for cell in cells} == lengths and cells[-1]["n"] == count
