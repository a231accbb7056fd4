"""The table of networks, and the one interface through which the rest of the package uses them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lte.config.schema import ModelConfig, Options, RunConfig
from lte.config.values import converted
from lte.errors import UserError, unknown
from lte.model.base import select
from lte.model.by_place import ByPlace
from lte.model.fused import Fused
from lte.model.gru import GRU
from lte.model.lstm import LSTM
from lte.model.lstm_attention import LSTMAttention
from lte.model.numerics import standard_numerics
from lte.model.pushdown.network import Pushdown
from lte.model.transformer import Transformer
from lte.registry import Registry

Carry = Any  # A network's state: any tree of arrays whose first axis is the row.
Params = dict[str, Any]


class Architecture(Protocol):
    """What a Flax module must offer. It may also have `init_params(seed, shapes)`."""

    def zero_carry(self, rows: int, length: int) -> Carry:
        """The state before any token, with room for `length` of them if it grows with the text."""

    def __call__(self, carry: Carry, tokens_TB: Array, reset_TB: Array) -> tuple[Carry, Array]:
        """The state after these tokens, and logits_TBV of each one's successor.

        Where `reset_TB` is true, the row forgets all that came before that token. A module may
        also take an argument with the axis K, such as `wanted_K`: indices into the flattened
        [T, B]. It then returns logits_KV for those.
        """


@runtime_checkable
class WholeReader(Protocol):
    """What a module also offers if it must be given each program in one piece, as `Pushdown` is.

    Its carry has a method `summary`, which returns arrays whose rows go to `made`.
    """

    sizes: tuple[str, ...]  # The options that set its room, and not what its weights mean.

    def check(self, config: RunConfig) -> None:
        """Refuses the settings that make no sense for it."""

    def check_size(self, program: bytes) -> None:
        """Refuses a user's program that would take too long."""

    def share_of_row(self, programs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns the share of a training row that each example takes."""

    def options_for(self, programs: np.ndarray) -> dict[str, int]:
        """Returns sizes that have room for any of these programs."""

    def made(self, program: bytes, *summary: Any) -> tuple[dict[int, str], float]:
        """Returns the value that it made at each position, and the least sure one's chance."""


# (config, vocabulary_size, **options) -> a module. A module's class will do.
Builder = Callable[..., Architecture]
NETWORKS = Registry[Builder]("network", {
    "lstm": LSTM,
    "gru": GRU,
    "lstm_attention": LSTMAttention,
    "transformer": Transformer,
    "by_place": ByPlace,
    "pushdown": Pushdown,
})  # fmt: skip


def register_network(name: str, builder: Builder) -> None:
    """Makes a network available as `model.name`. Its keyword arguments are `model.options`."""
    NETWORKS[name] = builder


def _options(config: ModelConfig, builder: Builder) -> dict[str, Any]:
    """The config's options, each as the type of the builder's default for it."""
    _, _, *parameters = inspect.signature(builder).parameters.values()
    ours = "parent", "name", "fused", "vocabulary", "cell"
    defaults = {p.name: p.default for p in parameters if p.name not in ours}
    for name in config.options.keys() - defaults.keys():
        raise unknown(f"{config.name} option", name, defaults)
    return {
        name: converted(f"model.options.{name}", value, type(defaults[name]))
        for name, value in config.options.items()
    }


def _switch_dropout(is_on: bool, method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
    """Turns every `nn.Dropout` off without a key, and on with one unless it says otherwise."""
    if isinstance(context.module, nn.Dropout) and context.method_name == "__call__":
        if not is_on:
            return args[0] if args else kwargs["inputs"]
        if context.module.deterministic is None and len(args) < 2:
            kwargs = {"deterministic": False} | kwargs
    return method(*args, **kwargs)


class Network(nn.Module):
    """The network that `config.name` picks, with that module's own parameters.

    Attributes:
      config: The `model.` keys.
      vocabulary_size: The number of tokens, V.
      fused: Faster gradients for a bundled network. Training sets it.
      vocabulary: Each token's character.
    """

    config: ModelConfig
    vocabulary_size: int
    fused: Fused | None = None
    vocabulary: str = ""
    builder: Any = None  # Part of the identity, so that a name registered anew is compiled anew.

    @classmethod
    def of(cls, config: ModelConfig, vocabulary: str, fused: Fused | None = None) -> "Network":
        """Creates the network for a codec's vocabulary."""
        return cls(config, len(vocabulary), fused, vocabulary)

    def __post_init__(self) -> None:
        if self.builder is None and self.config.name not in NETWORKS:
            error = unknown("network", self.config.name, NETWORKS)
            raise UserError(f"{error} If a file of yours registers it, add --task_file=FILE.")
        self.builder = self.builder or NETWORKS[self.config.name]
        super().__post_init__()

    @nn.nowrap
    def build(self) -> Any:
        """Creates the named module."""
        options = _options(self.config, self.builder)
        if {"fused", "vocabulary"} <= inspect.signature(self.builder).parameters.keys():
            options |= {"fused": self.fused, "vocabulary": self.vocabulary}
        return self.builder(self.config, self.vocabulary_size, **options)

    @nn.compact
    def __call__(
        self, carry: Carry, tokens_TB: Array, reset_TB: Array, wanted_K: Array | None = None
    ) -> tuple[Carry, Array]:
        module, inputs = self.build(), (carry, tokens_TB.astype(jnp.int32), reset_TB)
        nn.share_scope(self, module)
        switch = functools.partial(_switch_dropout, self.has_rng("dropout"))
        with jax.default_matmul_precision(self.config.precision), nn.intercept_methods(switch):
            for name in inspect.signature(module.__call__).parameters:
                if name.endswith("_K"):
                    return module(*inputs, **{name: wanted_K})
            carry, logits_TBV = module(*inputs)
        return carry, select(logits_TBV, wanted_K)

    @nn.nowrap
    def read(
        self,
        params: Params,
        carry: Carry,
        tokens_TB: Array,
        reset_TB: Array,
        wanted_K: Array | None = None,
        dropout_key: Array | None = None,
    ) -> tuple[Carry, Array]:
        """Applies the network with these parameters: see `Architecture.__call__`."""
        rngs = None if dropout_key is None else {"dropout": dropout_key}
        return self.apply({"params": params}, carry, tokens_TB, reset_TB, wanted_K, rngs=rngs)  # type: ignore[return-value]

    @nn.nowrap
    def zero_carry(self, rows: int, length: int = 1) -> Carry:
        """Returns the state of so many rows before any token, with room for `length` tokens."""
        return self.build().zero_carry(rows, length)

    @property
    def whole_reader(self) -> WholeReader | None:
        """The named module, if it must be given each program in one piece."""
        return _whole_reader(self)

    @nn.nowrap
    def fitted(self, programs: np.ndarray) -> "Network":
        """Returns the same network with room for these programs, if it needs to be told."""
        if not (reader := self.whole_reader):
            return self
        options = self.config.options | reader.options_for(programs)
        return self.clone(config=dataclasses.replace(self.config, options=Options(options)))

    @nn.nowrap
    def grows(self) -> bool:
        """Whether the state grows with the text, as a cache for attention does."""
        short, long = (jax.eval_shape(lambda n=n: self.zero_carry(1, n)) for n in (1, 1000))
        return short != long

    @nn.nowrap
    @standard_numerics()
    def _flax_init(self, seed: int) -> Params:
        tokens_TB = jnp.zeros((1, 1), jnp.uint8)
        variables = self.init(jax.random.key(seed), self.zero_carry(1), tokens_TB, tokens_TB > 0)
        if set(variables) != {"params"}:
            raise UserError(f"network {self.config.name!r} must keep only parameters in variables")
        return variables["params"]  # type: ignore[return-value]

    @nn.nowrap
    def shapes(self) -> Params:
        """Returns the parameters' shapes and dtypes, without computing anything."""
        return _shapes(self.clone(fused=None))

    @nn.nowrap
    def size(self) -> int:
        """The number of parameters."""
        return sum(shape.size for shape in jax.tree.leaves(self.shapes()))

    @nn.nowrap
    def init_params(self, seed: int) -> Params:
        """Parameters to train from: the module's own choice, or else Flax's initializers'."""
        if hasattr(module := self.build(), "init_params"):
            return module.init_params(seed, self.shapes())
        return jax.jit(lambda: self._flax_init(seed))()


@functools.cache
def _shapes(network: Network) -> Params:
    return jax.eval_shape(lambda: network._flax_init(0))


@functools.cache
def _whole_reader(network: Network) -> WholeReader | None:
    module = network.build()
    return module if isinstance(module, WholeReader) else None
