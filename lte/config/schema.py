"""Every run key, with its meaning and limits. `recipes.paper` completes the paper's settings."""

import dataclasses
import re
from typing import Any

from lte.data.codec import Codec, Sizes
from lte.errors import UserError
from lte.tasks import TASKS, Difficulty, Task
from lte.tasks.base import ProgramOptions
from lte.tasks.imperative import ONE_PASS_NESTING

MAX_STEPS = 2**31 - 1


def _key(default: Any, doc: str, *, limits: tuple | None = None, choices: tuple = ()) -> Any:
    return dataclasses.field(
        default=default, metadata={"doc": doc, "limits": limits, "choices": choices}
    )


@dataclasses.dataclass(frozen=True)
class TaskConfig:
    """The `task.` keys: what the examples are."""

    name: str = _key("program", "`program`, `addition`, `memorize`, `imperative` or your own.")
    length: int = _key(4, "Target length: the digits of a number.", limits=(1, 1000))
    nesting: int = _key(
        1,
        "Target nesting: the operations of a program, or in `imperative`, a loop's turns.",
        limits=(1, 100),
    )
    reverse: bool = _key(False, "Read the input backwards.")
    double: bool = _key(False, "Read the input twice.")
    scramble: bool = _key(False, "Permute the characters of input and output.")
    reverse_answer: bool = _key(False, "Write the answer backwards: easier, and not in the paper.")
    trace: bool = _key(False, "Write intermediate values before the answer; not in the paper.")
    operations: str = _key(
        "", "The operations to draw, such as `add,conditional`; empty for the paper's six."
    )
    trace_format: str = _key(
        "values", "`columns` is a trace whose steps go place by place, and end in the answer.",
        choices=("values", "columns"),
    )  # fmt: skip
    shape: str = _key(
        "chain", "The paper's; `free`, where any operand may be computed; or `typed`, which is "
        "free and sets variables again. For `imperative`, `core` respells its programs.",
        choices=("chain", "free", "typed", "core"),
    )  # fmt: skip
    one_pass: float = _key(
        0.0, "The share of `typed` programs in the training split of `imperative`.", limits=(0, 1)
    )
    max_multiplier: int = _key(
        0, "The largest multiplier and loop count; 0 for the paper's 4 × length.", limits=(0, 10**6)
    )
    data: str = _key("", "A file of examples to train on, in place of generated ones.")
    program_column: str = _key(
        "", "That file's column of programs, if it has no usual name; `a.b` for nested JSON."
    )
    target_column: str = _key("", "The same for its targets.")

    @property
    def operation_names(self) -> list[str]:
        """`operations` as a list."""
        return self.operations.replace(",", " ").split()

    @property
    def generator(self) -> Task:
        """The task that generates examples, whatever `data` says."""
        task = TASKS[self.name]
        options = ProgramOptions(
            tuple(self.operation_names),
            self.shape,
            self.max_multiplier,
            self.trace_format,
            self.one_pass,
        )
        if options == ProgramOptions():
            return task
        if task.with_options is None:
            keys = "task.operations, shape, one_pass, max_multiplier or trace_format"
            raise UserError(f"task {self.name!r} has no {keys} to choose")
        return task.with_options(options)

    @property
    def of_one_pass(self) -> "TaskConfig":
        """The settings of the `typed` programs that `one_pass` mixes in."""
        nesting = min(self.nesting, ONE_PASS_NESTING)
        return dataclasses.replace(self, name="program", shape="typed", nesting=nesting, one_pass=0)

    @property
    def target(self) -> Difficulty:
        """The difficulty that a run is tested on."""
        return Difficulty(self.length, self.nesting)

    @property
    def codec(self) -> Codec:
        """How the task's text becomes tokens."""
        return self.codec_for(self.generator.alphabet)

    def codec_for(self, alphabet: str) -> Codec:
        """Like `codec`, for a stored model's alphabet. The task need not be registered."""
        options = self.reverse, self.double, self.scramble, self.reverse_answer, self.trace
        return Codec(alphabet, *options, self.trace and self.trace_format == "columns")

    def max_sizes(self, task: Task, difficulty: Difficulty | None = None) -> Sizes:
        """Bounds the tokens in the parts of a task's examples, by default at the target."""
        program, target = task.max_chars(difficulty or self.target)
        trace = (
            task.trace.max_chars(difficulty or self.target) + 1 if self.trace and task.trace else 0
        )
        return Sizes(self.codec.prompt_size(program), target + 1, trace)


