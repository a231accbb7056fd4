import csv
import html
import json
import logging

import pytest
from matplotlib.colors import to_hex

import lte
from experiments.record import recorded
from lte.reports import results, tuning
from lte.reports.comparison import compare_arms
from lte.reports.figures import style
from lte.reports.figures.variants import by_length
from lte.reports.gather import gather
from lte.reports.page import Page
from lte.runs.files import write_json
from lte.sweeps.plan import make_plan
from tests import helpers

ARMS = {"lstm": {}, "gru": {"model": {"name": "gru"}}}
STUDY = {"sweep.strategies": "baseline,combined", "sweep.seeds": "0,1,2"}
RATES = {"sweep.train.learning_rate": "0.1,0.2,0.4"}


@pytest.fixture
def sweep(smoke_run, tmp_path):
    """Makes a sweep of result files. `score` gives a run's validation and test, or how it ended."""
    template = json.loads((smoke_run / "result.json").read_text())
    del template["parameters"]  # As in the results of earlier releases.

    def make(overrides, score, spec="program:smoke", folder=tmp_path):
        plan = make_plan(lte.load_config(spec, overrides), folder)
        plan.lay_out()
        for job in plan.jobs:
            if (scores := score(job.config)) == "failed":
                job.fail("NaN")
            elif scores != "unfinished":
                validation, test = (dict.fromkeys(results.METRICS, own) for own in scores)
                line = {"step": 40, "examples_seen": 9, "level": {}, "validation": validation}
                extras = job.config.eval.extras
                line["extra"] = dict.fromkeys(extras, validation)
                job.folder.metrics_file.write_text(json.dumps(line))
                result = {"test": template["test"] | test, "extra": dict.fromkeys(extras, test)}
                write_json(job.folder.result_file, template | result, durable=False)
        return plan.root

    return make


@pytest.fixture
def figures(monkeypatch):
    """The figures of the reports that are written, by name."""
    found = {}
    monkeypatch.setattr(Page, "figure", lambda _, figure, name: found.update({name: figure}))
    return found


def table(root, name="comparison.csv"):
    return list(csv.DictReader((root / name).read_text().splitlines()))


def choice(root):
    [arm] = tuning.tuned_arms(gather(root), "char_accuracy")
    [own] = arm.choices
    return own


def study(run):
    """Each pair has its own best rate on validation data. On test data, 0.4 is always best."""
    is_gru, is_combined = run.model.name == "gru", run.curriculum.strategy == "combined"
    best, rate = 0.2 if is_gru == is_combined else 0.1, run.train.learning_rate
    gain = is_combined * (0.02 if is_gru else 0.2 + 0.01 * run.seed)
    return 0.9 - abs(rate - best), 0.3 + rate + gain + 0.05 * run.seed


@pytest.mark.parametrize(
    "networks, names",
    [
        ({"sweep.arms": ARMS}, ["lstm", "gru"]),
        ({"sweep.model.name": "lstm,gru"}, ["model.name=lstm", "model.name=gru"]),
    ],
)
def test_each_arm_and_strategy_is_tuned_and_then_compared(sweep, figures, caplog, networks, names):
    root = sweep(STUDY | RATES | networks, study)
    with caplog.at_level(logging.INFO, "lte"):
        page = lte.write_report(root, reference="lstm").read_text()
    rows = {(row["arm"], row["strategy"]): row for row in table(root)}
    lstm, gru = ([rows[name, own] for own in ("baseline", "combined")] for name in names)
    chosen = [row["chosen"].removeprefix("learning_rate=") for row in lstm + gru]
    assert chosen == ["0.2", "0.1 (edge)", "0.1 (edge)", "0.2"]
    assert [row["score"] for row in lstm + gru] == ["0.55", "0.66", "0.45", "0.57"]
    gain = [float(lstm[1][name]) for name in ("gain_low", "gain", "gain_high")]
    assert gain == pytest.approx([0.11 - 0.02484, 0.11, 0.11 + 0.02484], abs=1e-5)
    assert int(gru[0]["parameters"]) < int(lstm[0]["parameters"])
    assert {row["parameters"] for row in helpers.results(root)} == {
        row["parameters"] for row in rows.values()
    }
    summary = caplog.messages[-1]
    assert f"+11.0 (+8.5 to +13.5) with {names[0]}, better" in summary and summary in page
    assert "cannot tell whether the gain depends on the arm" in summary
    assert "the lowest train.learning_rate that was tried" in caplog.text
    assert r"66.0\% (51.1-80.9) & +11.0 (+8.5 to +13.5)" in (root / "comparison.tex").read_text()
    assert {"gains", "selection", "variants"} < figures.keys()


