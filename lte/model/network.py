"""The table of networks, and the one interface through which the rest of the package uses them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from lte.config.schema import ModelConfig, Options
from lte.config.values import converted
from lte.errors import UserError, unknown
from lte.model.base import BaseNetwork, select
from lte.model.by_place import ByPlace
from lte.model.fused import Fused
from lte.model.gru import GRU
from lte.model.limits import Limits
from lte.model.lstm import LSTM
from lte.model.lstm_attention import LSTMAttention
from lte.model.numerics import standard_numerics
from lte.model.pushdown.network import Pushdown
from lte.model.transformer import Transformer
from lte.registry import Registry

Carry = Any  # A network's state: any tree of arrays whose first axis is the row.
Params = dict[str, Any]
_cache = functools.cache  # Equal networks share an entry, and a process has few.


class Architecture(Protocol):
    """What a Flax module must offer. `contract.py` holds it to that."""

    def zero_carry(self, rows: int, length: int) -> Carry:
        """The state before any token, with room for `length` of them if it grows with the text."""

    def __call__(self, carry: Carry, tokens_TB: Array, reset_TB: Array) -> tuple[Carry, Array]:
        """The state after these tokens, and logits_TBV of each one's successor.

        Where `reset_TB` is true, the row forgets all that came before that token. A module may
        also take an argument with the axis K, such as `wanted_K`: indices into the flattened
        [T, B]. It then returns logits_KV for those.
        """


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
    inherited = {field.name for field in dataclasses.fields(BaseNetwork)}
    own = (p for p in parameters if p.name not in inherited and not inspect.isfunction(p.default))
    defaults = {p.name: p.default for p in own}
    for name in config.options.keys() - defaults.keys():
        raise unknown(f"{config.name} option", name, defaults)
    return {
        name: converted(f"model.options.{name}", value, type(defaults[name]))
        for name, value in config.options.items()
    }


def _wanted_argument(module: Architecture) -> str | None:
    """Names the argument through which a module is told whose logits are wanted, if it has one."""
    names = inspect.signature(module.__call__).parameters
    return next((name for name in names if name.endswith("_K")), None)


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

    Its attributes are those of `BaseNetwork`, and are passed on to a module that is one.
    """

    config: ModelConfig
    vocabulary_size: int
    fused: Fused | None = None
    vocabulary: str = ""
    training: bool = False
    builder: Any = None  # Part of the identity, so that a name registered anew is compiled anew.

    @classmethod
    def of(cls, config: ModelConfig, vocabulary: str, fused: Fused | None = None) -> "Network":
        """Creates the network for a codec's vocabulary."""
        return cls(config, len(vocabulary), fused, vocabulary)

    def __post_init__(self) -> None:
        self.builder = self.builder or NETWORKS[self.config.name]
        super().__post_init__()

    @nn.nowrap
    def build(self) -> Any:
        """Creates the named module."""
        options = _options(self.config, self.builder)
        module = self.builder(self.config, self.vocabulary_size, **options)
        if not isinstance(module, BaseNetwork):
            return module
        shared = {name: getattr(self, name) for name in ("fused", "vocabulary", "training")}
        return module.clone(parent=module.parent, name=None, **shared)

    @nn.compact
    def __call__(
        self, carry: Carry, tokens_TB: Array, reset_TB: Array, wanted_K: Array | None = None
    ) -> tuple[Carry, Array]:
        module, inputs = self.build(), (carry, tokens_TB.astype(jnp.int32), reset_TB)
        nn.share_scope(self, module)
        switch = functools.partial(_switch_dropout, self.has_rng("dropout"))
        with jax.default_matmul_precision(self.config.precision), nn.intercept_methods(switch):
            if name := _wanted_argument(module):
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
    def read_next(self, params: Params, carry: Carry, token_B: Array) -> tuple[Carry, Array]:
        """Reads one more token in each row, and returns the state and logits_BV after it."""
        carry, logits_TBV = self.read(params, carry, token_B[None], token_B[None] < 0)
        return carry, logits_TBV[0]

    @nn.nowrap
    def zero_carry(self, rows: int, length: int = 1) -> Carry:
        """Returns the state of so many rows before any token, with room for `length` tokens."""
        return self.build().zero_carry(rows, length)

    @nn.nowrap
    def with_options(self, options: dict[str, int]) -> "Network":
        """Returns the same network with some of its `model.options` changed."""
        options = Options(self.config.options | options)
        return self.clone(config=dataclasses.replace(self.config, options=options))

    @property
    @_cache
    def declared(self) -> BaseNetwork:
        """The module, for what it declares of itself. Other modules have the defaults."""
        module, plain = self.build(), BaseNetwork(self.config, self.vocabulary_size)
        return module if isinstance(module, BaseNetwork) else plain

    @property
    def limits(self) -> Limits:
        return self.declared.limits

    @property
    def skips_logits(self) -> bool:
        """Whether `wanted_K` saves it any work."""
        return bool(_wanted_argument(self.build()))

    @property
    @_cache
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
    @_cache
    def shapes(self) -> Params:
        """Returns the parameters' shapes and dtypes, without computing anything."""
        return jax.eval_shape(lambda: self.clone(fused=None)._flax_init(0))

    @nn.nowrap
    def size(self) -> int:
        """The number of parameters."""
        return sum(shape.size for shape in jax.tree.leaves(self.shapes()))

    @nn.nowrap
    def init_params(self, seed: int) -> Params:
        """Parameters to train from: the module's own choice, or else Flax's initializers'."""
        if isinstance(module := self.build(), BaseNetwork):
            return module.init_params(seed, self.shapes())
        return jax.jit(lambda: self._flax_init(seed))()
