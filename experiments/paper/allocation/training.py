"""Trains the experiment's runs, and measures the code for easy examples at every check."""

import dataclasses
import tempfile
from typing import Any

import jax
import numpy as np

import lte
from experiments.paper.allocation import measures
from lte import curriculum
from lte.config import RunConfig, override, resolve
from lte.data.sampling import held_out
from lte.model import Network
from lte.tasks import text
from lte.training.run import Run
from lte.training.train import Hooks, train_runs

EASY, HARD = 4, 16  # Digits to memorize.
CHECK_EVERY, RISE, STEPS = 40, 600, 1600
_EXAMPLES = 2000

# The control of a strategy is the same run, but that its level never leaves `EASY`.
ARMS = [("naive", True), ("naive", False), ("combined", True), ("combined", False)]
ARMS += [("baseline", False)]

Row = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Timetable(lte.Curriculum):
    """A strategy whose level rises by one at each check, but waits at `EASY` until `rise`.

    The runs' own accuracy would raise it at different times, and they could not be compared. The
    state is the step of the last check.
    """

    strategy: curriculum.Strategy
    rise: float
    check_every: int

    def length(self, step: int) -> int:
        """The level's length from the check at this step to the next."""
        if step < self.rise:
            return min(EASY, 1 + step // self.check_every)
        return min(HARD, EASY + 1 + int(step - self.rise) // self.check_every)

    def start(self, target: lte.Difficulty) -> int:
        return 0

    def update(self, state: int, check: lte.Check) -> int:
        return check.step

    def weights(
        self, state: int, level: lte.Difficulty, target: lte.Difficulty, mix_fraction: float
    ) -> np.ndarray:
        return self.strategy(lte.Difficulty(self.length(state), 1), target, mix_fraction)


def configure(strategy: str, seed: int) -> RunConfig:
    """`memorize:quick` at a constant rate, so that a control drifts as freely as its run."""
    return resolve(lte.load_config("memorize:quick", {
        "seed": seed, "curriculum.strategy": strategy, "task.length": HARD,
        "train.window": 2 * HARD + 1, "train.batch_size": 20, "train.check_every": CHECK_EVERY,
        "train.max_steps": STEPS, "train.cooldown": 0, "eval.test_examples": 1,
    }))  # fmt: skip


def _easy_examples(config: RunConfig, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The prompts' tokens [time, example], and their digits [example, place]."""
    examples = held_out("memorize", lte.Difficulty(EASY, 1), split, _EXAMPLES)
    tokens, prompt_size, _, _ = config.task.codec.encode(examples.program, examples.target)
    return tokens[:, : prompt_size[0]].T, text.to_matrix(examples.target) - ord("0")


@jax.jit(static_argnums=0)
def _memory(network: Network, weights: dict, tokens_TB: jax.Array) -> jax.Array:
    """The cells of all layers once the prompt has been read: what the answer is written from."""
    start = network.zero_carry(tokens_TB.shape[1])
    carry, _ = network.read(weights, start, tokens_TB, jax.numpy.zeros(tokens_TB.shape, bool))
    return jax.numpy.hstack([cells for cells, _ in carry])


def observe(config: RunConfig, rises: bool, rise: int = RISE) -> list[Row]:
    """Trains one run. The read-out is fitted at the step `rise`, and then left as it is."""
    strategy, every = curriculum.STRATEGIES[config.curriculum.strategy], config.train.check_every
    assert callable(strategy)
    timetable, checks = Timetable(strategy, rise if rises else np.inf, every), []
    hooks = Hooks(on_check=lambda run, metrics: checks.append((metrics, run.state.weights)))
    lte.register_curriculum("timetable", timetable)
    timed = resolve(override(config, {"curriculum.strategy": "timetable"}))
    with tempfile.TemporaryDirectory() as folder:
        train_runs([run := Run(timed, folder)], hooks)

    def code(weights: dict, split: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(_memory(run.step_config.network, weights, split[0])), split[1]

    fitting, scoring = (_easy_examples(config, split) for split in ("validation", "test"))
    [before] = (weights for record, weights in checks if record["step"] == rise)
    old_readout = measures.fit_readout(*code(before, fitting))
    rows = []
    for record, weights in checks:
        new_readout, now = measures.fit_readout(*code(weights, fitting)), code(weights, scoring)
        rows.append({
            "strategy": config.curriculum.strategy, "rises": rises, "seed": config.seed,
            "step": record["step"], "level": timetable.length(record["step"] - every),
            "dimension": round(measures.effective_dimension(now[0]), 2),
            "old_readout": round(measures.readout_accuracy(old_readout, *now), 4),
            "new_readout": round(measures.readout_accuracy(new_readout, *now), 4),
            "hard_accuracy": round(record["validation"]["char_accuracy"], 4),
        })  # fmt: skip
    return rows
