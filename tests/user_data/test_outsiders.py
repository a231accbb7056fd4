"""Scores for answers that no model of ours gave."""

import json
import runpy
import shlex
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

import lte
from lte.data.sampling import held_out
from lte.inference.outsider import attempt_at
from lte.reports.figures import heatmaps
from lte.reports.tables import summary_tables
from tests.helpers import ROOT, finish, printed_by, start

GRID = "--lengths=4,5", "--nestings=1,2", "--count=30"


def scored(command, path, column="mine", *more):
    done = command("evaluate", f"--data={path}", f"--prediction_column={column}", "--json", *more)
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_a_generated_grid_has_the_examples_that_our_models_get(command):
    rows = list(map(json.loads, command("generate", *GRID, "--split=test").out.splitlines()))
    cells = [lte.Difficulty(a, b) for a in (4, 5) for b in (1, 2)]
    assert rows == [row for cell in cells for row in held_out("program", cell, "test", 30).rows()]
    assert '"length": 2' in command("generate", "--config.task.length=2", "--count=1").out
    assert "between 1 and 18" in command("generate", "--lengths=19", "--count=1").err


@pytest.mark.parametrize(
    "model, config, generator, name",
    [
        ("pushdown", "program", "paper", "paper"),
        ("interpreter", "program", "paper", "paper"),
        ("interpreter", "interpreter", "own", "shape=free max_multiplier=99"),
        ("program", "program", "own", "paper"),
        ("addition", "addition", "paper", "addition"),
    ],
)
def test_a_grid_is_the_papers_programs_unless_asked_and_names_its_generator(
    command, monkeypatch, tmp_path, model, config, generator, name
):
    def note(model, programs, targets):
        asked.append(programs)
        return [attempt_at("", target) for target in targets]

    monkeypatch.setattr("lte.inference.breakdown.attempt_all", note)
    nesting = {"program": 10}.get(config, 1)
    asked, grid = [], ("--lengths=3", f"--nestings={nesting}", "--count=20")
    written = command("generate", f"--config={config}", *grid, "--split=test").out.splitlines()
    words = "evaluate", f"--model={model}", f"--generator={generator}", f"--figure={tmp_path}/f.png"
    summary = json.loads(command(*words, *grid, "--json").out)
    assert asked[-1] == [json.loads(line)["program"] for line in written]
    assert summary["generator"] == name
    assert f"(generator: {name})" in summary_tables(summary)[0].title
    figure = heatmaps.generalization(lte.load_model(model).config, summary)
    assert any(text.get_text().endswith(f"Generator: {name}") for text in figure.texts)


@pytest.mark.parametrize("word", ["--config.seed=1", "--config.task.data=sums.txt"])
def test_a_grid_refuses_the_settings_that_it_would_ignore(command, word):
    done = command("generate", *GRID, word)
    assert (done.status, done.out) == (2, "") and word.partition("=")[0] in done.err


def test_a_length_beyond_the_papers_programs_names_the_other_generator():
    with pytest.raises(lte.UserError, match="up to length 18.*--generator=own"):
        lte.evaluate_grid("pushdown", [30])


def test_rows_have_their_trace_and_its_steps(command):
    words = "--config=executor", "--config.task.operations=add", "--nestings=1", "--count=40"
    rows = map(json.loads, command("generate", *words).out.splitlines())
    row = next(row for row in rows if "+" in row["program"])
    step = {"step": row["program"][7:-2].replace("+", " + "), "value": row["target"]}
    assert (row["trace"], row["steps"]) == (row["target"][::-1] + ",", [step])


ANSWERS = [  # With the characters that are right, of the target's and its end.
    ("20+3", 23, 3), ("20+3", " 23\n", 3), ("20+3", 23.0, 3), ("4-9", "-5", 3),
    ("20+3", "24", 2), ("20+3", "234", 2), ("20+3", "23.5", 2), ("20+3", "023", 0),
    ("20+3", "", 0), ("20+3", float("nan"), 0), ("20+3", "I think 23", 0), ("print(23)", "2", 1),
]  # fmt: skip


