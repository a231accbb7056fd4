"""Redraws the figures in experiments/figures/ from the files in experiments/results/.

python -m experiments.draw [NAME...]
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from absl import flags
from matplotlib.figure import Figure

from experiments.executing import carry, executor, interpreter, loops, pushdown
from experiments.paper import full_size, learning_curves, pushdown_grid
from experiments.paper.allocation import figure as allocation
from experiments.paper.learning_curves import Panel
from experiments.record import RESULTS, recorded
from lte.commands import absl_app
from lte.errors import unknown
from lte.reports.comparison import compare_arms
from lte.reports.figures import captions, shares, style
from lte.reports.figures.gains import gains
from lte.reports.figures.paper import Shared, paper_figures
from lte.reports.results import SCHEMES, Entry, by_strategy, group

Figures = Iterable[tuple[str, Figure]]

FIGURES = RESULTS.with_name("figures")


def _of_the_paper(runs: Sequence[Entry]) -> Figures:
    return paper_figures(runs, captions.describe_runs(runs))


def _networks() -> Figures:
    """Draws the LSTM beside `pushdown`, as the report of `figure4:networks` does."""
    arms = recorded("grid"), recorded("pushdown_grid")
    colours = style.Colours.of(by_strategy(arms[0]))
    for runs in arms:
        caption = f"{captions.describe_runs(runs)} {full_size.FLOORS['exact_match']}"
        figures = dict(paper_figures(runs, caption, Shared(colours, arms=arms)))
        yield f"figure4_exact-{runs[0].arm.name}", figures["figure4_exact"]
    seeded = pushdown_grid.in_cells_with_seeds(arms[1])
    if figure := gains(compare_arms(arms[0] + seeded, "exact_match"), colours):
        yield "gains", figure


def _paper_memorization() -> Figures:
    runs = recorded("paper_memorization")
    schemes = group(runs, lambda run: run.scheme)
    panels = [Panel(name, by_strategy(schemes[name])) for name in SCHEMES.values()]
    caption = f"{captions.describe(runs[0].config)} Scaled down from the paper's 2 × 400 cells."
    title = "The paper's recipe on memorizing 12 digits: three seeds, at equal examples"
    yield "paper_memorization", learning_curves.draw(title, caption, panels)


def _scramble() -> Figures:
    runs = recorded("scramble")
    caption = f"{captions.describe(runs[0].config)} Scaled down from the paper's 2 × 400 cells."
    groups = group(runs, lambda run: "scrambled" if run.config.task.scramble else "plain")
    title = "3-digit addition with plain and scrambled characters"
    yield "scramble", learning_curves.draw(title, caption, [Panel("", groups)])


def _adaptive() -> Figures:
    studies = {"addition, length 6": recorded("adaptive_addition")}
    studies["programs, length 2, nesting 2"] = recorded("adaptive_program")
    caption = "LSTM, 2 × 64 cells, the :fast recipe."
    panels = [Panel(name, by_strategy(runs)) for name, runs in studies.items()]
    title = "Adaptive beside combined: three seeds at each of two budgets"
    yield "adaptive", learning_curves.draw(title, caption, panels)
    longest = {}
    for name, runs in studies.items():
        budget = max(run.config.train.max_examples for run in runs)
        for run in by_strategy(runs)["adaptive"]:
            if run.config.train.max_examples == budget:
                longest[f"{name}, seed {run.config.seed}"] = run.folder.metrics()
    caption += " The records are thinned, so a brief visit may be missing."
    yield "adaptive_shares", shares.over_time(longest, caption, 3)


def accelerator(root: Path = RESULTS) -> Figures:
    """Draws what `make accelerator` has recorded, in a folder for each device."""
    for folder in sorted(root.glob("accelerator/*")):
        for study in sorted(folder.glob("*/runs.jsonl")):
            for stem, figure in _of_the_paper(recorded(study.parent.name, folder)):
                yield f"{folder.name}/{stem}", figure


DRAWINGS: dict[str, Callable[[], Figures]] = {
    "figure4": lambda: full_size.figure_4(recorded("paper_grid"), recorded("paper_redraw")),
    "figure5": lambda: [("figure5", dict(_of_the_paper(recorded("grid")))["figure5"])],
    "networks": _networks,
    "accelerator": accelerator,
    "figure6": lambda: [("figure6", full_size.figure_6(recorded("paper_addition")))],
    "figure7": lambda: _of_the_paper(recorded("figure7")),
    "paper_memorization": _paper_memorization,
    "scramble": _scramble,
    "adaptive": _adaptive,
    "executor": lambda: [("executor", executor.draw(RESULTS / "executor"))],
    "interpreter": lambda: [("interpreter", interpreter.draw(RESULTS / "interpreter.csv"))],
    "pushdown": lambda: [("pushdown", pushdown.draw(RESULTS / "pushdown.csv"))],
    "loops": lambda: [("loops", loops.draw(RESULTS / "loops.csv"))],
    "carry": lambda: [("carry", carry.draw())],
    "allocation": lambda: [("allocation", allocation.draw(RESULTS / "allocation.csv"))],
}


def save(figure: Figure, stem: Path) -> None:
    """Writes a figure as a PNG, and prints where."""
    print(style.save(figure, stem, ["png"]))


def define_flags() -> None:
    flags.DEFINE_string("output", str(FIGURES), "The folder to write.")


def main(argv: list[str]) -> None:
    for name in argv[1:] or DRAWINGS:
        if name not in DRAWINGS:
            raise unknown("figure", name, DRAWINGS)
        for stem, figure in DRAWINGS[name]():
            save(figure, Path(flags.FLAGS.output, stem))


if __name__ == "__main__":
    absl_app.run(main, define_flags, takes_arguments=True)
