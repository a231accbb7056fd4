import copy
import html.parser
import json
import shutil

import numpy as np
import pytest

import lte
from lte.reports import results
from lte.reports.arm_sections import gains_table
from lte.reports.figures import curves, shares, style
from lte.reports.figures.paper import Shared, paper_figures
from lte.reports.gather import gather
from lte.runs.files import write_json
from lte.runs.folder import RunFolder
from lte.sweeps.plan import make_plan
from tests import helpers

COLOURS = style.Colours.of(["baseline", "naive", "mix", "combined"])
HOSTILE = "print((1 if 2<3 else 4))</td><script>alert(1)</script>"


@pytest.fixture
def made_up(smoke_run, tmp_path):
    """Makes a sweep of result files alone, with made-up scores that tell the runs apart."""
    template = json.loads((smoke_run / "result.json").read_text())
    template["test_details"]["samples"][0]["program"] = HOSTILE

    def make(spec, overrides):
        plan = make_plan(lte.load_config(spec, overrides), tmp_path)
        plan.lay_out()
        for job in plan.jobs:
            result, config = copy.deepcopy(template), job.config
            result["milestone"] = {
                "examples_seen": 1000,
                "test": dict(result["test"], char_accuracy=0.11),
            }
            bonus = {"naive": -0.1, "combined": 0.2}.get(config.curriculum.strategy, 0)
            result["test"]["char_accuracy"] = 0.5 + bonus + 0.02 * config.seed
            validation = {"char_accuracy": 0.3 + config.train.learning_rate, "exact_match": 0.1}
            line = {"step": 40, "examples_seen": 9, "level": {}, "validation": validation}
            job.folder.metrics_file.write_text(json.dumps(line))
            write_json(job.folder.result_file, result, durable=False)
        return plan

    return make


def labels(figure):
    return {axes.get_title(): [text.get_text() for text in axes.texts] for axes in figure.axes}


def test_heatmaps_show_means_spread_differences_and_gaps(made_up):
    plan = made_up("figure4:smoke", {"sweep.nestings": "1", "sweep.seeds": "0,1"})
    for job in plan.jobs:
        strategy, length, seed = (
            job.config.curriculum.strategy,
            job.config.task.length,
            job.config.seed,
        )
        if strategy == "mix" or (strategy, length, seed) == ("naive", 2, 1):
            job.folder.result_file.unlink()
        if (strategy, length) == ("mix", 2):
            job.fail("NaN")
    figures = dict(paper_figures(gather(plan.root), "caption"))
    assert labels(figures["figure4"])["combined"] == ["71.0\n±1.4"] * 2
    assert labels(figures["figure4"])["mix"] == ["missing", "failed"]
    assert labels(figures["figure5"])["naive"] == ["−10.0\n±0.0", "−10.0\n1 of 2"]
    assert {axes.collections[0].get_clim() for axes in figures["figure4"].axes[:5]} == {(40, 71)}
    assert figures["figure5"].axes[0].collections[0].get_clim() == pytest.approx((-20, 20))


@pytest.mark.parametrize(
    "spec, name, first",
    [("figure6", "figure6", 50), ("figure7", "figure7", 50), ("figure7", "figure8", 11)],
)
def test_line_figures(made_up, spec, name, first):
    figures = dict(paper_figures(gather(made_up(f"{spec}:smoke", {}).root), "caption"))
    assert len(figures[name].axes[0].containers) == 4
    np.testing.assert_allclose(figures[name].axes[0].lines[0].get_ydata().astype(float), first)


def test_users_text_stays_text_and_the_page_stands_alone(made_up):
    lte.register_curriculum("=$a^$<b>", lambda level, target, mix_fraction: np.ones(target))
    plan = made_up("figure6:smoke", {"sweep.strategies": ["=$a^$<b>", "mix"]})
    plan.jobs[1].folder.result_file.write_text("{")
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(lte.write_report(plan.root).read_text())
    assert HOSTILE in texts and not {"script", "b", "link"} & {tag for tag, _ in tags}
    assert {attributes["src"][:10] for tag, attributes in tags if tag == "img"} == {"data:image"}
    damaged, hostile, *_ = helpers.results(plan.root)
    assert hostile["strategy"] == "'=$a^$<b>"
    assert (damaged["status"], damaged["char_accuracy"]) == ("failed", "")


