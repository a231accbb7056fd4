import json

import pytest

import lte
from lte.data.sampling import held_out


def test_columns_are_named_by_flag(command, tmp_path):
    (tmp_path / "f.csv").write_text("id,Sum,Total\n1,20+3,24\n")
    words = (
        "evaluate",
        "--model=program",
        f"--data={tmp_path}/f.csv",
        "--json",
        "--program_column=sum",
    )
    assert json.loads(command(*words, "--target_column=Total").out)["target_mismatches"] == 1
    assert "no 'totl' among id, sum, total" in command(*words, "--target_column=totl").err


def test_reversed_targets_are_named_once_and_the_true_values_are_scored(command, tmp_path):
    (tmp_path / "f").write_text("".join(f"${a}+7={str(a + 7)[::-1]}$\n" for a in range(3000)))
    done = command("evaluate", "--model=program", f"--data={tmp_path}/f", "--json")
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
    done = command("evaluate", "--model=program", f"--data={tmp_path}/f")
    assert (done.status, done.out) == (2, "") and message in done.err
    assert "stated target" not in done.err


def test_copies_of_an_example_do_not_narrow_the_interval():
    programs = [f"print({a}*13)" for a in range(9000, 9020)]
    once, often = (lte.evaluate_data(lte.load_model("program"), programs * n) for n in (1, 50))
    assert (often["examples"], often["distinct_examples"]) == (1000, 20)
    for name, interval in once["intervals"].items():
        assert often["intervals"][name] == pytest.approx(interval)