@pytest.mark.parametrize("column", ["mine", "answer"])
def test_a_file_with_known_mistakes_gets_exactly_its_score(command, tmp_path, column):
    rows = [{"program": program, column: answer} for program, answer, _ in ANSWERS]
    (tmp_path / "f").write_text("\n".join(map(json.dumps, [*rows, {"program": "7%4*10"}])))
    summary = scored(command, tmp_path / "f", column)
    assert (summary["examples"], summary["exact_match"]) == (13, 4 / 13)
    assert summary["free_char_accuracy"] == sum(right for *_, right in ANSWERS) / 39
    assert summary["char_accuracy"] is None and summary["unreadable_answers"] == 5
    assert (summary["stated_targets"], summary["literal_answers"]) == (0, 1 / 13)
    assert summary["computed"]["exact_match"] == 4 / 12
    assert summary["by_operation"]["remainder"]["exact_match"] == 0


def test_a_table_has_its_tables_its_cells_and_its_figure(command, tmp_path):
    (tmp_path / "f").write_text("program,length,nesting,Mine\n1+2,1,1,3\n5*5,1,1\n10+20,2,1,30\n")
    cells = scored(command, tmp_path / "f", "mine", f"--figure={tmp_path}/grid.png")["cells"]
    assert [(cell["length"], cell["exact_match"]) for cell in cells] == [(1, 0.5), (2, 1)]
    assert (tmp_path / "grid.png").exists()
    out = command("evaluate", f"--data={tmp_path}/f", "--prediction_column=mine").out
    assert out.startswith("Model: column 'mine' of") and "teacher" not in out and "50.0%" in out


def test_scores_without_a_figure_do_not_wait_for_matplotlib(tmp_path):
    (tmp_path / "f").write_text("program,mine\n1+2,3\n")
    words = "lte", "evaluate", f"--data={tmp_path}/f", "--prediction_column=mine"
    _, imports = finish(start(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}))
    assert "lte.user_data.reader" in imports and "matplotlib" not in imports


@pytest.mark.parametrize(
    "word, message",
    [
        ("--prediction_column=min", "no 'min' among program, mine"),
        ("--by=model", "no 'model' among program, mine"),
        ("--model=program", "takes no --model"),
        ("--figure=f.png", "needs the rows' length and nesting"),
    ],
)
def test_mistakes(command, tmp_path, word, message):
    (tmp_path / "f").write_text("program,mine\n1+2,3\n")
    done = command("evaluate", f"--data={tmp_path}/f", "--prediction_column=mine", word)
    assert done.status == 2 and message in done.err


@pytest.mark.parametrize("model", ["program", "executor"])
def test_a_models_own_predictions_get_its_score(command, tmp_path, model):
    words = "--lengths=7", "--nestings=1", "--count=30", "--split=test"
    (tmp_path / "f").write_text(command("generate", *words).out)
    words = f"--model={model}", f"--data={tmp_path}/f", f"--predictions={tmp_path}/out", "--json"
    own, fed = (
        json.loads(command("evaluate", *words).out),
        scored(command, tmp_path / "out", "prediction"),
    )
    assert [cell["length"] for cell in fed["cells"]] == [7]
    assert 0 < own["free_char_accuracy"] < 1
    for name in ("exact_match", "free_char_accuracy"):
        assert (fed[name], fed["intervals"][name]) == (own[name], own["intervals"][name])


def without_loops(programs):
    return [None if "for" in program else int(printed_by(program)) for program in programs]


def test_a_function_is_scored_on_the_grid_and_on_data():
    grid = lte.evaluate_grid(without_loops, count=200)
    assert grid["model"] == "without_loops" and len(grid["cells"]) == 9
    loops = grid["by_operation"]["loop"]
    assert loops["exact_match"] == 0 and grid["exact_match"] == (1800 - loops["examples"]) / 1800
    shares = [cell["literal_answers"] for cell in grid["cells"] if cell["nesting"] == 2]
    assert sum(shares) / 3 == pytest.approx(0.2, abs=0.04)
    seen = []
    lte.evaluate_data(lambda programs: seen.extend(programs) or [1], ["total = 0 + 1"])
    assert seen == ["total = 0 + 1"]


@pytest.mark.parametrize(
    "given, message",
    [(["3"], "got 2 programs, and answered 1")]
    + [(given, "list") for given in ("37", b"37", {3, 7}, frozenset([3, 7]), {"1+2": 3, "3+4": 7})],
)
def test_a_function_must_answer_every_program(given, message):
    with pytest.raises(lte.UserError, match=message):
        lte.evaluate_data(lambda programs: given, ["1+2", "3+4"])


@pytest.mark.parametrize("given", [[b"3", bytearray(b"7")], np.array([b"3", b"7"]), [["3"], (7,)]])
def test_an_answer_may_be_bytes_or_a_list_of_one(given):
    assert lte.evaluate_data(lambda programs: given, ["1+2", "3+4"])["exact_match"] == 1


