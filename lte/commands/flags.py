"""The absl flags that several commands share."""

import re
from collections.abc import Sequence
from typing import Any

from absl import flags
from ml_collections import ConfigDict, config_flags
from ml_collections.config_dict import placeholder

import lte
from lte.config import load_config
from lte.config.schema import FIELDS
from lte.config.values import nest
from lte.errors import UserError, unknown
from lte.process import fall_back_to_cpu

FLAGS = flags.FLAGS
# What `config_flags` reads in place of `sys.argv`: every override, as --config.KEY=VALUE.
_ARGV: list[str] = []
_DEFAULT: list[str] = []  # The --config of a command that has a default.


class _TextFields(flags.ArgumentParser):
    """Gives `config_flags` a text field for each override, in place of the config file.

    `load_config` then reads the file and checks the values, as it does for the library. Typed
    fields would refuse `1e5` for an integer, and read `naive,mix` as one name.
    """

    def parse(self, argument: str) -> Any:
        keys = [word.partition("=")[0].removeprefix("--config.") for word in _ARGV]
        for key in keys:
            holds_another = any(other.startswith(f"{key}.") for other in keys)
            if holds_another or not all(part.isidentifier() for part in key.split(".")):
                raise unknown("config key", key, FIELDS)
        return ConfigDict(nest({key: placeholder(str) for key in keys}))


def spell_overrides(words: Sequence[str]) -> list[str]:
    """Writes each override as --config.KEY=VALUE, after the other flags.

    Left alone, `config_flags` would read `--config.task.reverse False` as true and a stray word.
    """
    is_named = any(re.match(r"--?config(=|$)", word) for word in words)
    others, rest = [*_DEFAULT] if "config" in FLAGS and not is_named else [], list(words)
    _ARGV.clear()
    while rest:
        word = rest.pop(0)
        if not (found := re.fullmatch(r"--?(no)?(config\.[^=]*)(=.*)?", word, re.DOTALL)):
            others.append(word)
        elif found[3] is None and not found[1] and rest and not rest[0].startswith("--"):
            _ARGV.append(f"{word}={rest.pop(0)}")
        else:
            _ARGV.append(f"--{found[2]}{found[3] or f'={not found[1]}'}")
    return others + _ARGV


def define_task_file() -> None:
    """Defines --task_file, which `absl_app.run` loads."""
    flags.DEFINE_string("task_file", None, "A config file that registers what a stored run uses.")


def define_config(example: str, default: str = "") -> None:
    """Defines --config, with its overrides."""
    text = (
        f"FILE[:PRESET], such as {example}, or a run's config.json. Override a key with "
        "--config.KEY=VALUE, as in --config.model.hidden_size=64; docs/config.md has all."
    )
    config_flags.DEFINE_config_file("config", None, text, lock_config=False, sys_argv=_ARGV)
    FLAGS["config"].parser = _TextFields()
    _DEFAULT[:] = [f"--config={default}"] if default else []
    flags.mark_flag_as_required("config")
    define_task_file()


def config_from_flags() -> ConfigDict:
    """Loads the config that --config names, with its overrides."""
    spec = config_flags.get_config_filename(FLAGS["config"])
    return load_config(spec, config_flags.get_override_values(FLAGS["config"]))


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