def test_a_sweeps_report_shows_where_adaptive_spent_its_examples(made_up, smoke_run):
    plan = made_up("figure6:smoke", {"sweep.strategies": "adaptive", "sweep.lengths": "2"})
    records = [r | {"shares": {"1x1": 0.9, "2x1": 0.1}} for r in RunFolder(smoke_run).metrics()]
    plan.jobs[0].folder.metrics_file.write_text("\n".join(map(json.dumps, records)))
    assert 'alt="shares"' in lte.write_report(plan.root).read_text()


def test_shares_are_drawn_in_the_order_of_the_levels():
    cells = {"1x1": 0.1, "1x2": 0.2, "2x1": 0.3, "2x2": 0.4}
    axes = shares.over_time({"": [{"examples_seen": 9, "shares": cells}]}, "", 1).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "1, 1",
        "2, 1",
        "1, 2",
        "2, 2",
    ]
    assert axes.collections[0].get_array().ravel().tolist() == [10, 30, 20, 40]


def test_runs_that_a_raised_limit_has_yet_to_reach_are_unfinished(made_up):
    root = made_up("figure6:smoke", {}).root
    make_plan(lte.load_config("figure6:smoke", {"train.max_steps": 80}), root).lay_out()
    assert {entry.outcome for entry in gather(root)} == {"unfinished"}


def test_a_difference_within_the_noise_looks_so(made_up):
    plan = made_up("figure4:smoke", {"sweep.nestings": "1", "sweep.seeds": "0,1,2"})
    for job in plan.jobs:
        if job.config.curriculum.strategy == "mix":
            result = job.folder.result()
            result["test"]["char_accuracy"] += 0.01 * job.config.seed
            write_json(job.folder.result_file, result, durable=False)
    entries = gather(plan.root)
    rows = {
        tuple(row[:2]): row[2:] for row in gains_table(entries, "char_accuracy", "baseline").rows
    }
    assert rows["mix", "length 2, nesting 1"] == [3, "+1.0 (-1.5 to +3.5)", "cannot tell"]
    assert rows["naive", "length 1, nesting 1"] == [3, "-10.0 (-10.0 to -10.0)", "worse"]
    panels = dict(paper_figures(entries, ""))["figure5"].axes[:3]
    assert {a.get_title(): len(a.patches) for a in panels} == {"naive": 0, "mix": 2, "combined": 0}


def test_a_rate_is_chosen_on_validation_data(made_up):
    axes = {"sweep.train.learning_rate": np.array([0.1, 0.4, 0.2]), "sweep.seeds": np.arange(2)}
    plan = made_up("program:smoke", axes)
    page = lte.write_report(plan.root, titles=False).read_text()
    assert "Chosen: train.learning_rate=0.4. On test data it gets 71.0% (58.3-83.7)" in page
    assert "over 61 distinct examples" in page and "may be luck" not in page
    assert 'alt="selection"' in page and 'alt="figure4"' not in page
    scores = {float(row["validation_char_accuracy"]) for row in helpers.results(plan.root)}
    assert scores == {0.4, 0.5, 0.7}


def test_every_run_counts_once_or_is_named(made_up, tmp_path_factory):
    plan = made_up("figure6:smoke", {"sweep.lengths": 1})
    copied, linked, broken, _ = (job.path for job in plan.jobs)
    shutil.copytree(copied, f"{copied} copy")
    linked.symlink_to(linked.rename(tmp_path_factory.mktemp("elsewhere") / "run"))
    (plan.root / "loop").symlink_to(plan.root)
    (broken / "config.json").unlink()
    reasons = []
    entries = gather(plan.root, reasons.append)
    assert [entry.folder.path for entry in entries] == [copied, linked, plan.jobs[3].path]
    assert len(reasons) == 2 and broken.name in reasons[0] and "same settings" in reasons[1]


def test_curves_show_every_seed_and_ticks_only_where_the_level_matters(made_up, smoke_run):
    plan = made_up("figure6:smoke", {"sweep.lengths": 2, "sweep.seeds": "0,1"})
    for job in plan.jobs:
        shutil.copy(smoke_run / "metrics.jsonl", job.path)
    panel = results.by_strategy(gather(plan.root))
    for strategy, runs in panel.items():
        lines = curves.by_cell({"": {strategy: runs}}, "", 1, COLOURS).axes[0].lines
        drawn = [line.get_marker() for line in lines if len(line.get_xdata())]
        assert drawn.count(".") == 2 and ("|" in drawn) == (strategy in ("naive", "combined"))