@dataclasses.dataclass(frozen=True)
class CurriculumConfig:
    """The `curriculum.` keys: which difficulties training draws."""

    strategy: str = _key(
        "combined", "`baseline`, `naive`, `mix`, `combined`, `adaptive` or a registered one."
    )
    mix_fraction: float = _key(
        0.2, "Share of `combined` and `adaptive` drawn as in `mix`.", limits=(0, 1)
    )
    redraw: bool = _key(False, "Draw the length again for every number, as the Lua code does.")
    rule: str = _key("paper", "When the level rises.", choices=("paper", "mastery"))
    threshold: float = _key(0.95, "Character accuracy above which it rises.", limits=(0, 1))
    deadline: float = _key(
        0.0, "Under `mastery`, the share of the budget by which the last level starts; 0 for none.",
        limits=(0, 1),
    )  # fmt: skip
    order: str = _key(
        "paper", "Of the levels; under `length`, nesting is the target's throughout.",
        choices=("paper", "length"),
    )  # fmt: skip
    variety: float = _key(
        0.0, "Share of training literals that are zero, round, all nines or near a neighbour.",
        limits=(0, 1),
    )  # fmt: skip

    @property
    def level_split(self) -> str:
        """The split whose examples the level is judged on.

        For `mastery` that is the training split: the first levels have too few programs to
        generalize from, and at later ones a fresh example is as good as unseen.
        """
        return "train" if self.rule == "mastery" else "validation"


class Options(dict[str, Any]):
    """A network's own settings, by name. They are never changed, so they can be hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The `model.` keys: the network."""

    hidden_size: int = _key(400, "Cells per layer, and the embedding's width.", limits=(1, 8192))
    num_layers: int = _key(2, "Layers.", limits=(1, 32))
    init: str = _key("uniform", "How parameters start.", choices=("uniform", "scaled"))
    normalize: bool = _key(False, "Scale each layer's output to a root mean square of one.")
    readout: str = _key(
        "linear", "`gated` puts a gated layer without memory before the output.",
        choices=("linear", "gated"),
    )  # fmt: skip
    dtype: str = _key(
        "float32", "Precision of the matrix products; `auto` is bfloat16 on a chip that has it.",
        choices=("auto", "float32", "native", "bfloat16"),
    )  # fmt: skip
    name: str = _key(
        "lstm",
        "`lstm`, `gru`, `lstm_attention`, `transformer`, `by_place`, `pushdown` or your own.",
    )
    dropout: float = _key(0.0, "Dropout rate between layers, in training only.", limits=(0, 0.99))
    options: Options = dataclasses.field(default_factory=Options)

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", Options(self.options))

    @property
    def precision(self) -> str:
        """JAX's precision for float32 products. `default` is TF32 on a GPU, bfloat16 on a TPU."""
        return "default" if self.dtype == "native" else "highest"


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    """The `train.` keys: batches, the optimizer, the schedule and the limits."""

    layout: str = _key("streams", "How examples fill rows.", choices=("streams", "packed"))
    batch_size: int = _key(100, "Rows per step.", limits=(1, 16384))
    window: int = _key(
        50, "Characters per row. Packed rows widen to hold the longest example.", limits=(1, 4096)
    )
    skip_long: bool = _key(
        False, "Do not widen packed rows: skip generated examples that do not fit."
    )
    optimizer: str = _key("sgd", "`sgd`, `adam`, `muon`, `soap` or a registered update rule.")
    refresh: str = _key(
        "eigh", "How SOAP finds its bases; `jacobi` needs only products, for accelerators.",
        choices=("eigh", "jacobi"),
    )  # fmt: skip
    learning_rate: float = _key(0.5, "The rate before any decay.", limits=(1e-12, 1e38))
    clip_norm: float = _key(5.0, "The gradient's largest norm.", limits=(1e-12, 1e38))
    weight_decay: float = _key(0.0, "Decoupled decay of the matrices.", limits=(0, 10))
    average: float = _key(
        0.0, "Decay of the moving average of weights that is evaluated; 0 for none.",
        limits=(0, 0.9999),
    )  # fmt: skip
    warmup_steps: int = _key(0, "Steps over which the rate rises from zero.", limits=(0, MAX_STEPS))
    cooldown: float = _key(
        0.0, "Final share of the budget over which the rate falls to zero.", limits=(0, 1)
    )
    rate_decay: float = _key(
        0.8, "Under the `paper` rule, what a check at the last level multiplies the rate by.",
        limits=(0.01, 1),
    )  # fmt: skip
    min_rate: float = _key(0.001, "Stop when decay takes the rate below this.", limits=(0, 1e38))
    check_every: int = _key(100, "Steps between checks.", limits=(1, 10_000))
    max_steps: int = _key(0, "Stop after this many steps; 0 for no limit.", limits=(0, MAX_STEPS))
    max_examples: int = _key(
        0, "Stop after this many examples; 0 for no limit.", limits=(0, 10**15)
    )
    max_seconds: float = _key(0.0, "Stop after this much time; 0 for no limit.", limits=(0, 1e9))
    save_seconds: float = _key(60.0, "Save at the first check after this long.", limits=(0, 1e9))
    unroll: int = _key(
        0, "Time steps in each pass of the LSTM's compiled loop; 0 picks.", limits=(0, 4096)
    )
    devices: int = _key(
        0, "Devices or cores that a single run splits its rows over; 0 picks.", limits=(0, 1024)
    )
    init_from: str = _key("", "A run folder, exported file or bundled model to start from.")

    @property
    def limits(self) -> dict[str, float]:
        """Those of `max_steps`, `max_examples` and `max_seconds` that are set, by name."""
        names = (key.removeprefix("train.") for key in LIMITS)
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    @property
    def budget(self) -> dict[str, float]:
        """The limits that the schedule follows: steps and examples, or without either, time."""
        counts = {name: limit for name, limit in self.limits.items() if name != "max_seconds"}
        return counts or self.limits