def test_a_gain_that_depends_on_the_arm_is_said_to(sweep):
    entries = gather(sweep(STUDY | {"sweep.arms": ARMS}, study))
    comparison = compare_arms(entries, "char_accuracy")
    [finding] = comparison.findings()
    assert finding.endswith("it is smaller with gru than with lstm, by -19.0 (-21.5 to -16.5).")
    assert comparison.between_arms().rows[0][:5] == [
        "gru", "baseline", 3, "+0.0 (+0.0 to +0.0)", "cannot tell"
    ]  # fmt: skip


def test_rates_are_ranked_on_the_runs_that_all_have_finished(sweep):
    def score(run):
        """The best rate lacks the lucky seed, and the rate that looks best has diverged once."""
        ends = {(0.2, 2): "unfinished", (0.4, 0): "failed"}
        luck = 0.4 * (run.seed == 2) + run.train.learning_rate / 10
        return ends.get((run.train.learning_rate, run.seed), (0.5 + luck, 0.5))

    own = choice(sweep(RATES | {"sweep.seeds": "0,1,2"}, score))
    ranked = [(one.label[-3:], points.values) for one, points in own.ranking]
    assert ranked == [("0.2", [52, 52]), ("0.1", [51, 51])]
    assert list(own.doubts) == ["Left out for failed or missing runs: 1 of 3."]


@pytest.mark.parametrize(
    "seeds, why", [("0", "one seed cannot tell"), ("0,1,2", "+0.5 (-7.3 to +8.3) points")]
)
def test_a_lead_within_the_noise_is_called_so(sweep, seeds, why):
    def score(run):
        return 0.5 + (run.train.weight_decay == 0) * [0.04, -0.02, -0.005][run.seed], 0.5

    doubts = choice(sweep({"sweep.train.weight_decay": "0,1", "sweep.seeds": seeds}, score)).doubts
    assert list(doubts) == [  # There is no decay below zero, so that is no edge.
        f"Its lead over train.weight_decay=1.0 may be luck: {why}."
    ]


def test_scores_side_by_side_are_over_the_same_grid_cells(sweep):
    def score(run):
        is_missing = (run.model.name, run.task.length) == ("gru", 2)
        return "unfinished" if is_missing else (0.5, 1 / (1 + run.task.length))

    root = sweep({"sweep.arms": ARMS, "sweep.lengths": "1,2"}, score)
    rows = compare_arms(gather(root), "char_accuracy").rows
    assert [(row.score.mean, row.tested_on) for row in rows] == [(50, "length 1, nesting 1")] * 2


def test_a_gain_is_over_the_seeds_that_baseline_has_too(sweep):
    def score(run):
        return "failed" if (run.curriculum.strategy, run.seed) == ("baseline", 0) else study(run)

    *_, seeds, _, gain = compare_arms(gather(sweep(STUDY, score)), "exact_match").table().rows[1]
    assert (seeds, gain) == (3, "+21.5 (+15.1 to +27.9), 2 seeds")


@pytest.mark.renders
def test_a_long_legend_stays_inside_its_figure():
    scores = {f"{'long name ' * 8}{index}": [{(1, 1): 0.5}] for index in range(9)}
    (figure := by_length(scores, "exact_match", "")).draw_without_rendering()
    assert figure.legends[0].get_window_extent().height < figure.bbox.height
    assert figure.axes[0].get_window_extent().width > 3 * figure.dpi


def test_the_recorded_redraw_is_compared_strategy_by_strategy():
    comparison = compare_arms(recorded("paper_addition"), "char_accuracy")
    assert not tuning.contests(comparison.arms)
    assert [row[1:4] for row in comparison.between_arms().rows] == [
        ["mix", 1, "+43.7"],
        ["combined", 1, "+2.2"],
    ]


@pytest.mark.parametrize("ending", ["unfinished", "failed"])
def test_a_sweep_without_a_result_has_a_report(sweep, ending):
    root = sweep({"sweep.arms": ARMS, "sweep.strategies": "naive,mix"} | RATES, lambda _: ending)
    assert "Chosen" not in lte.write_report(root).read_text()
    assert [(row["seeds"], row["score"]) for row in table(root)] == [("0", "")] * 4