def test_a_run_with_one_check_is_a_point(made_up):
    runs = results.by_strategy(gather(made_up("figure6:smoke", {"sweep.lengths": 1}).root))
    lines = curves.by_cell({"": runs}, "", 1, COLOURS).axes[0].lines
    assert [line.get_marker() for line in lines if len(line.get_xdata())] == ["."] * 4


def test_others_are_paired_with_the_reference_strategy(made_up, command):
    root = made_up("figure4:smoke", {"sweep.lengths": 1, "sweep.nestings": 1}).root
    assert command("report", f"--workdir={root}", "--reference=naive").status == 0
    assert "Paired differences from naive" in (root / "report.html").read_text()
    figure = dict(paper_figures(gather(root), "", Shared(COLOURS, "naive")))["figure5"]
    assert labels(figure)["combined"] == ["+30.0"] and labels(figure)["baseline"] == ["+10.0"]
    assert "Did you mean 'naive'" in command("report", f"--workdir={root}", "--reference=niave").err


def test_either_measure_chooses_and_has_a_threshold(made_up):
    plan = made_up("program:smoke", {"sweep.train.learning_rate": "0.1,0.2"})
    [line] = plan.jobs[0].folder.metrics()
    line["validation"]["exact_match"] = 0.15
    plan.jobs[0].folder.metrics_file.write_text(json.dumps(line))
    page = lte.write_report(plan.root, threshold=0.12, metric="exact_match").read_text()
    assert "Chosen: train.learning_rate=0.1" in page and 'alt="variants"' in page
    rows = helpers.results(plan.root)
    reached = {row["train.learning_rate"]: row["examples_to_threshold"] for row in rows}
    assert reached == {"0.1": "9", "0.2": ""}


@pytest.mark.renders
def test_a_runs_report(command, run_copy):
    assert command("report", f"--workdir={run_copy}").status == 0
    page = (run_copy / "report.html").read_text()
    assert all(part in page for part in ("By operation", "By position", 'alt="generalization"'))


def test_a_folder_without_runs(command, tmp_path):
    done = command("report", f"--workdir={tmp_path}")
    assert done.status == 2 and "no run in" in done.err


@pytest.mark.parametrize(
    "axis", ["task.operations=identity,multiply", "eval.validation_examples=8,9"]
)
def test_only_what_was_asked_the_same_questions_is_ranked(made_up, axis):
    key, values = axis.split("=")
    page = lte.write_report(made_up("program:smoke", {f"sweep.{key}": values}).root).read_text()
    assert "Chosen" not in page and ("Each arm less" in page) == key.startswith("eval")
    both = {f"sweep.{key}": values, "sweep.train.learning_rate": "0.03,0.4"}
    page = lte.write_report(made_up("program:smoke", both).root).read_text()
    chosen = [line for line in page.splitlines() if "Chosen" in line]
    assert len(chosen) == 2 and all("rate=0.4" in line.partition(". ")[0] for line in chosen)


def test_a_run_that_was_cut_short_is_not_drawn_or_compared(made_up):
    plan = made_up("figure4:smoke", {"sweep.nestings": 1, "sweep.lengths": 1})
    [mix] = (job for job in plan.jobs if job.config.curriculum.strategy == "mix")
    write_json(mix.folder.result_file, mix.folder.result() | {"stop_reason": "max_seconds"})
    entries = gather(plan.root)
    assert labels(dict(paper_figures(entries, ""))["figure4"])["mix"] == ["cut short"]
    assert [row[0] for row in gains_table(entries, "char_accuracy", "baseline").rows] == [
        "naive",
        "combined",
    ]


def test_a_result_without_its_share_of_literals_gets_it_from_the_test_examples(run_copy):
    result = RunFolder(run_copy).result()
    stored = result["test_details"].pop("literal_answers")
    write_json(run_copy / "result.json", result)
    assert gather(run_copy)[0].literal_answers == stored > 0
