import json

import pytest

import lte


def test_columns_are_named_by_flag(command, tmp_path):
    (tmp_path / "f.csv").write_text("id,Sum,Total\n1,20+3,24\n")
    words = "evaluate", f"--data={tmp_path}/f.csv", "--json", "--program_column=sum"
    assert json.loads(command(*words, "--target_column=Total").out)["target_mismatches"] == 1
    assert "no 'totl' among id, sum, total" in command(*words, "--target_column=totl").err


def test_reversed_targets_are_named_once_and_the_true_values_are_scored(command, tmp_path):
    (tmp_path / "f").write_text("".join(f"${a}+7={str(a + 7)[::-1]}$\n" for a in range(3000)))
    done = command("evaluate", f"--data={tmp_path}/f", "--json")
    assert done.status == 0 and json.loads(done.out)["examples"] == 3000
    assert done.err.count("digits reversed") == 1 and "line" not in done.err


@pytest.mark.parametrize(
    "text, message",
    [
        ("91+8=72\n52+71=24\n1+2=3\n", "operands and targets have reversed digits"),
        ("split,program\ntest,2+9\n,4+6\n", "line 3: the split is blank"),
    ],
)
def test_a_file_that_would_give_a_false_score_gets_none(command, tmp_path, text, message):
    (tmp_path / "f").write_text(text)
    done = command("evaluate", f"--data={tmp_path}/f")
    assert (done.status, done.out) == (2, "") and message in done.err
    assert "stated target" not in done.err


def test_copies_of_an_example_do_not_narrow_the_interval():
    programs = [f"print({a}*13)" for a in range(9000, 9020)]
    once, often = (lte.evaluate_data(lte.load_model(), programs * n) for n in (1, 50))
    assert (often["examples"], often["distinct_examples"]) == (1000, 20)
    for name, interval in once["intervals"].items():
        assert often["intervals"][name] == pytest.approx(interval)


def test_bad_rows_and_wrong_targets_are_named_by_line(command, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text('program,target\n"a=1\nprint(a)",1\nprint(1/2),0\nprint(7),8\n,5\nprint(9),\n')
    done = command("evaluate", f"--data={data}", "--json")
    summary = json.loads(done.out)
    assert done.status == 2 and summary["examples"] == 3
    assert [(p["line"], p["kind"]) for p in summary["problems"]] == [
        (4, "bad_rows"), (5, "target_mismatches"), (6, "bad_rows"),
    ]  # fmt: skip
    assert "line 5: the stated target is '8', but the program prints 7" in done.err


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no examples"),
        ("a,b\n1,2", "`program` column"),
        ("[\n]", "no row"),
        ("question\nWhat is 2 plus 2?", "It starts 'question"),
    ],
)
def test_files_without_rows(command, tmp_path, text, message):
    (tmp_path / "data").write_text(text)
    done = command("evaluate", f"--data={tmp_path}/data")
    assert done.status == 2 and message in done.err


def test_generated_examples_score_as_the_bundled_model_says(command, tmp_path):
    generated = command("generate", "--config=program", "--count=2500", "--split=test")
    (tmp_path / "data.jsonl").write_text(generated.out)
    summary = json.loads(command("evaluate", f"--data={tmp_path}/data.jsonl", "--json").out)
    assert (
        summary["examples"] == 2500 and not summary["problems"] and not summary["unlike_training"]
    )
    stated = lte.load_model().notes["test"]
    for metric in ("char_accuracy", "free_char_accuracy", "exact_match"):
        assert summary[metric] == pytest.approx(stated[metric], abs=0.03)
    assert summary["exact_match"] > 0.6


def test_the_grid_reaches_past_training(command, tmp_path):
    done = command("evaluate", "--count=32", "--json", f"--figure={tmp_path}/grid.png")
    cells = {(c["length"], c["nesting"]): c["exact_match"] for c in json.loads(done.out)["cells"]}
    assert set(cells) == {(length, nesting) for length in range(1, 7) for nesting in (1, 2, 3)}
    assert cells[4, 1] > cells[6, 3]
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")