def test_bad_rows_and_wrong_targets_are_named_by_line(command, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text('program,target\n"a=1\nprint(a)",1\nprint(1/2),0\nprint(7),8\n,5\nprint(9),\n')
    done = command("evaluate", "--model=program", f"--data={data}", "--json")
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
    done = command("evaluate", "--model=program", f"--data={tmp_path}/data")
    assert done.status == 2 and message in done.err


def test_only_scored_rows_count_as_unlike_training():
    splits = ["train", "train", "validation", "test"]
    rows = [{"program": f"123456+{n}", "split": split} for n, split in enumerate(splits, 1)]
    assert lte.evaluate_data("program", rows)["unlike_training"] == 4
    assert lte.evaluate_data("program", rows, split="test")["unlike_training"] == 1


def test_generated_examples_score_as_the_bundled_model_says(command, tmp_path):
    generated = command("generate", "--config=program", "--count=2500", "--split=test")
    (tmp_path / "data.jsonl").write_text(generated.out)
    summary = json.loads(
        command("evaluate", "--model=program", f"--data={tmp_path}/data.jsonl", "--json").out
    )
    assert (
        summary["examples"] == 2500 and not summary["problems"] and not summary["unlike_training"]
    )
    stated = lte.load_model("program").notes["test"]
    for metric in ("char_accuracy", "free_char_accuracy", "exact_match"):
        assert summary[metric] == pytest.approx(stated[metric], abs=0.03)
    assert summary["exact_match"] > 0.6


def test_the_grid_reaches_past_training(command, tmp_path):
    done = command(
        "evaluate", "--model=program", "--count=32", "--json", f"--figure={tmp_path}/grid.png"
    )
    cells = {(c["length"], c["nesting"]): c["exact_match"] for c in json.loads(done.out)["cells"]}
    assert set(cells) == {(length, nesting) for length in range(1, 7) for nesting in (1, 2, 3)}
    assert cells[4, 1] > cells[6, 3]
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")


SUMS = [f"{a}+{b}" for a in range(1, 11) for b in range(1, 11)]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A folder with 100 sums, a run that trained on 90 of them, and its exported model."""
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "sums.txt").write_text("\n".join(SUMS))
    lte.train(lte.load_config("program:smoke", {"task.data": folder / "sums.txt"}), folder / "run")
    lte.export_model(lte.load_model(folder / "run"), folder / "model")
    (folder / "sums.txt").rename(folder / "moved.txt")  # The model must know its rows by itself.
    return folder


@pytest.mark.parametrize("source", ["run", "model"])
def test_a_model_is_not_scored_on_its_training_rows(command, tuned, source):
    words = "evaluate", f"--model={tuned / source}", f"--data={tuned}/moved.txt", "--json"
    done = command(*words)
    assert "left out: 90" in done.err
    counts = {
        split: json.loads(command(*words, f"--split={split}").out)["examples"]
        for split in ("train", "validation", "test", "all")
    }
    assert counts == {"train": 90, "validation": 5, "test": 5, "all": 100}
    summary = json.loads(done.out)
    assert (summary["examples"], summary["left_out"], summary["in_training_split"]) == (10, 90, 0)
    assert str(tuned).encode() not in (tuned / "model").read_bytes()


def test_the_test_split_of_a_file_is_the_runs_own_for_any_model(tuned):
    rows = {}
    for source in ("program", tuned / "run"):
        rows[source], model = [], lte.load_model(source)
        scores = lte.evaluate_data(model, SUMS, split="test", on_row=rows[source].append)
    before, after = ([row["program"] for row in own] for own in rows.values())
    assert before == after and scores["char_accuracy"] == model.notes["test"]["char_accuracy"]


def test_a_model_remembers_the_rows_of_the_one_that_it_started_from(tuned, tmp_path):
    overrides = {"train.init_from": tuned / "model", "task.operations": "add", "task.length": 1}
    result = lte.train(lte.load_config("program:smoke", overrides), tmp_path)
    assert 0 < result["test_details"]["left_out"] == 64 - result["test"]["examples"]
    assert lte.evaluate_data(lte.load_model(tmp_path), SUMS)["left_out"] == 90


def test_the_grid_leaves_training_rows_out(tuned):
    model = lte.load_model(tuned / "model")
    trained = set()
    lte.evaluate_data(model, SUMS, split="train", on_row=lambda row: trained.add(row["program"]))
    drawn = held_out("program", lte.Difficulty(1, 1), "test", 200).rows()
    met = sum(row["program"] in trained for row in drawn)
    [cell] = lte.evaluate_grid(model, [1], [1], 200)["cells"]
    assert met > 0 and (cell["left_out"], cell["examples"]) == (met, 200 - met)


def test_a_split_column_is_honoured(command, tmp_path):
    rows = [
        "program,split",
        "1+1,train",
        "2+2,Train",
        "3+3,train",
        "4+4,dev",
        "5+5,test",
        "6+6,test",
    ]
    (tmp_path / "f").write_text("\n".join(rows))
    words = "evaluate", "--model=program", f"--data={tmp_path}/f"
    by_split = json.loads(command(*words, "--json").out)["by_split"]
    counts = {name: scores["examples"] for name, scores in by_split.items()}
    assert counts == {"train": 3, "validation": 1, "test": 2}
    only = json.loads(command(*words, "--json", "--split=test").out)
    assert only["examples"] == 2 and only["char_accuracy"] == by_split["test"]["char_accuracy"]
    assert "By the file's split column" in command(*words).out
    assert "Did you mean 'test'" in command(*words, "--split=tests").err


@pytest.mark.parametrize("split, count", [("train", 50), ("test", 0)])
def test_rows_in_the_generators_training_split_are_counted(split, count):
    examples = lte.sample(lte.load_config("program"), 50, split)
    assert lte.evaluate_data(lte.load_model("program"), examples)["in_training_split"] == count


def test_every_rows_prediction_is_written_and_no_other_file_is_replaced(command, tuned, tmp_path):
    words = "evaluate", f"--model={tuned}/model", f"--data={tuned}/moved.txt", "--json"
    for _ in range(2):
        summary = json.loads(command(*words, f"--predictions={tmp_path}/out").out)
    rows = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [row["line"] for row in rows] == list(range(1, 101))
    assert sum(row["correct"] for row in rows if row["scored"]) == 10 * summary["exact_match"]
    assert command(*words, f"--predictions={tuned}/moved.txt").status == 2


def test_a_run_with_no_unseen_test_row_is_refused_before_it_trains(tuned, tmp_path):
    trained = []
    lte.evaluate_data(lte.load_model(tuned / "model"), SUMS, split="train", on_row=trained.append)
    (tmp_path / "f").write_text(
        f"program,split\n50+1,train\n50+2,dev\n{trained[0]['program']},test"
    )
    overrides = {"train.init_from": tuned / "model", "task.data": tmp_path / "f"}
    with pytest.raises(lte.UserError, match="every test example"):
        lte.train(lte.load_config("program:smoke", overrides), tmp_path / "run", pytest.fail)


def test_a_score_names_its_model(command, smoke_run, tmp_path):
    (tmp_path / "f").write_text("1+2\n")
    words = "evaluate", f"--data={tmp_path}/f"
    assert command(*words).out.startswith("Model: pushdown (bundled; --model chooses another)")
    assert json.loads(command(*words, "--json").out)["model"] == "pushdown"
    assert command(*words, f"--model={smoke_run}").out.startswith(f"Model: {smoke_run}\n")
    assert lte.evaluate_grid(smoke_run, [1], [1], 1)["model"] == str(smoke_run)


MANY_NAMES = "".join(f"v{i}={i};" for i in range(11)) + "+".join(f"v{i}*v{i}" for i in range(11))
VALID = [
    "print(5)",
    "7 // 2",
    MANY_NAMES,
    "größe = 0\nfor i in range(0, 9, 2): größe += 3",
    "a=1\n" + "b=a+1\nb=a+b\n" * 250,
    "4 - 9",
]


@pytest.mark.parametrize(
    "model, declined",
    [("pushdown", [3, 4, 5]), ("executor", [2, 3, 5]), ("addition", [2, 3, 4, 5, 6])],
)
def test_a_valid_program_that_a_model_cannot_take_is_a_wrong_answer(model, declined):
    rows = []
    summary = lte.evaluate_data(model, VALID, on_row=rows.append)
    assert (summary["examples"], summary["bad_rows"]) == (6, 0)
    assert [row["target"] for row in rows] == ["5", "3", "385", "15", "3", "-5"]
    assert [row["line"] for row in rows if row["problem"]] == declined
    assert [problem["line"] for problem in summary["problems"]] == declined
    assert summary["declined"] == len(declined)
    assert summary["exact_match"] == sum(row["correct"] for row in rows) / 6
    assert summary.get("trace_match", 0) <= 1 - len(declined) / 6
    answers = lte.predict_programs(model, VALID)
    for row, answer in zip(rows, answers, strict=True):
        assert (row["prediction"], row["target"]) == (answer.prediction, answer.target)
        if row["problem"]:
            assert answer.correct is False and answer.warnings[-1].endswith("gives no answer")
        else:
            assert row["warnings"] == answer.warnings


def test_an_outsider_gets_every_valid_program_and_a_model_may_decline_them_all():
    assert lte.evaluate_data(lambda programs: [385] * 6, VALID)["exact_match"] == 1 / 6
    summary = lte.evaluate_data(
        "program", [{"program": own, "split": "test"} for own in VALID[1:3]], split="test"
    )
    assert [summary[key] for key in ("examples", "declined", "char_accuracy")] == [2, 2, 0]


def test_predictions_have_a_line_for_every_row(command, tmp_path):
    lines = ["program,target", "1 +,", "123456 * 2,", "7 % 2,1", "1,2,3", "x,"]
    (tmp_path / "f").write_text("\n".join(lines))
    words = "evaluate", "--model=program", f"--data={tmp_path}/f", f"--predictions={tmp_path}/out"
    for _ in range(2):  # The second replaces the first.
        assert "left out of these scores: 3" in command(*words).err
    rows = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [(row["line"], row["text"], row["scored"]) for row in rows] == [
        (2, "1 +", False), (3, "123456 * 2", True), (4, "7 % 2", True), (5, "1,2,3", False),
        (6, "x", False),
    ]  # fmt: skip
    assert "6 digits" in rows[1]["warnings"][0] and rows[1]["problem"] is None
    assert "not valid Python" in rows[0]["problem"] and "no token for '%'" in rows[2]["problem"]


def test_our_own_model_is_scored_by_group_without_its_training_rows(tuned):
    rows = [{"program": text, "kind": "long" if "10" in text else "short"} for text in SUMS]
    summary = lte.evaluate_data(tuned / "model", rows, by="kind")
    for kind, group in summary["groups"].items():
        apart = lte.evaluate_data(tuned / "model", [row for row in rows if row["kind"] == kind])
        assert group["char_accuracy"] == apart["char_accuracy"]
    assert sum(group["examples"] for group in summary["groups"].values()) == 10
