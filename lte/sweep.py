"""Trains a grid of runs, then writes its report. The same command again resumes it.

python -m lte.sweep --config=configs/figure4.py:smoke [--workdir=DIR] [--config.KEY=VALUE ...]
"""

from absl import flags

import lte
from lte.commands import absl_app
from lte.commands.flags import config_from_flags, define_config
from lte.errors import UserError

FLAGS = flags.FLAGS


def define_flags() -> None:
    define_config("configs/figure4.py:cpu or figure4:cpu")
    flags.DEFINE_string("workdir", None, "The sweep's folder, or gs://... (default: under runs/).")
    flags.DEFINE_bool("dry_run", False, "List the runs and the expected cost; write nothing.")
    flags.DEFINE_string("launcher", "auto", "auto, stack, workers or slurm.")
    flags.DEFINE_integer("width", 0, "Runs in a stack or Slurm task, or workers; 0 picks.")
    flags.DEFINE_float("max_minutes", 0.0, "Save and stop after this long; 0 for no limit.")
    flags.DEFINE_bool("distributed", False, "Divide the runs among jax.distributed's hosts.")
    flags.DEFINE_multi_string("slurm", [], "A Slurm option, such as partition=gpu or time=600.")


def main(argv: list[str]) -> int:
    config = config_from_flags()
    for option in FLAGS.slurm:
        if "=" not in option:
            raise UserError(f"--slurm expected KEY=VALUE, not {option!r}")
    options = dict(option.split("=", 1) for option in FLAGS.slurm)
    launch = lte.Launch(FLAGS.launcher, FLAGS.width, FLAGS.max_minutes, FLAGS.distributed, options)
    if FLAGS.dry_run:
        from lte.commands import dry_run

        dry_run.show_sweep(config, FLAGS.workdir, launch)
        return 0
    outcome = lte.run_sweep(config, FLAGS.workdir, launch)
    for path, cause in outcome.failed.items():
        print(f"failed: {path.name}: {cause}")
    counts = len(outcome.done), len(outcome.failed), len(outcome.unfinished)
    advice = " The same command resumes." if outcome.unfinished else ""
    print("Runs: {} done, {} failed, {} unfinished.".format(*counts) + advice)
    print(f"Report: {outcome.report}")
    return 1 if outcome.failed else 3 if outcome.unfinished else 0


if __name__ == "__main__":
    absl_app.run(main, define_flags)
