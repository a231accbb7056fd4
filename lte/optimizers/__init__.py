"""Update rules. Each turns a gradient into a direction, which the rate then scales."""

from collections.abc import Callable
from typing import Any

import jax
import optax

from lte.config.schema import ModelConfig
from lte.errors import UserError
from lte.optimizers.soap import scale_by_soap
from lte.registry import Registry

Builder = Callable[[], optax.GradientTransformation]
OPTIMIZERS = Registry[Any]("optimizer", {
    "sgd": optax.identity,
    "adam": lambda: optax.scale_by_adam(b2=0.99),
    "muon": lambda: optax.contrib.muon(-1.0, consistent_rms=0.2),  # -1 undoes its built-in rate.
    "soap": scale_by_soap,
})  # fmt: skip


def register_optimizer(name: str, builder: Builder) -> None:
    """Makes an optax transformation available as `train.optimizer`.

    Args:
      name: The value of `train.optimizer` that selects it.
      builder: Returns a transformation that gives a direction, as `optax.scale_by_lion` does. The
        step is minus the rate times that. Clipping comes before it, and weight decay after.
    """
    if not callable(builder):
        raise UserError(f"register a function that builds {name!r}, such as optax.scale_by_lion")
    OPTIMIZERS[name] = builder


def build(
    builder: Any, model: ModelConfig, refresh: str, axis_name: str | None
) -> optax.GradientTransformationExtraArgs:
    """Creates a transformation whose state is plain arrays. The other arguments are for SOAP."""
    if builder is scale_by_soap:
        # Beside bfloat16 products, exact ones would take a quarter of a GPU's step.
        precision = "tensorfloat32" if model.dtype == "bfloat16" else model.precision
        return scale_by_soap(model.hidden_size, refresh, axis_name, precision)
    inner = optax.with_extra_args_support(builder())

    def is_key(leaf: Any) -> bool:
        return jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jax.dtypes.prng_key)

    def plain(state: Any) -> Any:  # Random keys can be neither stacked nor saved as they are.
        return jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, state)

    def update(updates: Any, state: Any, params: Any = None, **extra: Any) -> tuple[Any, Any]:
        def typed(like: Any, x: Any) -> Any:
            return jax.random.wrap_key_data(x) if is_key(like) else x

        state = jax.tree.map(typed, inner.init(params), state)
        direction, state = inner.update(updates, state, params)
        return direction, plain(state)

    return optax.GradientTransformationExtraArgs(lambda params: plain(inner.init(params)), update)
