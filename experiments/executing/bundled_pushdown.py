"""Trains the bundled `pushdown`, in stages that each start from the one before.

The first is `pushdown:first`. The next three give it new routes, for division and for the rows of
a product, and train all of it. The last three give it forks, and train only its choices there.
Every stage learns from programs and their printed answers alone.
"""

import dataclasses
import functools
import random
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

import lte
from lte.commands import absl_app
from lte.config import RunConfig, resolve
from lte.model import Network
from lte.tasks import program
from lte.tasks.base import ProgramOptions, Request
from lte.tasks.language.parse import parse
from lte.tasks.language.reading import run_python

OPERATIONS = "add," * 3 + "multiply," * 3 + "conditional,loop," * 2
OPERATIONS += "floor_divide,remainder,assign,identity,equal,max,min,abs"
TYPED = program.with_options(ProgramOptions(tuple(OPERATIONS.split(",")), "typed", 99))
DRILLS, NEGATED = 0.35, 0.2  # Shares of the examples, and of their counts and divisors.
BY_CHARACTER = "signs", "functions"  # The parameters that have a row for each.

ROUTES: dict[str, Any] = {
    "task.name": "arithmetic",
    "task.shape": "chain",
    "task.operations": "",
    "task.max_multiplier": 0,
    "model.options.splits_rows": True,
    "model.options.divides": True,
    "eval.validation_examples": 32,
    "eval.test_examples": 128,
}
ONE_OPERATION = ROUTES | {
    "task.length": 4,
    "task.nesting": 1,
    "model.options.calls": 4,
    "model.options.digits": 7,
    "curriculum.deadline": 0.4,
    "train.window": 79,
    "train.learning_rate": 0.003,
    "train.cooldown": 0.3,
    "train.check_every": 50,
    "train.max_steps": 600,
    "eval.validation_examples": 128,
}
FIVE_OPERATIONS = ROUTES | {
    "model.options.calls": 10,
    "model.options.digits": 9,
    "curriculum.deadline": 0.01,
    "train.window": 159,
    "train.learning_rate": 0.002,
    "train.cooldown": 0.8,
    "train.check_every": 100,
    "train.max_steps": 2000,
}
# On single operations it forgets how many operands to pop inside a loop's count, and more training
# does not mend that. So this stage takes those weights back from the first, and drills such loops.
POPPING = "signs", "functions", "seen", "think", "thought", "pops"
RESTORED = FIVE_OPERATIONS | {
    "task.name": "arithmetic_and_counts",
    "curriculum.strategy": "mix",
    "train.learning_rate": 0.001,
    "train.check_every": 200,
    "train.max_steps": 1000,
}
# Every program of the remaining stages has blocks, so they leave the arithmetic as it is.
JUMPS: dict[str, Any] = {
    "task.one_pass": 0.0,
    "curriculum.strategy": "mix",
    "curriculum.deadline": 0.0,
    "train.batch_size": 16,
    "train.average": 0.9,
    "train.warmup_steps": 10,
    "train.check_every": 25,
    "eval.test_examples": 256,
}
TWO_TURNS = JUMPS | {
    "task.length": 2,
    "task.nesting": 2,
    "model.options.calls": 24,
    "model.options.digits": 6,
    "model.options.steps": 48,
    "train.window": 159,
    "train.learning_rate": 0.01,
    "train.max_steps": 300,
}
# The imperative task seldom compares two negative numbers, so this stage drills comparisons.
COMPARISONS = JUMPS | {
    "task.name": "comparisons",
    "task.shape": "chain",
    "task.operations": "",
    "task.max_multiplier": 0,
    "task.nesting": 1,
    "model.options.calls": 11,
    "model.options.digits": 7,
    "model.options.steps": 22,
    "model.options.paths": 4,
    "train.batch_size": 64,
    "train.window": 95,
    "train.learning_rate": 0.01,
    "train.check_every": 100,
    "train.max_steps": 400,
    "eval.test_examples": 128,
}
EIGHT_TURNS = JUMPS | {
    "model.options.calls": 40,
    "train.window": 300,
    "train.learning_rate": 0.0003,
    "train.max_steps": 50,
}
STAGES: dict[str, tuple[str, dict[str, Any]]] = {
    "one_operation": ("pushdown:first", ONE_OPERATION),
    "five_operations": ("pushdown:first", FIVE_OPERATIONS),
    "restored": ("pushdown:first", RESTORED),
    "two_turns": ("pushdown", TWO_TURNS),
    "comparisons": ("pushdown", COMPARISONS),
    "eight_turns": ("pushdown", EIGHT_TURNS),
}


def drill(rng: random.Random, length: int) -> str:
    """Writes one division, or a product that lands beside a round number."""
    small = rng.randint(1, rng.choice([9, 99 if length > 1 else 9]))
    large, symbol = rng.randrange(10 ** rng.randint(1, length)), rng.choice(["//", "%"] * 2 + ["*"])
    if symbol == "*":
        large = rng.randint(1, 9) * 10 ** rng.randint(1, length) // small + rng.randint(0, 1)
    elif rng.random() < 0.25:  # Whether the last row fits is then a close thing.
        large += rng.choice([-1, 0, 0, 1]) - large % small
    large, small = (-own if rng.random() < NEGATED else own for own in (large, small))
    return f"print(({large}{symbol}{small}))"


