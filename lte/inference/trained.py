"""A trained model: its weights, and all that is needed to use them."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from lte.config import RunConfig
from lte.data.codec import Codec
from lte.data.primer import Primer
from lte.errors import UserError
from lte.inference import views
from lte.inference.answering import choose_way
from lte.inference.answering.way import Way
from lte.inference.experience import RARE, excess, measure
from lte.model import Network
from lte.tasks import TASKS, Reading, Task, stored_task
from lte.tasks.language.spell import Surprise, Unlike

MAX_ATTENDED = 2100  # Characters of a program, for a network that looks back at them all.
BEYOND, RELIABLE = "far beyond its training", 0.97  # A region of a survey, and a good score there.


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Weights, with all that is needed to use them.

    Attributes:
      config: The run that trained it.
      codec: Its alphabet and input options.
      params: The weights.
      notes: What is known about its training, such as `step` and `test`.
      primer: If it was trained on streams, the training examples that it reads first.
      survey: If it was exported, its share of exact answers in each region of its task.
      trained_on: The sorted hashes of the rows of `task.data` that it, or a model that it started
        from, trained on. None if there are none, or if they are not known.
      max_trace: The most tokens in a trace that it trained on.
      shown: The stored value of `experience`. If it is empty, that is measured on first use.
      name: The bundled name, the file or the run folder that it came from.
    """

    config: RunConfig
    codec: Codec
    params: dict[str, Any] = dataclasses.field(repr=False)
    notes: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    primer: Primer = dataclasses.field(default=(), repr=False)
    survey: dict[str, float] = dataclasses.field(default_factory=dict, repr=False)
    trained_on: np.ndarray | None = dataclasses.field(default=None, repr=False)
    max_trace: int = dataclasses.field(default=0, repr=False)
    shown: dict[str, int] = dataclasses.field(default_factory=dict, repr=False)
    name: str = ""

    @property
    def step(self) -> int | None:
        """The training step that the weights are from."""
        return self.notes.get("step")

    @functools.cached_property
    def network(self) -> Network:
        """The Flax module: call `network.apply({"params": params}, carry, tokens_TB, reset_TB)`."""
        return Network.of(self.config.model, self.codec.vocabulary)

    @functools.cached_property
    def way(self) -> Way:
        """How it gets from a program to an answer."""
        return choose_way(self.config, self.codec, self.task, self.max_trace)

    @property
    def reads_any_size(self) -> bool:
        """Whether its survey found it reliable on far longer and deeper programs than its own."""
        return self.survey.get(BEYOND, 0) >= RELIABLE

    @property
    def reads_any_length(self) -> bool:
        """Whether that holds, or its way of answering is blind to a number's length."""
        return self.reads_any_size or self.way.reads_any_length

    @property
    def task(self) -> Task:
        """The task that it was trained on, as far as that is registered."""
        try:
            return self.config.task.generator
        except UserError:  # It names something that is not registered.
            ours = dataclasses.replace(self.config.task, operations="")
            task = ours.generator if ours.name in TASKS else stored_task(ours.name)
            return dataclasses.replace(task, region=None, counts=lambda program: {})

    @functools.cached_property
    def experience(self) -> dict[str, int]:
        """The most of each thing that its training examples had; empty if that is unknown."""
        return self.shown or self.measure_experience()

    def measure_experience(self, count: int = RARE) -> dict[str, int]:
        """Draws so many examples as training did. A file's were measured as the run began."""
        with contextlib.suppress(UserError):  # Its task may not be registered.
            if not self.config.task.data:
                return measure(self.config, self.config.task.generator, count)
        return {}

    def _facts(self) -> dict[str, str]:
        task, model, test = self.config.task, self.config.model, self.notes.get("test")
        facts = {
            "network": f"{model.name}, {model.num_layers} × {model.hidden_size} cells",
            "parameters": f"{self.network.size():,}",
            "task": f"{task.name}, length {task.length}, nesting {task.nesting}",
            "writes": "a trace, and its answer" if task.trace else "its answer",
        }
        if self.step is not None:
            facts["step"] = f"{self.step:,}"
        if test:
            facts["test"] = f"{test['exact_match']:.1%} of {test['examples']:,} answers right"
        return facts

    def __str__(self) -> str:
        return "\n".join(f"{name:12}{value}" for name, value in self._facts().items())

    def _repr_html_(self) -> str:
        return views.as_html(model=self._facts())

    def read(self, given: object) -> Reading:
        """Rewrites a user's program for this model, and works out what it prints."""
        text = given.get("program") if isinstance(given, Mapping) else given
        if not isinstance(text, str):
            raise UserError("a program must be text, or an example with its text under 'program'")
        reading = self.task.read(text, self.config.task.target)
        if len(reading.program) > MAX_ATTENDED and self.network.grows:
            trained = self.task.max_chars(self.config.task.target)[0]
            if len(reading.program) > (limit := max(MAX_ATTENDED, trained)):
                raise UserError(f"a model with attention takes up to {limit:,} characters")
        self.network.limits.check_program(reading.program.encode())
        return reading._replace(warnings=self._surprises(reading))

    def _surprises(self, reading: Reading) -> list[str]:
        """Says how a program is unlike the training examples, where that matters to this model."""
        harmless = [Unlike.ZERO] if self.config.curriculum.variety else []  # That draws zeros.
        harmless += [Unlike.LONG_NUMBER] if self.reads_any_length else []
        if self.reads_any_size:
            harmless += Unlike.MANY_OPERATIONS, Unlike.MANY_TURNS, Unlike.LARGE_FACTOR
        if found := [
            str(warning)
            for warning in reading.warnings
            if not (isinstance(warning, Surprise) and warning.kind in harmless)
        ]:
            return found
        counts = self.task.counts(reading.program)
        if self.reads_any_size:  # Then only a kind of operation that it never met is new to it.
            counts = {name: n for name, n in counts.items() if name not in self.experience}
        return excess(counts, self.experience)
