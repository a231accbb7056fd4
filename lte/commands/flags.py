"""A command's absl flags, with `--config.KEY=VALUE` from `ml_collections.config_flags`."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from absl import flags
from ml_collections import ConfigDict, config_flags
from ml_collections.config_dict import placeholder

import lte
from lte.config import load_config
from lte.config.files import AXES
from lte.config.schema import DEFAULTS, FIELDS
from lte.config.values import nest
from lte.errors import UserError, unknown

_OVERRIDE = re.compile(r"--?(?:no)?config\.([^=]*)")


class _Blanks(flags.ArgumentParser):
    """Gives `config_flags` an untyped field for each override, in place of the config file.

    `load_config` then reads the file and checks the values, as it does for the library. Typed
    fields would refuse `1e5` for an integer, and read `naive,mix` as one name.
    """

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = keys

    def parse(self, argument: str) -> Any:
        def blank(key: str) -> Any:  # A name or a path stays text, however like a number it looks.
            is_text = isinstance(DEFAULTS.get(AXES.get(key, key.removeprefix("sweep."))), str)
            return placeholder(str if is_text else object)

        return ConfigDict(nest({key: blank(key) for key in self._keys}))


class Flags:
    """The flags of one command. Once they are parsed, each value is an attribute."""

    def __init__(self, command: str, description: str) -> None:
        self._values, self._command, self._description = flags.FlagValues(), command, description
        self._config_help, self._required, self.files = "", list[str](), list[str]()
        self.takes_files = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._values, name)

    def add(self, name: str, default: Any, text: str, kind: str = "string", **more: Any) -> None:
        """Defines a flag with absl's `DEFINE_kind`. A default of `...` makes it required."""
        if default is ...:
            self._required.append(name)
            default, text = None, f"{text} (required)"
        define = getattr(flags, f"DEFINE_{kind}")
        define(name, default, text, flag_values=self._values, module_name=self._command, **more)

    def add_config(self, example: str) -> None:
        self._config_help = (
            f"FILE[:PRESET], such as {example}, or a run's config.json (required). Override a key "
            "with --config.KEY=VALUE, as in --config.model.hidden_size=64; docs/config.md has all."
        )
        self._required.append("config")
        self.add_task_file()

    def add_model(self) -> None:
        self.add("model", None, "a run folder, an exported file, or a bundled model's name")
        self.add("workdir", None, "the same as --model")
        self.add("best", False, "use the checkpoint that was best on validation data", "bool")
        self.add_task_file()

    def add_task_file(self) -> None:
        self.add("task_file", None, "a config file that registers what a stored run uses")

    def load_config(self) -> ConfigDict:
        flag = self._values["config"]
        spec = config_flags.get_config_filename(flag)
        return load_config(spec, config_flags.get_override_values(flag))

    def load_model(self) -> "lte.Model":
        if self.model and self.workdir:
            raise UserError("--model and --workdir are the same flag: give one")
        return lte.load_model(self.model or self.workdir, self.best)

    @property
    def verbosity(self) -> int | None:
        return self._values.verbosity if self._values["verbosity"].present else None

    def _spell_out(self, words: list[str]) -> list[str]:
        """Joins each flag to its value, and puts the last `--config` before its overrides.

        Left alone, absl would read `--config.task.reverse False` as true and a stray word.
        """
        config, spelled = [], []
        while words and words[0] != "--":
            word = words.pop(0)
            name = word.removeprefix("--")
            needs_value = name == "config" or (
                name in self._values and not self._values[name].boolean
            )
            if word.startswith("--") and (needs_value or re.fullmatch(r"config\.[^=]*", name)):
                if words and not words[0].startswith("--"):
                    word += f"={words.pop(0)}"
                elif needs_value:
                    raise flags.Error(f"{word} needs a value")
            elif word == "-c" and words:
                word += f"={words.pop(0)}"
            elif "c" in self._values and re.match("-c[^=]", word):
                word = f"-c={word[2:]}"
            if word.startswith("--config="):
                config = [word]
            else:
                spelled.append(word)
        return config + spelled + words

    def _define_config(self, words: list[str]) -> None:
        keys = [found[1] for found in map(_OVERRIDE.match, words) if found]
        for key in keys:
            holds_another = any(other.startswith(f"{key}.") for other in keys)
            if holds_another or not all(part.isidentifier() for part in key.split(".")):
                raise unknown("config key", key, FIELDS)
        config_flags.DEFINE_config_file(
            "config", None, self._config_help, self._values, lock_config=False, sys_argv=words
        )
        self._values["config"].parser = _Blanks(keys)
        self._values.register_flag_by_module(self._command, self._values["config"])

    def _parse(self, words: list[str]) -> None:
        words = self._spell_out(self._values.read_flags_from_files(words))
        if self._config_help:
            self._define_config(words)
        usage = f"usage: {self._command} [flags]" + (" [FILE...]" if self.takes_files else "")
        if {"-h", "-?", "--help", "--helpshort"} & set(words):
            own = self._values.module_help(self._command).partition(":\n")[2]
            more = "--helpfull also lists absl's and JAX's flags."
            print(usage, self._description.strip(), own, more, sep="\n\n")
            sys.exit(0)
        if any(word.startswith(("--jax", "--nojax", "--helpfull")) for word in words):
            import jax  # Slow to import, and some commands never need it.

            if not jax.config.use_absl:
                jax.config.config_with_absl()
        if "--helpfull" in words:
            print(usage, self._values.module_help(self._command), flags.FLAGS.get_help(), sep="\n")
            sys.exit(0)
        self._values.append_flag_values(flags.FLAGS)
        self.files = self._values([self._command, *words])[1:]
        flags.FLAGS.mark_as_parsed()
        if missing := [name for name in self._required if not self._values[name].present]:
            raise flags.Error(f"--{missing[0]} is required")
        if self.files and not self.takes_files:
            raise flags.Error(f"unrecognized arguments: {' '.join(self.files)}")

    def parse(self, argv: list[str]) -> "Flags":
        """The `flags_parser` for `absl.app.run`, with short errors."""
        try:
            self._parse(argv[1:])
        except flags.UnrecognizedFlagError as error:
            if error.flagname.startswith("config.") and self._config_help:
                raise UserError(f"--config is required. See {self._command} --help") from None
            own = self._values.get_flags_for_module(self._command)
            names = [f"--{flag.name}" for flag in own] + ["--flagfile", "--helpfull", "--verbosity"]
            raise unknown("flag", f"--{error.flagname}", set(names)) from None
        except (flags.Error, ValueError) as error:
            if isinstance(error, UserError):
                raise
            raise UserError(f"{error}. See {self._command} --help") from None
        for name in self._values:
            if name.startswith("jax_") and self._values[name].present:
                value = self._values[name].value
                sys.modules["jax"].config.update(name, value)
                os.environ[name.upper()] = str(getattr(value, "value", value))  # For workers.
        if getattr(self, "task_file", None):
            load_config(self.task_file)
        return self
