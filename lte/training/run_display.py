"""What the user sees while a single run trains."""

import time

import jax

from lte.display import ProgressDisplay
from lte.log import log
from lte.training.checks import Metrics
from lte.training.devices import SLOW_ON_CPU, describe_device
from lte.training.run import Run
from lte.training.schedule import share_done


class RunDisplay(ProgressDisplay):
    """Its methods are hooks for the training loop."""

    scores = ""  # Of the latest check.

    def on_start(self, run: Run) -> None:
        """Names the device, the model's size and the folder."""
        size, step = run.step_config.network.size(), run.progress.step
        log.info("Device: %s\nParameters: %s", describe_device(), f"{size:,}")
        log.info("Run folder: %s%s", run.folder.path, f" (resuming at step {step})" if step else "")
        if jax.default_backend() == "cpu" and size > SLOW_ON_CPU:
            log.warning(
                "A model of this size takes hours on a CPU. To see one learn in minutes, add the "
                "preset :quick, as in --config=program:quick"
            )
        self._began = time.monotonic()

    def on_steps(self, run: Run) -> None:
        """Shows the step, the loss, the latest scores and the speed."""
        speed = run.chars / (time.monotonic() - self._began)
        text = f"step {run.progress.step}: loss {run.loss:.3f}, {self.scores}{speed:,.0f} chars/s"
        self.show(text, share_done(run.config, run.progress))

    def on_check(self, run: Run, metrics: Metrics) -> None:
        """Takes a check's level and validation scores."""
        level, scores = tuple(metrics["level"].values()), metrics["validation"]
        if shares := metrics.get("shares"):  # It chose for itself, so show what it drew most.
            level = tuple(map(int, max(shares, key=shares.get).split("x")))
        chars, exact = scores["char_accuracy"], scores["exact_match"]
        self.scores = f"level {level}, chars {chars:.1%}, exact {exact:.1%}, "
        self.on_steps(run)