def drill_or_count(rng: random.Random, length: int) -> str:
    """Writes one of those, or now and then a loop whose count is computed, and may be negative."""
    if rng.random() > 0.2:
        return drill(rng, length)
    count = f"({rng.randint(0, 9)}{rng.choice(['+', '-', '*', '//', '%', '%'])}{rng.randint(1, 9)})"
    start, step = (rng.randrange(10 ** rng.randint(1, length)) for _ in range(2))
    return f"a={start}\nfor x in range({count}):a{rng.choice('+-')}={step}\nprint(a)"


def arithmetic(
    generator: np.random.Generator, request: Request, drills: Callable[[random.Random, int], str]
) -> tuple[np.ndarray, np.ndarray]:
    """Writes typed programs, some with negative counts and divisors, and drills among them."""
    rng = random.Random(int(generator.integers(2**63)))
    programs, targets = (own.astype(object) for own in TYPED.sample(generator, request))
    for row, length in enumerate(request.length.tolist()):
        drawn = programs[row].decode()
        text = re.sub(
            r"(range\(|//|%)(?=[1-9])", lambda at: at[0] + "-" * (rng.random() < NEGATED), drawn
        )
        text = drills(rng, length) if rng.random() < DRILLS else text
        if text != drawn:
            try:
                programs[row], targets[row] = text, str(parse(text, True).printed.value)
            except lte.UserError:  # It has come to divide by zero.
                continue
    return programs.astype(bytes), targets.astype(bytes)


def comparison(generator: np.random.Generator, length: int, nesting: int) -> tuple[str, str]:
    """Writes a block with one test, of numbers that have any signs and are often close."""
    rng = random.Random(int(generator.integers(2**63)))
    a, b = (rng.choice([1, -1]) * rng.randrange(10 ** rng.randint(1, length)) for _ in range(2))
    near = a + rng.randint(-9, 9) * 10 ** rng.randrange(len(str(abs(a))))
    a, b = rng.sample([a, rng.choice([b, b, b, near, near, near, a, -a, 0])], 2)
    sign = rng.choice(["<", ">", "<", ">", "==", "!="])
    loop = f"while(a{sign}{b}):\n c=(c+1);\n a=b;\n b={b + (sign == '==')};"  # Two turns, or none.
    block = rng.choice([loop, f"if(a{sign}{b}):\n c=1;\nelse:\n c=2;"])
    text = f"a={a};\nb=a;\nc=0;\n{block}\n pass\nprint(c)"
    return text, str(run_python(text).printed)


def register_tasks() -> None:
    """Registers the tasks that have drills. Their alphabet is that of the last stage."""
    samplers: dict[str, Any] = {
        "arithmetic": functools.partial(arithmetic, drills=drill),
        "arithmetic_and_counts": functools.partial(arithmetic, drills=drill_or_count),
        "comparisons": lte.one_at_a_time(comparison),
    }
    task = dataclasses.replace(TYPED, alphabet=TYPED.alphabet + "w", with_options=None)
    for name, sample in samplers.items():
        lte.register_task(dataclasses.replace(task, name=name, sample=sample))


def with_weights_of(model: lte.Model, other: lte.Model, names: Iterable[str]) -> lte.Model:
    """Takes some parameters from another model, but for the rows of characters that it lacks."""
    params = {name: np.array(own) for name, own in model.params.items()}
    known = [model.codec.vocabulary.index(char) for char in other.codec.vocabulary]
    for name in names:
        params[name][known if name in BY_CHARACTER else ...] = other.params[name]
    return dataclasses.replace(model, params=params)


def grown(model: lte.Model, config: RunConfig) -> lte.Model:
    """Gives a model the parts and the characters of a config. What is new starts untrained."""
    codec = config.task.codec
    params = Network.of(config.model, codec.vocabulary).init_params(config.seed)
    params |= {name: params[name] * float(np.std(model.params[name])) for name in BY_CHARACTER}
    # It is only a start, so exporting need not measure where it is weak or what it was shown.
    fresh = lte.Model(config, codec, params, survey={"": 1.0}, shown={"": 1})
    return with_weights_of(fresh, model, params.keys() & model.params.keys())


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/bundled_pushdown", "For the run folders.")
    flags.DEFINE_string("first", "", "A model that `pushdown:first` made, to skip that stage.")


def main(argv: list[str]) -> None:
    workdir = Path(flags.FLAGS.workdir)
    register_tasks()
    if not (first := flags.FLAGS.first):
        lte.train(lte.load_config("pushdown:first"), first := str(workdir / "first"))
    before = first
    for name, (spec, settings) in STAGES.items():
        start = str(workdir / f"{name}.safetensors")
        config = lte.load_config(spec, settings | {"train.init_from": start})
        model = grown(lte.load_model(before), resolve(config))
        if settings is RESTORED:
            model = with_weights_of(model, lte.load_model(first), POPPING)
        lte.export_model(model, start)
        lte.train(config, before := str(workdir / name))
    # Its earlier stages were on programs of one pass, so it is to read those in their spelling.
    model = lte.load_model(before)
    task = dataclasses.replace(model.config.task, one_pass=0.1)
    model = dataclasses.replace(model, config=dataclasses.replace(model.config, task=task))
    lte.export_model(model, output := workdir / "pushdown.safetensors")
    print(output)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