def test_a_colour_has_one_meaning_in_every_figure(sweep, figures):
    axes = {"sweep.arms": ARMS, "eval.extra": "3x1"} | RATES
    sweep(axes | {"sweep.strategies": "naive,combined"}, study, "addition:smoke")
    wide = {"sweep.arms": {"wide": {"model.hidden_size": 24}}, "sweep.strategies": "combined"}
    lte.write_report(sweep(axes | wide, study, "addition:smoke"))
    assert {"gains", "selection", "variants", "lengths", "figure6-gru", "curves-wide"} < {*figures}
    for name, figure in figures.items():
        [legend] = figure.legends
        for text, handle in zip(legend.texts, legend.legend_handles, strict=True):
            colour = handle.get_color()
            if (strategy := text.get_text().rpartition(" ")[2]) != "guess":
                assert to_hex(colour).upper() == style.STRATEGY_COLOURS[strategy], name
    assert [len(axes.lines) for axes in figures["variants"].axes[:3]] == [2, 2, 1]


def test_the_arms_heatmaps_are_on_one_scale(sweep, figures):
    lte.write_report(sweep(STUDY | {"sweep.arms": ARMS}, study))
    for name in ("figure4", "figure5"):
        assert len({figures[f"{name}-{a}"].axes[0].collections[0].get_clim() for a in ARMS}) == 1


@pytest.mark.renders
def test_sweeps_below_one_folder_are_told_apart_by_a_short_name(sweep, figures, tmp_path):
    for spec in ("program", "pushdown"):
        more = {"train.window": 80, "model.init": "uniform"} if spec == "program" else {}
        sweep({"sweep.seeds": 0} | more, study, f"{spec}:smoke", tmp_path / spec)
    lte.write_report(tmp_path)
    assert [row["arm"] for row in table(tmp_path)] == ["model.name=lstm", "model.name=pushdown"]
    (figure := figures["variants"]).draw_without_rendering()
    assert figure.axes[0].get_position().width > 0.5


def test_an_arms_name_stays_text(sweep):
    names = ["=1+1 <b>&", r"[x] \input{a} 5% $_^#~|--"]
    root = sweep(STUDY | {"sweep.arms": dict(zip(names, ARMS.values(), strict=True))}, study)
    page = lte.write_report(root).read_text()
    assert "<b>" not in page and f"<td>{html.escape(names[0])}</td>" in page
    for name in ("comparison.csv", "results.csv", "curves.csv"):
        assert {row["arm"] for row in table(root, name)} == {f"'{names[0]}", names[1]}
    escaped = r" {}[x] \textbackslash{}input\{a\} 5\% \$\_\^{}\#\textasciitilde{}\textbar{}-{}- "
    assert f"\n{escaped}" in (root / "comparison.tex").read_text()


def test_a_users_own_comparison_and_columns_are_kept(sweep):
    root = sweep({"sweep.seeds": 0}, study)
    [folder] = (path.relative_to(root) for path in root.glob("runs/*"))
    start = "task,length,nesting,strategy,reverse,double,seed,folder"
    (root / "results.csv").write_text(f"{start},arm,parameters\n,,,,,,,{folder},mine,1M\n")
    (root / "comparison.tex").write_text("mine")
    for _ in range(2):
        lte.write_report(root)
    [row] = helpers.results(root)
    assert (row["your_arm"], row["your_parameters"], row["arm"]) == ("mine", "1M", "")
    assert (root / "comparison.tex").read_text() == "mine"
    assert sorted(p.stem for p in root.glob("comparison*")) == ["comparison"] + ["comparison-2"] * 2


def test_a_key_that_follows_an_axis_makes_no_arm_until_runs_differ_in_it_alone(sweep, tmp_path):
    config = lte.load_config("program:smoke", {"sweep.lengths": "1,2"})
    config.model.hidden_size = config.task.get_ref("length") * 4
    make_plan(config, tmp_path / "following").lay_out()
    assert len(tuning.tuned_arms(gather(tmp_path), "char_accuracy")) == 1
    sweep({"sweep.lengths": "1,2"}, study, folder=tmp_path / "fixed")
    arms = tuning.tuned_arms(gather(tmp_path), "char_accuracy")
    assert [arm.settings["model.hidden_size"] for arm in arms] == [4, 8, 16]
