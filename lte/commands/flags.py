"""The absl flags that several commands share."""

import re
from collections.abc import Sequence
from typing import cast

from absl import flags
from ml_collections import ConfigDict

import lte
from lte.config import load_config
from lte.errors import UserError
from lte.process import fall_back_to_cpu

FLAGS = flags.FLAGS


class ConfigFlag(flags.Flag):
    """--config, with the overrides that are given as --config.KEY=VALUE. Those stay text."""

    overrides: dict[str, str]

    def take_overrides(self, words: Sequence[str]) -> list[str]:
        """Keeps the overrides among a command's words, and returns the other words.

        As with any flag, a value may be the next word, and a boolean needs none.
        """
        self.overrides, others, rest = {}, [], list(words)
        while rest:
            word = rest.pop(0)
            if not (found := re.fullmatch(r"--?(no)?config\.([^=]*)(?:=(.*))?", word, re.DOTALL)):
                others.append(word)
                continue
            negation, key, value = found.groups()
            if value is None and not negation and rest and not rest[0].startswith("--"):
                value = rest.pop(0)
            self.overrides[key] = str(not negation) if value is None else value
        return others


def define_task_file() -> None:
    """Defines --task_file, which `absl_app.run` loads."""
    flags.DEFINE_multi_string(
        "task_file", [], "A config file that registers what a stored run uses; repeat for several."
    )


def define_config(example: str, default: str | None = None) -> None:
    """Defines --config, with its overrides."""
    text = (
        f"FILE[:PRESET], such as {example}, or a run's config.json. Override a key with "
        "--config.KEY=VALUE, as in --config.model.hidden_size=64; docs/config.md has all."
    )
    flag = ConfigFlag(flags.ArgumentParser(), flags.ArgumentSerializer(), "config", default, text)
    flags.DEFINE_flag(flag)
    define_task_file()


def config_from_flags() -> ConfigDict:
    """Loads the config that --config names, with its overrides."""
    if not FLAGS.config:
        raise UserError("--config is required. See --help")
    return load_config(FLAGS.config, cast(ConfigFlag, FLAGS["config"]).overrides)


def define_model() -> None:
    """Defines --model and --best."""
    text = "A run folder, an exported file, or a bundled model's name (default: pushdown)."
    flags.DEFINE_string("model", None, text)
    flags.DEFINE_string("workdir", None, "The same as --model.")
    flags.DEFINE_bool("best", False, "Use the checkpoint that was best on validation data.")
    define_task_file()


def model_from_flags() -> "lte.Model":
    """Loads the model that --model names."""
    if FLAGS.model and FLAGS.workdir:
        raise UserError("--model and --workdir are the same flag: give one")
    fall_back_to_cpu()
    return lte.load_model(FLAGS.model or FLAGS.workdir, FLAGS.best)
