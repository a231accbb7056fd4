"""Trains one model. The same command again resumes it.

python -m lte.main --config=configs/program.py:quick [--workdir=DIR] [--config.KEY=VALUE ...]
"""

from absl import flags

import lte
from lte.commands import absl_app
from lte.commands.flags import config_from_flags, define_config
from lte.config import resolve
from lte.reports import tables

FLAGS = flags.FLAGS


def define_flags() -> None:
    define_config("configs/program.py:quick or program:quick")
    flags.DEFINE_string("workdir", None, "The run's folder, or gs://... (default: under runs/).")
    flags.DEFINE_bool("dry_run", False, "Show the config and the expected cost; write nothing.")


def main(argv: list[str]) -> None:
    config = resolve(config_from_flags())

    from lte.training.devices import make_cores_devices  # JAX is slow to import.

    make_cores_devices(config)
    if FLAGS.dry_run:
        from lte.commands import dry_run

        dry_run.show_run(config, FLAGS.workdir)
    else:
        print(tables.result_text(lte.train(config, FLAGS.workdir)))


if __name__ == "__main__":
    absl_app.run(main, define_flags)
