"""Makes sure, before the first step, that a run's rows have room for what it is to train on."""

import functools

import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data import sampling
from lte.data.loader import DataSource
from lte.errors import UserError
from lte.log import log
from lte.model import Network
from lte.tasks import Task

_SAMPLE = 1000  # Generated examples, by which the share that does not fit is judged.


@functools.lru_cache(maxsize=8)  # A sweep asks for every run.
def with_room_for_file(network: Network, task: Task) -> Network:
    """Raises a network's sizes until it takes every training row of the task's file, if any."""
    if not isinstance(task, sampling.ListedTask):
        return network
    return network.with_options(network.limits.too_small(task, task.splits[0]))


def check_room(config: RunConfig, network: Network, source: DataSource) -> None:
    """Says what a new run will skip. Refuses it if that is most examples, or was not asked for.

    A fixed sample decides this, so that no run ends midway by the luck of a draw.
    """
    rule, target = config.curriculum, config.task.target
    if config.task.data:
        if raised := dict(network.config.options.items() - config.model.options.items()):
            log.info("To take every row of the file, training uses %s", _as_settings(raised))
        return
    if not (config.skips_long or network.limits.options):
        return
    odds = curriculum.probabilities(rule.strategy, target, target, rule.mix_fraction)
    drawn, sequences = source.draw(np.random.default_rng(0), odds, _SAMPLE)
    if not (share := 1 - source.fits(sequences).mean()):
        return
    needed = _as_settings(network.limits.too_small(source.task, drawn))
    if (longest := sequences.size.max() - 1) > source.window:
        needed = f"{needed} train.window={longest}".strip()
    problem = f"{share:.1%} of the examples at the last level do not fit in a training row"
    if not config.skips_long:
        raise UserError(f"{problem}: set {needed}, or set train.skip_long to skip them")
    if share > 0.5:
        raise UserError(f"{problem}, which is too many to skip: set {needed}")
    log.warning("warning: %s, and will be skipped. For room, set %s", problem, needed)


def _as_settings(options: dict[str, int]) -> str:
    return " ".join(f"model.options.{name}={size}" for name, size in sorted(options.items()))