@dataclasses.dataclass(frozen=True)
class EvalConfig:
    """The `eval.` keys: what checks and tests score."""

    validation_examples: int = _key(500, "Examples per score at a check.", limits=(1, 100_000))
    test_examples: int = _key(5000, "Examples in the final test.", limits=(1, 1_000_000))
    milestone_examples: int = _key(
        0, "Also test at the first check after this many examples; 0 for never.", limits=(0, 10**15)
    )
    milestone_steps: int = _key(
        0, "The same in steps. With both set, the earlier one counts.", limits=(0, MAX_STEPS)
    )

    extra: str = _key("", "More difficulties for every check and the test, such as `8x1,12x3`.")

    @property
    def extras(self) -> dict[str, Difficulty]:
        """The difficulties of `extra`, by name."""
        names = self.extra.replace(",", " ").split()
        if not all(re.fullmatch("[1-9][0-9]*x[1-9][0-9]*", name) for name in names):
            raise UserError(
                f"eval.extra must be like 8x1,12x3 (length x nesting), not {self.extra!r}"
            )
        return {name: Difficulty(*map(int, name.split("x"))) for name in names}

    @property
    def has_milestone(self) -> bool:
        return bool(self.milestone_examples or self.milestone_steps)


@dataclasses.dataclass(frozen=True)
class RunConfig:
    """A checked, immutable copy of a run's config."""

    seed: int = _key(0, "Seeds the initial weights and the training data.", limits=(0, 2**32 - 1))
    task: TaskConfig = TaskConfig()
    curriculum: CurriculumConfig = CurriculumConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    eval: EvalConfig = EvalConfig()

    @property
    def scheduled_budget(self) -> dict[str, float]:
        """The budget, if the cooldown or the deadline is a share of it; otherwise nothing."""
        return self.train.budget if self.train.cooldown or self.curriculum.deadline else {}

    @property
    def skips_long(self) -> bool:
        """Whether rows keep their width. They always widen for a file, so that no row is lost."""
        return self.train.skip_long and self.train.layout == "packed" and not self.task.data

    @property
    def ends_by_decay(self) -> bool:
        """Whether the level rule can take the rate below `train.min_rate`, and so end the run."""
        decays = self.curriculum.rule == "paper" and self.train.rate_decay < 1
        return decays and self.train.min_rate > 0


def _fields() -> dict[str, dataclasses.Field]:
    fields: dict[str, dataclasses.Field] = {}
    for field in dataclasses.fields(RunConfig):
        if dataclasses.is_dataclass(field.default):
            fields |= {f"{field.name}.{f.name}": f for f in dataclasses.fields(field.default)}
        else:
            fields[field.name] = field
    return {key: field for key, field in fields.items() if field.metadata}


FIELDS = _fields()
OPTIONS = "model.options."  # Any key below this is passed to the network, which checks it.
DEFAULTS: dict[str, Any] = {key: field.default for key, field in FIELDS.items()}

LIMITS = ("train.max_steps", "train.max_examples", "train.max_seconds")
SPEED_ONLY = ("train.save_seconds", "train.unroll", "train.devices")
# These may change when a run is resumed. Any other change makes it another run.
ADJUSTABLE = (*LIMITS, *SPEED_ONLY, "train.refresh")