def test_the_colours_span_the_scores_and_not_the_floor():
    panels = {name: {(4, 1): heatmaps.Cell([score])} for name, score in [("a", 91.2), ("b", 99.5)]}
    figure = heatmaps.heatmaps(panels | {heatmaps.GUESS: {(4, 1): heatmaps.Cell([15])}}, "", "")
    assert {axes.collections[0].get_clim() for axes in figure.axes[:3]} == {(91, 100)}


@pytest.mark.renders
def test_the_titles_of_narrow_panels_do_not_overlap():
    grid = lte.evaluate_grid(without_loops, [4], [1, 2], count=2)
    names = "HuggingFaceTB/SmolLM2-135M-Instruct", "meta-llama/Llama-3.1-8B"
    figure = heatmaps.side_by_side([grid | {"model": name} for name in names], grid)
    figure.draw_without_rendering()
    boxes = [axes.title.get_window_extent() for axes in figure.axes[:5]]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_example_records_and_draws_a_grid(command, tmp_path):
    example = ModuleType("example")
    vars(example).update(runpy.run_path(ROOT / "examples/language_model.py", run_name="builtins"))
    example.main.__globals__["prompted"] = lambda name: without_loops
    assert command(example, "--model=plain", "--count=4", f"--output={tmp_path}/lm").status == 0
    record = json.loads((tmp_path / "lm.json").read_text())
    assert len(record["plain"]) == len(record["program"]) == 9 and (tmp_path / "lm.png").exists()
    flags = "--model=plain", "--count=2", "--generator=imperative", f"--output={tmp_path}/lm"
    assert command(example, *flags).status == 0
    record = json.loads((tmp_path / "lm.json").read_text())
    assert record["plain"][-1]["nesting"] == 8 and "program" not in record


@pytest.mark.parametrize("template", [None, "a template"])
def test_the_example_is_fair_to_the_model(monkeypatch, template):
    monkeypatch.setitem(sys.modules, "transformers", transformers := MagicMock())
    transformers.GenerationConfig = dict
    transformers.AutoConfig.from_pretrained().is_encoder_decoder = False
    tokenizer = transformers.AutoTokenizer.from_pretrained()
    tokenizer.configure_mock(chat_template=template, return_value={"input_ids": np.ones((1, 4))})
    tokenizer.apply_chat_template.return_value = "<start>"
    model = transformers.AutoModelForCausalLM.from_pretrained()
    model.generation_config = SimpleNamespace(
        eos_token_id=2, repetition_penalty=1.1, do_sample=True
    )
    runpy.run_path(ROOT / "examples/language_model.py")["prompted"]("any")(["4-9"])
    assert tokenizer.call_args.args[0][0].endswith("It prints")
    assert tokenizer.call_args.kwargs["add_special_tokens"] == (template is None)
    assert model.generation_config.keys() == {"eos_token_id", "max_new_tokens"}


def test_answers_may_be_an_array_and_unreadable_ones_are_counted_in_every_cell():
    scores = lte.evaluate_data(lambda _: np.array([[3], [574]]), ["1+2", "574"])
    assert scores["exact_match"] == 1
    grid = lte.evaluate_grid(lambda programs: ["It is 3"] * len(programs), count=2)
    assert (grid["unreadable_answers"], grid["cells"][0]["unreadable_answers"]) == (18, 2)


def test_memorized_digits_keep_their_zeros(command, tmp_path):
    (tmp_path / "f").write_text("program,mine\n0574,0574\n10-3,1-2\n")
    assert scored(command, tmp_path / "f")["exact_match"] == 0.5


@pytest.mark.parametrize("text, share", [("print(-5)", 1), ("s=0\nfor i in range(2,9): s+=1", 0)])
def test_the_floor_is_of_the_text_that_was_seen(text, share):
    assert lte.evaluate_data(lambda _: [0], [text])["literal_answers"] == share


def test_rows_in_memory_are_read_as_a_files_are():
    rows = [{"code": "2+3", "truth": 6}, {"code": float("nan")}, ("1+1", 2), {"code": "1+4"}]
    scores = lte.evaluate_data(lambda programs: [5] * len(programs), rows, "code", "truth")
    counts = [scores[key] for key in ("examples", "bad_rows", "target_mismatches", "exact_match")]
    assert counts == [2, 2, 1, 1]


