"""Every run key, with its meaning and limits. The defaults are the paper's settings."""

import dataclasses
from typing import Any

from lte.data.codec import Codec
from lte.data.datafile import Columns
from lte.data.training_file import task_from_file
from lte.errors import UserError
from lte.tasks import Difficulty, Task, get_task

MAX_STEPS = 2**31 - 1


def _key(default: Any, doc: str, *, limits: tuple | None = None, choices: tuple = ()) -> Any:
    return dataclasses.field(
        default=default, metadata={"doc": doc, "limits": limits, "choices": choices}
    )


@dataclasses.dataclass(frozen=True)
class TaskConfig:
    name: str = _key("program", "`program`, `addition`, `memorize` or a registered task.")
    length: int = _key(4, "Target length: the digits of a number.", limits=(1, 1000))
    nesting: int = _key(1, "Target nesting: the operations of a program.", limits=(1, 100))
    reverse: bool = _key(False, "Read the input backwards.")
    double: bool = _key(False, "Read the input twice.")
    scramble: bool = _key(False, "Permute the characters of input and output.")
    reverse_answer: bool = _key(False, "Write the answer backwards: easier, and not in the paper.")
    trace: bool = _key(False, "Write intermediate values before the answer; not in the paper.")
    operations: str = _key(
        "", "The operations to draw, such as `add,conditional`; empty for all six."
    )
    data: str = _key("", "A file of examples to train on, in place of generated ones.")
    program_column: str = _key(
        "", "That file's column of programs, if its name is not a usual one."
    )
    target_column: str = _key("", "The same for its targets.")

    @property
    def operation_names(self) -> list[str]:
        return self.operations.replace(",", " ").split()

    @property
    def generator(self) -> Task:
        """The task that writes examples. It needs no file."""
        task = get_task(self.name)
        if not self.operation_names:
            return task
        if task.with_operations is None:
            raise UserError(f"task {self.name!r} has no task.operations to choose from")
        return task.with_operations(self.operation_names)

    @property
    def source(self) -> Task:
        """The task that a run trains and is tested on."""
        if not self.data:
            return self.generator
        columns = Columns.named(self.program_column, self.target_column)
        return task_from_file(self.data, columns, self.generator, self.target, self.trace)

    @property
    def target(self) -> Difficulty:
        return Difficulty(self.length, self.nesting)

    @property
    def codec(self) -> Codec:
        return self.codec_for(self.generator.alphabet)

    def codec_for(self, alphabet: str) -> Codec:
        options = self.reverse, self.double, self.scramble, self.reverse_answer, self.trace
        return Codec(alphabet, *options)

    @property
    def max_sizes(self) -> tuple[int, int]:
        """The most tokens in a prompt and in an answer, with their end marks."""
        program, target = self.source.max_chars(self.target)
        return self.codec.prompt_size(program), target + 1

    @property
    def max_trace(self) -> int:
        """The most tokens in a true trace, with its end mark; 0 without one."""
        trace = self.source.trace
        return trace.max_chars(self.target) + 1 if self.trace and trace else 0

    @property
    def max_chars(self) -> int:
        """The most tokens in a whole training example."""
        return sum(self.max_sizes) + self.max_trace


@dataclasses.dataclass(frozen=True)
class CurriculumConfig:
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


class Options(dict[str, Any]):
    """A network's own settings, by name. They are never changed, so they can be hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    hidden_size: int = _key(400, "Cells per layer, and the embedding's width.", limits=(1, 8192))
    num_layers: int = _key(2, "Layers.", limits=(1, 32))
    init: str = _key("uniform", "How parameters start.", choices=("uniform", "scaled"))
    normalize: bool = _key(False, "Scale each layer's output to a root mean square of one.")
    readout: str = _key(
        "linear", "`gated` puts a gated layer without memory before the output.",
        choices=("linear", "gated"),
    )  # fmt: skip
    dtype: str = _key(
        "float32", "Precision of the matrix products; `native` is the chip's faster float32.",
        choices=("float32", "native", "bfloat16"),
    )  # fmt: skip
    name: str = _key(
        "lstm", "`lstm`, `gru`, `lstm_attention`, `transformer` or a registered network."
    )
    options: Options = dataclasses.field(default_factory=Options)

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", Options(self.options))

    @property
    def precision(self) -> str:
        """For JAX, whose default rounds float32 to TF32 on a GPU and to bfloat16 on a TPU."""
        return "highest" if self.dtype == "float32" else "default"


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    layout: str = _key("streams", "How examples fill rows.", choices=("streams", "packed"))
    batch_size: int = _key(100, "Rows per step.", limits=(1, 16384))
    window: int = _key(
        50, "Characters per row. Packed rows widen to hold the longest example.", limits=(1, 4096)
    )
    optimizer: str = _key("sgd", "The update rule.", choices=("sgd", "adam", "muon", "soap"))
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
    init_from: str = _key("", "A run folder, exported file or bundled model to start from.")


@dataclasses.dataclass(frozen=True)
class EvalConfig:
    validation_examples: int = _key(500, "Examples per score at a check.", limits=(1, 100_000))
    test_examples: int = _key(5000, "Examples in the final test.", limits=(1, 1_000_000))
    milestone_examples: int = _key(
        0, "Also test at the first check after this many examples; 0 for never.", limits=(0, 10**15)
    )
    milestone_steps: int = _key(
        0, "The same in steps. With both set, the earlier one counts.", limits=(0, MAX_STEPS)
    )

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
# These may change when a run is resumed. Any other change makes it another run.
ADJUSTABLE = (*LIMITS, "train.save_seconds", "train.refresh")
