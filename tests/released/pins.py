"""Sums up what stored runs and models depend on. `f01f62c.tar.xz` has what that commit gave."""

import random
import zlib

import numpy as np

import lte
from lte.config import flatten, resolve
from lte.config.schema import ModelConfig
from lte.curriculum import mix
from lte.data import sampling
from lte.model import Network
from tests.tasks.test_language import random_program

OWN = {
    "modulo": ("({A}%{k})", lambda A, k: A % k),
    "backwards": ("({B}-{k}*{A})", lambda A, B, k: B - k * A),
    "starred": ("[{A}#{B}]", lambda A, B: abs(A) + B),
}
TASKS = [
    *((spec, {}) for spec in ("program", "addition", "memorize", "program:fast", "addition:quick")),
    *((f"{name}{preset}", {}) for name in ("executor", "interpreter") for preset in ("", ":quick")),
    ("program", {"task.length": 6, "task.nesting": 3}),
    ("program", {"task.length": 18, "task.nesting": 10, "curriculum.variety": 0.3}),
    ("program", {"task.nesting": 3, "task.operations": "loop,add,add", "task.max_multiplier": 50}),
    ("program", {"task.nesting": 3, "task.operations": "add,multiply,modulo"}),
    ("program", {"task.nesting": 2, "task.operations": "starred,backwards,assign"}),
    ("program", {"task.operations": "modulo", "task.trace_format": "columns"}),
    ("interpreter", {"task.length": 30, "task.nesting": 6, "task.max_multiplier": 0}),
]


def checksum(value):
    return zlib.crc32(repr(value).encode())


def task_pins(spec, settings):
    for name, (template, value) in OWN.items():
        lte.register_operation(name, lte.Operation(template, value))
    upgrade = {"curriculum.redraw": False} if spec in ("program", "addition") else {}
    config = resolve(lte.load_config(spec, settings | upgrade))  # As the changelog says.
    task, target, rule = config.task.generator, config.task.target, config.curriculum
    rng, odds = np.random.default_rng(0), mix(target, target, 1)
    drawn = sampling.draw(task, rng, odds, 300, "train", rule.redraw, rule.variety).rows()
    programs = [row["program"] for row in drawn]
    pins = {
        "alphabet": config.task.codec.alphabet,
        "sizes": list(config.task.max_sizes(task)),
        "train": checksum(drawn),
        "test": checksum(sampling.held_out(task, target, "test", 100).rows()),
    }
    if not OWN.keys() & config.task.operation_names:
        pins["kinds"] = checksum([sorted(task.operations(text)) for text in programs])
        pins["regions"] = task.region and checksum([str(task.region(text)) for text in programs])
        pins["traces"] = task.trace and checksum([*map(task.trace.write, programs)])
    return pins


def typed_programs():
    rng = random.Random(1)
    return [random_program(rng) for _ in range(500)]


def spelling(model, text):
    try:
        reading = model.read(text)
    except lte.UserError:
        return None
    return checksum((reading[:2], model.codec.trace and model.task.trace.write(reading.program)))


def first_weights(name, init):
    config = ModelConfig(24, init=init, name=name, readout="gated")
    params = Network.of(config, "0123456789@.").init_params(3)
    return {key: float(np.cos(value + 1).sum()) for key, value in flatten(params).items()}