def test_a_row_with_odd_sizes_is_scored_in_no_cell():
    rows, shown = [{"program": "1+4", "length": n, "nesting": 1} for n in ("n/a", 4.0)], []
    scores = lte.evaluate_data(lambda programs: [5] * len(programs), rows, on_row=shown.append)
    assert scores["examples"] == 2 and [cell["examples"] for cell in scores["cells"]] == [1]
    assert [row.get("length") for row in shown] == [None, 4]


def test_numpys_axes_and_its_negative_zero_are_understood():
    def zeros(programs):
        return np.round(np.full(len(programs), -0.2))

    assert len(lte.evaluate_grid(zeros, np.arange(1, 3), np.arange(1, 3), 4)["cells"]) == 4
    assert lte.evaluate_data(zeros, ["3-3"])["exact_match"] == 1


def worded(programs):
    return [f"Answer: {own:,}, in 0 tries" if own else "" for own in without_loops(programs)]


def boxed(programs):
    return [f"\\boxed{{{own}}}, in 0 tries" for own in without_loops(programs)]


@pytest.mark.parametrize("function, rule", [(boxed, None), (worded, "Answer: (.*), in")])
def test_extracted_match_stands_beside_exact_match_everywhere(function, rule):
    plain = lte.evaluate_grid(without_loops, [5], [1, 2], 40)
    found = lte.evaluate_grid(function, [5], [1, 2], 40, extract=rule)

    def shares(summary, measure):
        parts = summary, summary["computed"], *summary["cells"], *summary["by_operation"].values()
        return [(own[measure], own["intervals"][measure]) for own in parts]

    assert 0 == found["exact_match"] < found["extracted_match"] < 1
    assert shares(found, "extracted_match") == shares(plain, "exact_match")
    assert all("extracted match" in table.header for table in summary_tables(found)[:3])
    titles = [axes.get_title() for axes in heatmaps.side_by_side([found], found).axes[:2]]
    assert titles == [f"{function.__name__}\n{kind} match" for kind in ("exact", "extracted")]


def test_a_rule_and_a_rounded_answer_in_a_file(command, tmp_path):
    rows = ["program,mine", f"{10**10}*{10**10},1E+20", f"{10**20}+1,1E+20", "2+2,4 or 5"]
    (tmp_path / "f").write_text("\n".join(rows))
    summary = scored(command, tmp_path / "f", "mine", f"--predictions={tmp_path}/out")
    assert (summary["exact_match"], summary["extracted_match"]) == (0, 1 / 3)
    assert [(own["line"], own["kind"]) for own in summary["problems"]] == [(3, "rounded_answers")]
    lines = map(json.loads, (tmp_path / "out").read_text().splitlines())
    found = [(own["extracted"], own["extracted_correct"]) for own in lines]
    assert found == [("1E+20", True), ("1E+20", False), ("5", False)]
    assert scored(command, tmp_path / "f", "mine", r"--extract=^\S+")["extracted_match"] == 2 / 3
    with pytest.raises(lte.UserError, match="not a regular expression"):
        lte.evaluate_data(boxed, ["1+2"], extract="(")
    with pytest.raises(lte.UserError, match="another model's replies"):
        lte.evaluate_data("program", ["1+2"], extract="1")


def test_the_docs_command_takes_a_harnesss_log_to_a_heatmap_of_each_filter(
    command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    docs = [*map(json.loads, command("generate", *GRID, "--split=test").out.splitlines())]
    log = [
        {"doc": doc, "target": doc["target"], "filter": name, "filtered_resps": [reply]}
        for doc in docs
        for name, reply in [("none", f"It is {doc['target']}."), ("digit", doc["target"][:1] + "x")]
    ]
    Path("samples.jsonl").write_text("\n".join(map(json.dumps, log)))
    page = (ROOT / "docs/other-models.md").read_text().replace("\\\n", "")
    words = shlex.split(next(line for line in page.splitlines() if "--by=filter" in line))[1:]
    done = command(*words)
    assert done.status == 0 and Path("mine.png").exists() and "repeat" not in done.err
    assert "Over the grid: digit" in done.out and "50.0%" not in done.out
    groups = json.loads(command(*words, "--json").out)["groups"]
    shares = {name: [own["extracted_match"] for own in groups[name]["cells"]] for name in groups}
    assert shares == {"none": [1] * 4, "digit": [0] * 4} and groups["none"]["examples"] == 120
    blended = command(*(word for word in words if word != "--by=filter"), "--json")
    assert json.loads(blended.out)["conflicting_repeats"] == 120 and "--by=" in blended.err
