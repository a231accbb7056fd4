"""The sweeps behind docs/results.md."""

from typing import Any

Sweep = tuple[str, dict[str, Any]]  # A config and its overrides.

_SEEDS = {"sweep.seeds": (0, 1, 2)}


def _adaptive(spec: str, examples: int, setting: dict[str, Any]) -> Sweep:
    """Both strategies get both budgets, each with a schedule and a cooldown of its own."""
    return spec, setting | _SEEDS | {
        "sweep.strategies": ("combined", "adaptive"),
        "sweep.train.max_examples": (examples // 2, examples),
        "train.max_steps": 0,
    }


_NUMERICS = _SEEDS | {"train.max_steps": 3000}
_BFLOAT16, _NO_REDRAW = {"model.dtype": "bfloat16"}, {"curriculum.redraw": False}


def _nine_digits(strategies: str, redraw: bool, seeds: str = "0") -> Sweep:
    axes = {"sweep.strategies": strategies, "sweep.curriculum.redraw": redraw, "sweep.seeds": seeds}
    return "figure6", _BFLOAT16 | {"sweep.lengths": 9} | axes


def _arm(name: str, axes: dict[str, Any]) -> Sweep:
    return "figure4:networks", {"sweep.arms": name} | axes


# The sweeps of one study share a folder.
STUDIES: dict[str, list[Sweep]] = {
    "paper_grid": [("figure4", _BFLOAT16 | _NO_REDRAW | {"sweep.strategies": "baseline,combined"})],
    "paper_redraw": [
        (
            "figure4",
            _BFLOAT16
            | {"sweep.lengths": (4, 6), "sweep.nestings": 1, "sweep.strategies": "combined"},
        )
    ],
    # Baseline and naive draw one length at a time, so the redraw does not affect them.
    "paper_addition": [
        _nine_digits("baseline,naive,mix,combined", redraw=False),
        _nine_digits("mix", redraw=True),
        _nine_digits("combined", redraw=True, seeds="0,1,2"),
    ],
    "grid": [_arm("LSTM", _SEEDS)],
    # Seed 0 has the whole grid, and two more seeds have its diagonal.
    "pushdown_grid": [_arm("pushdown", {})]
    + [
        _arm("pushdown", {"sweep.lengths": n + 3, "sweep.nestings": n, "sweep.seeds": (1, 2)})
        for n in (1, 2, 3)
    ],
    # The hardest cell again, under the paper's level rule, with the checks of `figure4:medium`.
    "pushdown_rule": [
        (
            "figure4:pushdown",
            _SEEDS
            | {
                "sweep.lengths": 6,
                "sweep.nestings": 3,
                "sweep.strategies": "naive,combined",
                "curriculum.rule": "paper",
                "curriculum.threshold": 0.95,
                "curriculum.deadline": 0.0,
                "train.rate_decay": 1.0,
                "train.check_every": 20,
                "eval.validation_examples": 64,
            },
        )
    ],
    "figure7": [("figure7:cpu", {})],
    "paper_memorization": [
        (
            "figure7",
            _SEEDS
            | {
                "sweep.lengths": 12,
                "model.hidden_size": 32,
                "model.dtype": "float32",
                "train.batch_size": 16,
                "train.max_examples": 800_000,
                "train.min_rate": 0.0,
                "eval.milestone_examples": 400_000,
                "eval.validation_examples": 200,
                "eval.test_examples": 2000,
            },
        )
    ],
    "scramble": [
        (
            "addition:quick",
            _SEEDS | {"train.max_steps": 2000, "sweep.task.scramble": (False, True)},
        )
    ],
    "networks": [
        (
            "executor:quick",
            _SEEDS
            | {
                "sweep.model.name": ("lstm_attention", "lstm", "gru", "transformer"),
                "sweep.task.trace": (True, False),
                "eval.test_examples": 2000,
            },
        )
    ],
    "numerics": [
        ("program:quick", _NUMERICS | {"sweep.train.refresh": ("eigh", "jacobi")}),
        ("program:quick", _NUMERICS | {"sweep.model.dtype": ("float32", "bfloat16")}),
    ],
    "refresh_400_cells": [
        (
            "program:quick",
            {
                "model.hidden_size": 400,
                "train.learning_rate": 0.002,
                "train.max_steps": 400,
                "eval.test_examples": 2000,
                "sweep.train.refresh": ("eigh", "jacobi"),
            },
        )
    ],
    "adaptive_addition": [
        _adaptive(
            "addition:quick",
            160_000,
            {"task.length": 6, "train.batch_size": 16, "train.window": 64},
        )
    ],
    "adaptive_program": [
        _adaptive(
            "figure4:cpu",
            150_000,
            {"sweep.lengths": 2, "sweep.nestings": 2, "model.hidden_size": 64},
        )
    ],
}
