"""The sentences beneath a figure, which say how its runs were trained."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from lte.config import RunConfig
from lte.errors import UserError
from lte.model import Network
from lte.reports.results import Entry, group, plotted_keys, varying_keys
from lte.reports.tuning import TunedArm, contests
from lte.tasks import stored_task
from lte.wording import counted

_SPELLINGS = {"adam": "Adam", "muon": "Muon", "lstm": "LSTM", "gru": "GRU"}
_SPELLINGS |= {"lstm_attention": "LSTM with attention", "transformer": "Transformer"}
_SPELLINGS |= {"by_place": "LSTMs with attention by place", "pushdown": "Pushdown network"}


def _gated_readout(config: RunConfig) -> list[str]:
    """Names a gated read-out if the parameters show one, since a network may ignore that key."""
    try:
        shapes = Network.of(config.model, config.task.codec.vocabulary).shapes()
    except UserError:  # Its network or its task is not registered.
        return ["gated read-out in its config"]
    return ["gated read-out"] if "readout_gates" in shapes else []


def amounts(**by_unit: float) -> list[str]:
    """Words each amount that is not zero, such as `7,000 steps`."""
    return [f"{amount:,.0f} {unit}" for unit, amount in by_unit.items() if amount]


def describe(config: RunConfig, dtypes: Iterable[str] = (), rates: Iterable[float] = ()) -> str:
    """Words the model's size, the recipe and the budget.

    `dtypes` are what `auto` came to, and `rates` are those of all the runs that it describes.
    """
    model, train = config.model, config.train
    limits = amounts(steps=train.max_steps, examples=train.max_examples, seconds=train.max_seconds)
    if config.ends_by_decay:
        limits.append(f"until the rate falls below {train.min_rate:g}")
    optimizer = _SPELLINGS.get(train.optimizer, train.optimizer.upper())
    network = _SPELLINGS.get(model.name, model.name)
    parts = [f"{network}, {model.num_layers} × {model.hidden_size} cells"]
    parts += [f"{name} {value}" for name, value in model.options.items()]
    if model.readout == "gated":
        parts += _gated_readout(config)
    if used := sorted(dtypes) if model.dtype == "auto" else [model.dtype]:
        parts.append(f"{' and '.join(used)} products")
    redrawn = ", lengths redrawn" if config.curriculum.redraw else ""
    rate = " or ".join(f"{own:g}" for own in sorted(rates) or [train.learning_rate])
    text = (
        f"{', '.join(parts)}. {optimizer} at rate {rate}, {train.batch_size} rows "
        f"({train.layout}), {config.curriculum.rule} level rule{redrawn}. "
        f"Budget: {' or '.join(limits) or 'unlimited'}."
    )
    if config.task.operations:
        text += f" Operations: {config.task.operations}."
    if config.task.shape != "chain":
        text += " The programs are free ones, unlike in the paper."
    if config.task.max_multiplier:
        text += f" Multipliers go up to {config.task.max_multiplier:,}."
    if config.task.data:
        text += f" Examples from {Path(config.task.data).name}."
    if train.init_from:
        text += f" Started from {Path(train.init_from).name}."
    if config.task.trace:
        text += " The model writes a trace before it answers, unlike in the paper."
    if config.task.reverse_answer:
        text += " Answers are written backwards, unlike in the paper."
    return text


def describe_runs(runs: Sequence[Entry]) -> str:
    """Words the recipe of one arm's runs, with every precision and rate that they had."""
    dtypes = {dtype for run in runs for dtype in run.dtypes}
    return describe(runs[0].config, dtypes, {run.config.train.learning_rate for run in runs})


def describe_arm(arm: TunedArm) -> str:
    """Words the recipe of an arm's chosen runs, and whatever makes them hard to compare."""
    runs = arm.winners
    results = [run.result for run in runs if run.result]
    text = describe_runs(runs)
    if arm.settings:
        text += f" With {arm.label}."
    if contests([arm]):
        text += " Each strategy has the settings that it did best with on validation data."
    plotted = plotted_keys(runs[0].config.task.name)
    if differing := [key for key in varying_keys(runs) if key not in plotted]:
        text += f" These differ between runs: {', '.join(differing)}."
    if changed := sum(bool(result.get("budget_changed_at")) for result in results):
        text += f" {counted(changed, 'run')} began under another budget's schedule."
    if skipped := max((result["skipped"] or 0 for result in results), default=0):
        text += f" Runs skipped up to {skipped:.1%} of their examples, which fit in no row."
    if cut := sum(run.outcome == "cut short" for run in runs):
        text += f" Cut short by train.max_seconds, and not drawn: {counted(cut, 'run')}."
    return text


def _seed_note(entries: Sequence[Entry], spread: str) -> str:
    """Says how many seeds are behind each number."""
    cells = group(entries, lambda entry: (entry.cell, entry.strategy))
    counts = {len(seeds) for seeds in cells.values()}
    if counts == {1}:
        return " One seed."
    if len(counts) == 1:
        return f" Mean ± {spread} of {max(counts)} seeds."
    return f" Mean ± {spread} of up to {max(counts)} seeds; one seed where there is no ±."


def _scale_note(config: RunConfig) -> str:
    """Says what the paper trained, unless this config has the same model and optimizer."""
    paper = RunConfig()
    model = dataclasses.replace(config.model, dtype=paper.model.dtype)
    faithful = model == paper.model and config.train.optimizer == paper.train.optimizer
    if faithful or not (original := stored_task(config.task.name).paper):
        return ""
    smaller = model.name == paper.model.name and model.hidden_size < paper.model.hidden_size
    return (
        f" {'Scaled down: the' if smaller else 'The'} paper trains 2 × 400 cells with SGD "
        f"{original.scale}."
    )


def notes(entries: Sequence[Entry], spread: str = "standard deviation") -> str:
    """Ends the caption of one of the paper's figures, in which ± stands before this `spread`."""
    return _seed_note(entries, spread) + _scale_note(entries[0].config)
